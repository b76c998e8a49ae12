#!/usr/bin/env python3
"""Fails if a file in these packages needs more than glibc 2.28 and its vendor's runtime."""

import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

GLIBC = r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-x86-64\.so\.2"
OURS = r"libxferlab\.so\.\d+|libgcc_s\.so\.1"
VENDORS = {
    "libxferlab-hip.so": r"libamdhip64\.so\.\d+",
    "libxferlab-hsakmt.so": r"lib(rocm_sysdeps_)?(drm|drm_amdgpu|numa)\.so\.\d",
    "libxferlab-verbs.so": r"libibverbs\.so\.1",
}
# A process may have loaded its own libgcc_s, which beside glibc 2.28 is GCC 7's or later.
NEWEST = {"GLIBC": (2, 28), "GCC": (7, 0, 0), "IBVERBS": (1, 12)}
SEARCH_PATH = r"\$ORIGIN(/.*)?|/opt/rocm/lib"


def unpack(package: Path, folder: Path) -> None:
    if package.suffix == ".rpm":
        archive = subprocess.run(["rpm2cpio", package], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["cpio", "-id", "--quiet"], input=archive, cwd=folder, check=True)
    elif package.suffix == ".deb":
        subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    elif package.suffix == ".whl":
        with zipfile.ZipFile(package) as wheel:
            wheel.extractall(folder)
    else:
        subprocess.run(["tar", "-xf", package, "-C", folder], check=True)


def is_binary(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def faults_of(binary: Path) -> Iterator[str]:
    text = subprocess.check_output(["readelf", "-dVW", binary], text=True, env={"LC_ALL": "C"})
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", text):
        if not re.fullmatch(f"{GLIBC}|{OURS}|{VENDORS.get(binary.name, '')}", library):
            yield f"needs {library}"
    for family, version in re.findall(r"Name: ([A-Z]+)_(\S+)", text.partition("Version needs")[2]):
        numbers = [int(part) for part in version.split(".") if part.isdigit()]
        if family in NEWEST and (not numbers or tuple(numbers) > NEWEST[family]):
            yield f"needs {family}_{version}"
    for folders in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", text):
        yield from (f"searches '{one}'" for one in folders.split(":") if not re.fullmatch(SEARCH_PATH, one))


def check(package: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        unpack(package.resolve(), Path(scratch))
        binaries = sorted(filter(is_binary, Path(scratch).rglob("*")))
        faults = [f"{one.relative_to(scratch)} {fault}" for one in binaries for fault in faults_of(one)]
    return faults if binaries else ["it has no program or library"]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: check_packages.py PACKAGE...")
    sys.exit("\n".join(f"{name}: {fault}" for name in sys.argv[1:] for fault in check(Path(name))) or 0)
