"""
Csmith's programs, many to a module. The CPU runs the same IR as the GPU, so whatever C leaves to
the compiler is settled by then.
"""

import re
import subprocess
import tempfile
from pathlib import Path

from harness import clang, run

HEADER = Path(__file__).with_name("csmith_kernel.h")
FLAGS = ["-w", "-fno-finite-loops", "-isystem", "/usr/include/csmith", "-include", HEADER]
LEVELS = ["-O0", "-O1", "-O2", "-O3"]
RUN = 10  # seeds in a row that have one level
# Csmith takes the addresses of packed fields, and a GPU faults on a misaligned pointer.
OPTIONS = (
    "--concise --no-argc --no-packed-struct --max-funcs 4 --max-block-depth 3 "
    "--max-array-dim 2 --max-array-len-per-dim 5 --max-expr-complexity 7"
)
SIZES = range(2500, 40000)  # of a source that does something and compiles soon
GLOBAL_NAME = re.compile(r"\b((?:g_|func_|[SU])\d+|main)\b")
# Not a declaration, a return, or part of a loop that initialises an array.
STATEMENT = re.compile(
    r" +(?:transparent_crc|(?!.*\[i\])(?:[glp]_|\(|\+\+|--|func_|goto |break|continue))"
)
CONDITION = re.compile(r" +(?:if \(|for \((?![ijk] ))")


class Program:
    """It can stand wherever a Case does, but only module() writes it."""

    threads, input, output_size, parameters = 1, bytes(8), 8, ()

    def __init__(self, seed, source):
        self.level = LEVELS[seed // RUN % len(LEVELS)]
        self.name = f"csmith {seed}"
        self.lines = source.replace('#include "csmith.h"', "").splitlines()
        self.dropped = frozenset()

    def droppable(self):
        return [
            i
            for i, line in enumerate(self.lines)
            if i not in self.dropped and (STATEMENT.match(line) or CONDITION.match(line))
        ]

    def source(self, symbol="k0"):
        lines = (
            line if i not in self.dropped else "if (0)" if CONDITION.match(line) else ";"
            for i, line in enumerate(self.lines)
        )
        return GLOBAL_NAME.sub(
            rf"{symbol}_\1", "\n".join(["static int main(void);", *lines, f"KERNEL({symbol})\n"])
        )

    def is_defined(self):
        """Csmith's own programs are, but one with statements dropped may follow a bad pointer."""
        with tempfile.TemporaryDirectory() as folder:
            source = self.source() + "int main(void) { uint64_t sum; k0(0, &sum); }"
            sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
            command = ["clang-22", *FLAGS, *sanitizers, "-o", f"{folder}/program", "-xc", "-"]
            run(*command, input=source)
            limited = ["prlimit", "--cpu=1", f"{folder}/program"]  # or it may never end
            ran = subprocess.run(limited, env={}, stderr=subprocess.DEVNULL)
            return ran.returncode == 0

    def difference(self, got, expected):
        return None if got == expected else f"{self.name}: the checksum differs at {self.level}"


def generate(seed):
    with tempfile.TemporaryDirectory() as folder:  # it leaves a file there
        source = run("csmith", "--seed", seed, *OPTIONS.split(), cwd=folder).stdout
    return Program(seed, source) if len(source) in SIZES else None


def module(programs):
    """They have one level."""
    source = "".join(program.source(f"k{i}") for i, program in enumerate(programs))
    return clang(source, "-S", "-ffreestanding", programs[0].level, *FLAGS, language="c").decode()
