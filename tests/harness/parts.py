"""
A module is split only as far as its work pays for the parts. Ballast makes a small kernel look
worth a part of its own: calls of sinf, whose results nothing uses and libNVVM drops at once.
"""

import re
from itertools import count, islice

from .tools import clang

_CALLS = 44
_IN_CUDA = f"""\
extern "C" __device__ float __nv_sinf(float);
extern "C" __device__ int vprintf(const char *, const void *);
#define BALLAST {"__nv_sinf(1); " * _CALLS}
#define KERNEL extern "C" __global__ void
#line 1
"""
# As a front end leaves it, and as nvcc's does.
UNOPTIMISED = ("-Xclang", "-disable-llvm-passes")


def with_ballast(module):
    """IR text, with ballast in each function that returns nothing."""
    declaration = "" if "@__nv_sinf" in module else "declare float @__nv_sinf(float)\n"
    calls = (f"%ballast{number} = call float @__nv_sinf(float 1.0)\n" for number in count())
    loaded = re.sub(r"(?m)^(?= *ret void)", lambda _: "".join(islice(calls, _CALLS)), module)
    return loaded + declaration


def clang_with_ballast(source, *flags):
    """Of CUDA source, which may use vprintf. Each KERNEL gets ballast, and keeps its lines."""
    return clang(_IN_CUDA + re.sub(r"(KERNEL [^{]*\{)", r"\1 BALLAST", source), *flags)
