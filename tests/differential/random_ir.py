"""Seeded programs in LLVM IR that are free of undefined behaviour."""

from harness import run
from meaning import case
from meaning.aggregates import CONSTANT, GLOBAL, LOCAL, SHARED

from . import arithmetic, control, idioms, indexes, memory, variables
from .function import RandomFunction, RandomProgram

PRODUCERS = arithmetic.PRODUCERS | memory.PRODUCERS | variables.PRODUCERS | control.PRODUCERS
PRODUCERS |= idioms.PRODUCERS | indexes.PRODUCERS
EFFECTS = memory.EFFECTS | variables.EFFECTS | control.EFFECTS
RUN = 25  # seeds in a row that are written in one style
# Triton's, in which libNVVM takes only shared pointers as short.
SHORT_POINTERS = 'target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-n16:32:64"\n'
# As front ends write without optimising: what goes from block to block goes through a variable.
UNOPTIMISED = "-passes=reg2mem"
# A header and opt's option. Most front ends optimise, which brings in newer flags and intrinsics.
STYLES = [
    ("", None),
    ("", "-O2"),
    (SHORT_POINTERS, None),
    ("", UNOPTIMISED),
    (SHORT_POINTERS, "-O3"),
]


def style_of(seed):
    return STYLES[seed // RUN % len(STYLES)]


def generate(seed):
    header, level = style_of(seed)
    spaces = [GLOBAL, SHARED] if header else [GLOBAL, SHARED, CONSTANT, LOCAL]
    program = RandomProgram(seed, PRODUCERS, EFFECTS, spaces, is_optimised=level in ("-O2", "-O3"))
    kernel = RandomFunction(program)
    program.budget = kernel.choose(8, 12, 16, 24, 40)
    while program.budget > 0:
        kernel.effects(1)
        control.observation(kernel)
    kernel.leave()
    attributes = kernel.choose(("", ""), ("noalias readonly", "noalias"))
    return program.finish(kernel, attributes)


def optimise(ir, level):
    """vector-combine would make some programs wrong: it takes odd lanes for an array's elements."""
    target = ["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_80"]
    return run("opt-22", level, "-disable-vector-combine", "-S", *target, input=ir).stdout


def module(programs):
    header, level = style_of(programs[0].seed)
    ir = header + case.module(programs)
    return optimise(ir, level) if level else ir
