"""Seeded programs in LLVM IR that are free of undefined behaviour."""

from . import arithmetic, control, memory
from .function import RandomFunction, RandomProgram

PRODUCERS = arithmetic.PRODUCERS | memory.PRODUCERS | control.PRODUCERS
EFFECTS = memory.EFFECTS | control.EFFECTS


def generate(seed):
    program = RandomProgram(f"ir {seed}", PRODUCERS, EFFECTS)
    kernel = RandomFunction(program)
    program.budget = kernel.choose(8, 12, 16, 24, 40)
    while program.budget > 0:
        kernel.effects(1)
        control.observation(kernel)
    kernel.leave()
    attributes = kernel.choose(("", ""), ("noalias readonly", "noalias"))
    return program.finish(kernel, attributes)
