"""
Runs the front ends for the GPU tests. What they make is kept in the build tree. A test makes what
it misses, and this program makes all, for a machine that has a GPU but no clang.
"""

import os
import shutil
import sys
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from differential import random_ir
from harness import BUILD, clang, corpus_programs, run
from harness.daemon import temporary_daemon
from harness.examples import EXAMPLES, build_example
from harness.llc import compile_with_llc
from harness.tools import nvcc_ptx
from meaning import groups
from meaning.cpu import run_on_cpu

KERNELS = Path(__file__).with_name("kernels")
INPUTS = BUILD / "tests/gpu"
OLDEST_ARCH = "sm_75"

ARITHMETIC = ("arithmetic.cu", "-ffp-contract=off", "-fno-math-errno", "-std=c++17")
FEATURES = ("features.cu", "-std=c++17", "-D_ALLOW_UNSUPPORTED_LIBCPP")
MODULES = {
    "arithmetic-clang14": (ARITHMETIC, {"version": 14}),
    "arithmetic-clang19": (ARITHMETIC, {"version": 19}),
    "arithmetic-clang22": (ARITHMETIC, {}),
    "arithmetic-clang22-O0": ((*ARITHMETIC, "-O0"), {}),
    "features": ((*FEATURES, "-O3"), {"headers": True}),
    "features-lines": ((*FEATURES, "-gline-tables-only"), {"headers": True}),
    "features-debug": ((*FEATURES, "-O0", "-g"), {"headers": True}),
    "workloads": (("workloads.cu", "-O3"), {"headers": True}),
    "printf": (("printf.c",), {"language": "c"}),
    "transpose": (("transpose.cl", "-cl-std=CL1.2"), {"language": "cl"}),
}
# The fixed cases, and a run of random programs in each style.
GROUPS = groups.GROUPS | {
    f"random{first}": groups.Group(
        partial(map, random_ir.generate, range(first, first + random_ir.RUN)), random_ir.module
    )
    for first in range(0, len(random_ir.STYLES) * random_ir.RUN, random_ir.RUN)
}


def kept(name, source, make):
    """The file of that name. `make` gives its bytes if it is missing or older than its source."""
    path = INPUTS / name
    if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
        INPUTS.mkdir(parents=True, exist_ok=True)
        (draft := INPUTS / f"{name}.{os.getpid()}").write_bytes(make())
        draft.rename(path)
    return path


def available(prefix=""):
    """The modules that can be had: older versions of clang need not be installed."""
    return [
        name
        for name, (_, options) in MODULES.items()
        if name.startswith(prefix)
        and (
            (INPUTS / f"{name}.bc").exists() or shutil.which(f"clang-{options.get('version', 22)}")
        )
    ]


def module(name):
    (file, *flags), options = MODULES[name]
    source = KERNELS / file
    return kept(f"{name}.bc", source, lambda: clang(source, *flags, arch=OLDEST_ARCH, **options))


def features_by_nvcc():
    source = KERNELS / FEATURES[0]
    return kept("features-nvcc.ptx", source, lambda: nvcc_ptx(source, f"-arch={OLDEST_ARCH}"))


def oracle():
    """The arithmetic kernels as a library for the CPU."""
    source = KERNELS / ARITHMETIC[0]

    def make():
        with tempfile.TemporaryDirectory() as folder:
            flags = [*ARITHMETIC[1:], "-shared", "-fPIC", "-lm"]
            run("clang-22", "-x", "c++", source, *flags, cwd=folder)
            return Path(folder, "a.out").read_bytes()

    return kept("arithmetic.so", source, make)


def llc_ptx(program):
    """None if llc refuses the program."""
    name = f"llc-{program.name.replace('/', '-')}.ptx"
    path = kept(name, program.files[0], lambda: compile_with_llc(program) or b"")
    return path if path.stat().st_size else None


def make_reference(group):
    """A group of generated kernels, and what they compute on the CPU."""
    cases = list(GROUPS[group].cases())
    (INPUTS / f"meaning-{group}.ll").write_text(ir := GROUPS[group].write(cases))
    outputs = run_on_cpu(ir, cases)
    (INPUTS / f"meaning-{group}.out").write_bytes(zlib.compress(b"".join(outputs)))


def main(corpus=None):
    shutil.rmtree(INPUTS, ignore_errors=True)
    oracle()
    features_by_nvcc()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(module, available()))
        list(pool.map(make_reference, GROUPS))
        list(pool.map(llc_ptx, corpus_programs(corpus) if corpus else []))
    with temporary_daemon() as daemon:
        for name in EXAMPLES:
            build_example(name, INPUTS / name, daemon)


if __name__ == "__main__":
    main(*sys.argv[1:])
