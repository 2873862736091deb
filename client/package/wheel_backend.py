"""
The wheel: the Python package, with the bundle in nvvmd/_bundle. `make wheel` runs this file as
`wheel_backend.py BUNDLE FOLDER`, and pip calls the hooks of PEP 517, which run make.
"""

from __future__ import annotations

import base64
import hashlib
import os
import platform
import re
import stat
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = re.findall(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[0]
NAME = f"nvvmd-{VERSION}"
COMMANDS = ("nvvmc", "nvvmd")
# NVIDIA's packages name each other without versions, so each is held to the same release.
CUDA = ("nvvm", "cuda-nvcc", "nvjitlink", "cuda-runtime", "cuda-crt", "cuda-cccl")
METADATA = [
    "Metadata-Version: 2.1",
    "Name: nvvmd",
    f"Version: {VERSION}",
    "Summary: GPU compilation daemon: LLVM IR and CUDA to PTX and cubins, through a cache",
    "License: MIT; the bundled libraries' licences are in _bundle/share/doc/nvvmd/licences",
    "Requires-Python: >=3.9",
    "Provides-Extra: cuda",
    *(f'Requires-Dist: nvidia-{name}==13.0.*; extra == "cuda"' for name in CUDA),
    "Description-Content-Type: text/markdown",
]


def platform_tag(bundle: Path) -> str:
    """It names the newest glibc that any file asks for."""
    files = [path for path in bundle.rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    headers = subprocess.check_output(["objdump", "-p", *binaries], text=True)
    minor = max(map(int, re.findall(r" GLIBC_2\.(\d+)", headers)))
    return f"manylinux_2_{minor}_{platform.machine()}"


class Wheel:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.record: list[str] = []

    def add(self, name: str, data: bytes, executable: bool = False) -> None:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = (stat.S_IFREG | (0o755 if executable else 0o644)) << 16
        self.archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        self.record.append(f"{name},sha256={digest},{len(data)}")

    def add_lines(self, name: str, lines: list[str]) -> None:
        self.add(name, "".join(f"{line}\n" for line in lines).encode())

    def add_tree(self, name: str, folder: Path) -> None:
        """A wheel holds no links, so they become copies."""
        for path in sorted(folder.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                is_executable = bool(path.stat().st_mode & stat.S_IXUSR)
                self.add(f"{name}/{path.relative_to(folder)}", path.read_bytes(), is_executable)


def pack(bundle: Path, folder: Path) -> Path:
    tag, info = f"py3-none-{platform_tag(bundle)}", f"{NAME}.dist-info"
    script = Path(__file__).with_name("command.py").read_text()
    path = folder / f"{NAME}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        wheel = Wheel(archive)
        wheel.add_tree("nvvmd", ROOT / "client/python/nvvmd")
        wheel.add_tree("nvvmd/_bundle", bundle)
        for command in COMMANDS:
            text = script.replace("@NAME@", command).encode()
            wheel.add(f"{NAME}.data/scripts/{command}", text, executable=True)
        wheel.add(f"{info}/LICENSE", (ROOT / "LICENSE").read_bytes())
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        wheel.add_lines(f"{info}/METADATA", [*METADATA, "", readme])
        kind = ["Wheel-Version: 1.0", "Generator: nvvmd", "Root-Is-Purelib: false", f"Tag: {tag}"]
        wheel.add_lines(f"{info}/WHEEL", kind)
        wheel.add_lines(f"{info}/RECORD", [*wheel.record, f"{info}/RECORD,,"])
    return path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """What the build lacks is unpacked beside it: pip's user may not be root, and is not asked."""
    jobs = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        make = ["make", "-s", f"-j{jobs}", f"BUILD={folder}", f"PYTHON={sys.executable}", "wheel"]
        subprocess.run([".ci/setup", "unpacked", f"{folder}/debian", *make], cwd=ROOT, check=True)
        wheel = next(Path(folder).glob("*.whl"))
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["make", "-s", f"BUILD={folder}", "dist"], cwd=ROOT, check=True)
        name = f"{NAME}.tar.gz"
        Path(sdist_directory, name).write_bytes(Path(folder, name).read_bytes())
    return name


if __name__ == "__main__":
    print(pack(*map(Path, sys.argv[1:])))
