"""
A case is a few lines of IR. Its kernel takes an input and an output buffer, and each thread works
on one row of both: a slot for each operand, and one for each result.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .shapes import samples, shape

ROWS = 96
SLOT = 64
ROW = 4 * SLOT
SIZE = ROWS * ROW


class Parameter(NamedTuple):
    """Of a kernel, after its two buffers."""

    declaration: str
    data: bytes


@dataclass
class Case:
    threads, output_size, parameters = ROWS, SIZE, ()

    name: str
    operands: list  # types, of %a, %b and %c
    results: list  # types, of %r0, %r1 and so on
    body: str  # may use %out, the row of the output
    globals: str = ""
    # Maps random operands, a lane of each, to ones for which the result is defined; None: redraw.
    admit: Callable = lambda *lanes: lanes
    # Where the CPU's own instruction is no reference: the result's lane from the operands'.
    oracle: Callable | None = None
    ulps: int = 0  # that a GPU's maths library may be off by

    def __post_init__(self):
        self.operands = [shape(text) for text in self.operands]
        self.results = [shape(text) for text in self.results]

    def kernel(self, symbol):
        lines = [
            f"define ptx_kernel void @{symbol}(ptr %input, ptr %output) {{",
            "entry:",
            "%row = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
            f"%in = getelementptr [{ROW} x i8], ptr %input, i32 %row",
            f"%out = getelementptr [{ROW} x i8], ptr %output, i32 %row",
        ]
        for i, (name, kind) in enumerate(zip("abc", self.operands, strict=False)):
            lines += [
                f"%{name}.at = getelementptr i8, ptr %in, i32 {i * SLOT}",
                f"%{name}.stored = load {kind.stored}, ptr %{name}.at, align 16",
                f"%{name} = {cast(kind.stored, f'%{name}.stored', kind, 'trunc')}",
            ]
        lines.append(self.body)
        for i, kind in enumerate(self.results):
            lines += [
                f"%r{i}.at = getelementptr i8, ptr %out, i32 {i * SLOT}",
                f"%r{i}.stored = {cast(kind, f'%r{i}', kind.stored, 'zext')}",
                f"store {kind.stored} %r{i}.stored, ptr %r{i}.at, align 16",
            ]
        return "\n".join([*lines, "ret void", "}", self.globals]).replace("@own.", f"@{symbol}_")

    def draw_row(self, seeded):
        columns = []
        while len(columns) < max(len(kind.lanes) for kind in self.operands):
            if lanes := self.admit(*(seeded.choice(samples(kind.lane)) for kind in self.operands)):
                columns.append(lanes)
        return [[columns[j][i] for j in kind.lanes] for i, kind in enumerate(self.operands)]

    @cached_property
    def rows(self):
        seeded = random.Random(self.name)
        return [self.draw_row(seeded) for _ in range(ROWS)]

    @cached_property
    def input(self):
        return b"".join(pack_row(self.operands, row) for row in self.rows)

    def expected(self, from_cpu):
        if not self.oracle:
            return from_cpu
        results = ([self.oracle(*lanes) for lanes in zip(*row, strict=True)] for row in self.rows)
        return b"".join(pack_row(self.results, [result]) for result in results)

    def difference(self, got, from_cpu):
        """Describes the first row in which the output is wrong, or is None."""
        if got == (expected := self.expected(from_cpu)):
            return None
        for at in range(0, SIZE, SLOT):
            mine, right = got[at : at + SLOT], expected[at : at + SLOT]
            row, slot = divmod(at // SLOT, ROW // SLOT)
            if mine != right and not self.slots_agree(slot, mine, right):
                operands = [[hex(lane) for lane in operand] for operand in self.rows[row]]
                mine, right = (hex(int.from_bytes(data, "little")) for data in (mine, right))
                return f"{self.name}{operands}: result {slot} is {mine}, not {right}"
        return None

    def slots_agree(self, slot, mine, right):
        if slot >= len(self.results):
            return False
        kind = self.results[slot]
        pairs = zip(kind.unpack(mine), kind.unpack(right), strict=True)
        return all(kind.lane.agree(*pair, self.ulps) for pair in pairs)


def cast(source, value, target, opcode):
    return f"{'bitcast' if source == target else opcode} {source} {value} to {target}"


def pack_row(shapes, values):
    slots = (
        kind.pack(value).ljust(SLOT, b"\0") for kind, value in zip(shapes, values, strict=True)
    )
    return b"".join(slots).ljust(ROW, b"\0")


def module(cases):
    """The kernels are named k0, k1 and so on."""
    return "\n".join(case.kernel(f"k{i}") for i, case in enumerate(cases))
