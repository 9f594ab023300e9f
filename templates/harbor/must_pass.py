"""Fails unless a JUnit file shows each listed test as passed; with an empty list, none as failed."""

import json
import sys
from pathlib import Path
from xml.etree import ElementTree


def main(junit: Path, listed: Path) -> None:
    # The oracle's folder is in the tests' names, as a package or as a path.
    xml = junit.read_text("utf-8", "replace")
    xml = xml.replace("wfbench_oracle.", "").replace("wfbench_oracle/", "")
    seen: set[str] = set()
    failed: set[str] = set()
    skipped: set[str] = set()
    for case in ElementTree.fromstring(xml).iter("testcase"):
        name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
        tags = {child.tag for child in case}
        seen.add(name)
        if tags & {"failure", "error"}:
            failed.add(name)
        if "skipped" in tags:
            skipped.add(name)

    passed = seen - failed - skipped
    must_pass = set(json.loads(listed.read_text("utf-8")))
    unmet = must_pass - passed if must_pass else failed
    if unmet or not passed:
        sys.exit("not passed: " + (", ".join(sorted(unmet)) or "no test ran"))


main(Path(sys.argv[1]), Path(sys.argv[2]))
