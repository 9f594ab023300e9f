"""Calls one hook of the build backend of the project in the working folder. See editable.rs."""

import email
import importlib
import importlib.metadata
import json
import os
import sys
import sysconfig
import zipfile


def missing(lines):
    """The requirements that apply here, and of which no version is installed."""
    if not lines:
        return
    try:
        from packaging.requirements import Requirement
    except ImportError:
        from pip._vendor.packaging.requirements import Requirement
    for requirement in map(Requirement, lines):
        marker, requirement.marker = requirement.marker, None
        if not marker or any(marker.evaluate({"extra": it}) for it in ["", *request["extras"]]):
            try:
                importlib.metadata.distribution(requirement.name)
            except importlib.metadata.PackageNotFoundError:
                yield str(requirement)


def requirements_of(wheel):
    with zipfile.ZipFile(wheel) as archive:
        name = next(it for it in archive.namelist() if it.endswith(".dist-info/METADATA"))
        return email.message_from_bytes(archive.read(name)).get_all("Requires-Dist", [])


def put_on_path():
    source = os.path.abspath("src" if os.path.isdir("src") else ".")
    with open(os.path.join(sysconfig.get_path("purelib"), "workspace.pth"), "a") as file:
        print(source, file=file)


request = json.loads(sys.argv.pop())
sys.path[:0] = map(os.path.abspath, request["backend_path"])
module, _, attribute = request["backend"].partition(":")
backend = importlib.import_module(module)
for name in filter(None, attribute.split(".")):
    backend = getattr(backend, name)

wheel, needed = None, []
if request["hook"] == "requires":
    needed = backend.get_requires_for_build_editable()
elif hasattr(backend, "build_editable"):
    folder = os.path.dirname(request["answer"])
    wheel = os.path.join(folder, backend.build_editable(folder))
    needed = requirements_of(wheel)
else:
    put_on_path()
with open(request["answer"], "w") as file:
    json.dump({"wheel": wheel, "missing": list(missing(needed))}, file)
