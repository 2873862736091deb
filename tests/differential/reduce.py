"""
Makes a failing program small by dropping its own statements. llvm-reduce would bring in undefined
behaviour, and so end at a difference that is no fault.
"""

import time
from copy import copy


def without(program, statements):
    smaller = copy(program)
    smaller.dropped = program.dropped | set(statements)
    return smaller


def reduce(program, fails, seconds=90):
    """Tries runs of statements, from half of them down to single ones, until none can go."""
    size, progress = len(program.droppable()) // 2 or 1, False
    deadline = time.monotonic() + seconds
    while True:
        untried = program.droppable()
        while untried and time.monotonic() < deadline:
            if fails(smaller := without(program, untried[:size])):
                program, progress = smaller, True
            left = set(program.droppable())
            untried = [statement for statement in untried[size:] if statement in left]
        if size == 1 and not progress:
            return program
        size, progress = max(min(size, len(program.droppable())) // 2, 1), False
