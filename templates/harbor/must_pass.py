"""Fails unless JUnit files show each listed test as passed; with an empty list, none as failed.

With `--clear` in the place of the list, deletes the JUnit files.
"""

import glob
import json
import sys
from pathlib import Path
from xml.etree import ElementTree


def reports(junit: str) -> list[Path]:
    """The files that a file's name, a folder or a glob stands for."""
    found: list[Path] = []
    for name in glob.glob(glob.escape(junit).replace("[*]", "*"), recursive=True):
        if Path(name).is_dir():
            found += Path(name).rglob("*.xml")
        elif name == junit or name.endswith(".xml"):
            found.append(Path(name))
    return found


def cases(report: Path) -> list[ElementTree.Element]:
    # The oracle's folder is in the tests' names, as a package or as a path.
    xml = report.read_text("utf-8", "replace")
    xml = xml.replace("wfbench_oracle.", "").replace("wfbench_oracle/", "")
    return list(ElementTree.fromstring(xml).iter("testcase"))


def main(junit: str, listed: Path) -> None:
    seen: set[str] = set()
    failed: set[str] = set()
    skipped: set[str] = set()
    for case in (case for report in reports(junit) for case in cases(report)):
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


if sys.argv[2] == "--clear":
    for stale in reports(sys.argv[1]):
        stale.unlink(missing_ok=True)
else:
    main(sys.argv[1], Path(sys.argv[2]))
