"""CUDA sources, each compiled by nvcc to PTX and by clang to bitcode."""

import hashlib
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import clang, cuda_tool, run


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple = ()  # for both compilers

    def __str__(self):
        return self.path.name


def read_list(path):
    """A line has a file, relative to the list, and its flags, in which {} is the list's folder."""
    folder = Path(path).resolve().parent
    for line in Path(path).read_text().splitlines():
        if words := shlex.split(line.replace("{}", str(folder)), comments=True):
            yield Source(folder / words[0], tuple(words[1:]))


def by_nvcc(source, arch):
    flags = ["-std=c++17", "-O3", "--expt-relaxed-constexpr", "--extended-lambda", *source.flags]
    with tempfile.TemporaryDirectory() as folder:  # for some architectures it reads the PTX back
        output = Path(folder, "output.ptx")
        run(
            cuda_tool("nvcc"),
            f"-arch={arch}",
            *flags,
            "-ptx",
            "-o",
            output,
            source.path,
            timeout=None,
        )
        return output.read_bytes()


def by_clang(source, arch):
    flags = ["-std=c++17", "-O3", "-w", "-Xclang", "-fcuda-allow-variadic-functions", *source.flags]
    return clang(source.path, *flags, arch=arch, headers=True)


def compiled(compiler, source, arch, cache=None):
    """`cache` is a folder. It knows the source and its flags, but neither headers nor compilers."""
    if not cache:
        return compiler(source, arch)
    key = hashlib.sha256(source.path.read_bytes() + repr(source.flags).encode()).hexdigest()
    path = Path(cache, f"{source}.{arch}.{compiler.__name__}.{key[:16]}")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(compiler(source, arch))
    return path.read_bytes()
