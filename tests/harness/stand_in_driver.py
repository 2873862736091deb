"""Machines with GPUs, made of the stand-in driver in tests/driver/."""

import tempfile
import uuid
from functools import cache
from pathlib import Path

from harness import ROOT, run, toolkit_root
from harness.worker_client import toolkit_tools

EXCLUSIVE_PROCESS = 3


def gpu_uuid(position):
    return f"GPU-{uuid.UUID(bytes=bytes(range(16 * position, 16 * position + 16)))}"


@cache
def _library():
    root = toolkit_root()
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", "-Wall", "-Werror", "-isystem", root / "include"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "libcuda.so.1")
        source = ROOT / "tests/driver/libcuda.c"
        run("cc", *flags, "-o", output, source, toolkit_tools(root)["nvjitlink"])
        return output.read_bytes()


def install_driver(folder, gpus=(80,), mode=0, version=13020, **settings):
    """
    Puts a driver into a folder, and returns the environment that finds it. `gpus` are
    architectures, and libcuda.c lists the other settings.
    """
    folder.mkdir(exist_ok=True)
    if not (folder / "libcuda.so.1").exists():
        (folder / "libcuda.so.1").write_bytes(_library())
        for linker in toolkit_tools(toolkit_root())["nvjitlink"].parent.glob("libnvJitLink.so.*"):
            (folder / linker.name).symlink_to(linker)
    lines = [f"{key} {value}" for key, value in {"version": version, **settings}.items()]
    lines += [f"gpu {arch} {mode}" for arch in gpus]
    (folder / "libcuda.so.1.machine").write_text("\n".join(lines) + "\n")
    return {"LD_LIBRARY_PATH": str(folder)}


def has_context(pid):
    return any("gpu-context" in str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir())
