"""Machines with GPUs, made of the stand-in driver in tests/driver/."""

import hashlib
import os
import tempfile
import uuid
from functools import cache
from pathlib import Path

from harness import BUILD, ROOT, run, toolkit_root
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
        inputs = [*ROOT.glob("tests/driver/*.c"), BUILD / "tests/libptx.a"]
        libraries = [toolkit_tools(root)["nvjitlink"], "-lm", "-Wl,-rpath,$ORIGIN"]
        run("cc", *flags, "-I", ROOT, "-o", output, *inputs, *libraries)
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


def record_sources(folder, image, modules):
    """Makes the driver in a folder run these modules of PTX in place of a cubin or a fatbin."""
    (records := folder / "libcuda.so.1.sources").mkdir(exist_ok=True)
    texts = b"".join(ptx.rstrip(b"\0") + b"\0" for ptx in modules)
    (draft := folder / f"record.{os.getpid()}").write_bytes(
        len(image).to_bytes(8, "little") + image + texts
    )
    draft.rename(records / hashlib.sha256(image).hexdigest())


def has_context(pid):
    return any("gpu-context" in str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir())
