"""All the fixed cases, in groups of which each is one module."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness import clang

from . import lowering
from .case import Case, module
from .catalogue import FAMILIES
from .places import PLACES, cells

FUNCTIONS = Path(__file__).with_name("functions.c")


class Group(NamedTuple):
    cases: Callable
    write: Callable = module
    oldest_arch: int = 75


def functions():
    """These only describe the kernels of functions.c."""
    names = re.findall(r"^KERNEL\(\d+, (\w+)\)", FUNCTIONS.read_text(), re.MULTILINE)
    return [Case(name, ["i64"] * 3, ["<8 x i64>"], "") for name in names]


def compile_functions(level, _cases):
    return clang(FUNCTIONS, level, "-S", "-ffreestanding", "-fno-math-errno", language="c").decode()


GROUPS = {
    **{name: Group(family) for name, family in (FAMILIES | lowering.FAMILIES).items()},
    "wide_atomics": Group(FAMILIES["wide_atomics"], oldest_arch=90),
    **{place: Group(partial(cells, place)) for place in PLACES},
    **{
        f"clang{level}": Group(functions, partial(compile_functions, level))
        for level in ("-O0", "-O2")
    },
}
