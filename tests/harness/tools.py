"""The CUDA toolkit, clang and the corpus."""

import csv
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from .system import ROOT, run


@cache
def toolkit_root():
    """CUDA_HOME, or the toolkit that `make setup` found or installed."""
    root = Path(os.environ.get("CUDA_HOME") or (ROOT / ".deps/toolkit").resolve())
    assert root.is_dir(), f"{root} is missing: run `make setup`"
    return root


def cuda_tool(name):
    """A program such as ptxas or cuobjdump, from the toolkit or from `make setup`."""
    folders = [toolkit_root() / "bin", ROOT / ".deps/bin", os.environ["PATH"]]
    path = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    assert path, f"{name} is missing: run `make setup`"
    return Path(path)


def clang(source, *flags, language="cuda", arch="sm_80", version=22, headers=False):
    """
    The device bitcode of a source text or Path in "cuda", "c" or "cl"; with -S, its text. CUDA's
    headers take a second to read, so without `headers` there are only __global__ and its kin.
    """
    root = toolkit_root()
    if language != "cuda":
        system = "nvcl" if language == "cl" else "cuda"
        mode = [f"--target=nvptx64-nvidia-{system}", f"-march={arch}", "-nogpulib"]
    else:
        mode = ["--cuda-device-only", f"--cuda-gpu-arch={arch}"]
        if headers:
            mode += ["-isystem", root / "include/cccl", "-D_ALLOW_UNSUPPORTED_LIBCPP"]
        else:
            mode += ["-nogpuinc", "-nogpulib", "-include", "__clang_cuda_builtin_vars.h"]
            for word in ("global", "device", "host", "shared", "constant"):
                mode.append(f"-D__{word}__=__attribute__(({word}))")
    # In every language, clang takes the PTX version from the toolkit.
    mode += [f"--cuda-path={root}", "-Wno-unknown-cuda-version"]
    command = [f"clang-{version}", "-x", language, *mode, "-O2", "-emit-llvm", "-c", *flags]
    if isinstance(source, Path):
        return run(*command, "-o", "-", source, text=False).stdout
    return run(*command, "-o", "-", "-", input=source.encode(), text=False).stdout


def nvcc_ptx(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        run(cuda_tool("nvcc"), "-ptx", *flags, source, "-o", output := Path(folder, "out.ptx"))
        return output.read_bytes()


def _shared():
    return Path(os.environ.get("NVVMD_SHARED", ROOT.parent / "shared"))


def shared_folder(name):
    """The "corpus" or "cases" folder, which lie outside the repository. Skips the test without."""
    if not (folder := _shared() / name).is_dir():
        pytest.skip(f"{folder} is absent")
    return folder


@dataclass
class Program:
    name: str
    arch: str
    files: list
    options: list
    kernels: int
    plain_nvvm: bool

    def __str__(self):
        return self.name


def corpus_programs(folder=None):
    """The corpus's programs; none without it, which makes pytest skip a test of each."""
    if not (index := Path(folder or _shared() / "corpus", "index.tsv").resolve()).exists():
        return []
    return [
        Program(
            name=row["name"],
            arch=row["arch"],
            files=[index.parent / name for name in row["files"].split()],
            options=[option for option in row["options"].split() if option != "-"],
            kernels=int(row["kernels"]),
            plain_nvvm=row["plain_nvvm"] == "ok",
        )
        for row in csv.DictReader(index.read_text().splitlines(), delimiter="\t")
    ]
