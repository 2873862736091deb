"""
Builds a kernel and its functions statement by statement. As in a Case, each thread has a row of the
input and one of the output, but here the rows grow as values are read and observed.

A statement's text calls its result %r, its other values %r.NAME and its labels r.NAME. Any
statement can be left out and the program stays defined, which is how one is reduced.
"""

import itertools
import random
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from .aggregates import Aggregate, Array, Pointer, draw_image, leaves, round_up
from .case import Parameter, cast
from .shapes import Shape, shape

BYTE = shape("i8")
ROW_ALIGNMENT = 64
NOISE = Array(8, shape("i64"))  # as large as any Shape
OWN_NAME = re.compile(r"(%|@own\.)r\b|^\s*r(?=\.\w+:)", re.MULTILINE)
INDENTATION = re.compile(r"\n +")
MENTION = re.compile(r"[%.]v(\d+)")


class Value(NamedTuple):
    kind: object
    name: str

    def __str__(self):
        return f"{self.kind} {self.name}"


class Observation(NamedTuple):
    name: str
    offset: int
    kind: Shape
    any_nan: bool


@dataclass
class Statement:
    number: int
    parts: list  # text, and other statements
    kind: object = None  # of its result
    effect: bool = False

    @property
    def is_replaceable(self):
        return self.kind and not any(isinstance(leaf.kind, Pointer) for leaf in leaves(self.kind))

    def replacement(self):
        """Some value of the same type, which for a Shape is hidden from the optimiser."""
        name, kind = f"%v{self.number}", self.kind
        if isinstance(kind, Aggregate):
            return f"{name} = freeze {kind} {kind.literal(kind.draw(random.Random(self.number)))}"
        return (
            f"{name}.noise = load {kind.stored}, ptr addrspace(1) @own.v0\n"
            f"{name} = {cast(kind.stored, f'{name}.noise', kind, 'trunc')}"
        )


class Renderer:
    """Walks backwards, so that it knows which values are used when it reaches them."""

    def __init__(self, dropped):
        self.dropped, self.used, self.lines, self.droppable = dropped, set(), [], []

    def walk(self, parts):
        for text in (part for part in parts if isinstance(part, str)):
            self.used.update(map(int, MENTION.findall(text)))
        for part in reversed(parts):
            if isinstance(part, str):
                self.lines.append(part)
            elif part.number not in self.dropped:
                if part.effect or part.number in self.used:
                    self.droppable += [part.number] * bool(part.effect or part.is_replaceable)
                    self.walk(part.parts)
            elif part.number in self.used:
                self.walk([part.replacement()] if part.is_replaceable else part.parts)
        return self


class Program:
    """It can stand wherever a Case does."""

    def __init__(self, name, threads=8):
        self.name, self.threads = name, threads
        self.seeded = random.Random(name)
        self.numbers = itertools.count()
        self.definitions, self.parameters, self.observations = [], [], []
        self.rows = [bytearray(ROW_ALIGNMENT) for _ in range(threads)]
        self.output_end = 0
        self.dropped = frozenset()
        noise = NOISE.literal([[self.seeded.getrandbits(64)] for _ in NOISE.members])
        self.define(f"@own.r = addrspace(1) global {NOISE} {noise}, align {NOISE.size}")

    def statement(self, parts, kind=None, effect=False, number=None):
        number = next(self.numbers) if number is None else number

        def rename(part):
            if isinstance(part, Statement):
                return part
            return OWN_NAME.sub(lambda match: f"{match[1] or ''}v{number}", part)

        return Statement(number, [rename(part) for part in parts], kind, effect)

    def define(self, *parts, number=None):
        """Adds a variable or a function, which calls itself @own.r, and returns its name."""
        self.definitions.append(statement := self.statement(parts, number=number))
        return f"@own.v{statement.number}"

    def add_input(self, draw, alignment):
        """Extends each thread's row by what `draw` gives, and returns the offset."""
        offset = round_up(len(self.rows[0]), min(alignment, ROW_ALIGNMENT))
        for row in self.rows:
            row += bytes(offset - len(row)) + draw()
        return offset

    def add_output(self, name, kind, alignment, any_nan=False):
        offset = round_up(self.output_end, min(alignment, ROW_ALIGNMENT))
        self.output_end = offset + kind.stored.bits // 8
        self.observations.append(Observation(name, offset, kind, any_nan))
        return offset

    def add_parameter(self, kind, byval_alignment=None):
        """Of the kernel. All threads see the same value."""
        text = f"ptr byval({kind}) align {byval_alignment}" if byval_alignment else str(kind)
        self.parameters.append(Parameter(text, draw_image(kind, self.seeded)))
        return Value(Pointer() if byval_alignment else kind, f"%k{len(self.parameters) - 1}")

    def finish(self, function, attributes=("", "")):
        """Makes it the kernel, with these attributes on the two buffers."""
        parameters = [f"ptr {attributes[0]} %input", f"ptr {attributes[1]} %output"]
        parameters += [f"{each.declaration} %k{i}" for i, each in enumerate(self.parameters)]
        rows = [
            f"{row} = getelementptr inbounds [{size // self.threads} x i8], ptr {row}put, i32 %row"
            for row, size in [("%in", len(self.input)), ("%out", self.output_size)]
        ]
        header = f"define ptx_kernel void @own.kernel({', '.join(parameters)})"
        self.definitions += function.text(header, "ret void", rows)
        return self

    @cached_property
    def input(self):
        size = round_up(len(self.rows[0]), ROW_ALIGNMENT)
        return b"".join(row.ljust(size, b"\0") for row in self.rows)

    @property
    def output_size(self):
        return self.threads * round_up(self.output_end + 1, ROW_ALIGNMENT)

    def kernel(self, symbol):
        text = "\n".join(reversed(Renderer(self.dropped).walk(self.definitions).lines))
        text = INDENTATION.sub("\n", text)
        return text.replace("@own.kernel", f"@{symbol}").replace("@own.", f"@{symbol}_")

    def droppable(self):
        """The numbers of the statements that could be added to `dropped`."""
        return Renderer(self.dropped).walk(self.definitions).droppable

    def difference(self, got, expected):
        """Describes the first place in which two outputs disagree, or is None."""
        if got == expected:
            return None
        got, size = bytearray(got), self.output_size // self.threads
        for row, (name, offset, kind, any_nan) in itertools.product(
            range(self.threads), self.observations
        ):
            place = slice(start := row * size + offset, start + kind.stored.bits // 8)
            lanes = zip(kind.unpack(got[place]), kind.unpack(expected[place]), strict=True)
            for i, (mine, right) in enumerate(lanes):
                if mine != right and not (any_nan and kind.lane.agree(mine, right, 0)):
                    where = f"{kind} {name}{f'[{i}]' * bool(kind.count)} of thread {row}"
                    return f"{self.name}: {where} is {mine:#x}, not {right:#x}"
            got[place] = expected[place]
        return None if got == expected else f"{self.name}: writes between its results"


class Function:
    """Reading input needs a pointer named %in, and observing needs %out."""

    def __init__(self, program):
        self.program, self.seeded = program, program.seeded
        self.number = next(program.numbers)
        self.entry = []  # statements that all others may use
        self.block = []

    def emit(self, kind, *parts, effect=False, number=None, into=None):
        statement = self.program.statement(parts, kind, effect, number)
        (self.block if into is None else into).append(statement)
        return Value(kind, f"%v{statement.number}")

    def do(self, *parts):
        self.emit(None, *parts, effect=True)

    def text(self, header, ending, first=()):
        row = "%row = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()"
        return [header + " {", row, *first, *self.entry, *self.block, ending, "}"]

    def define(self, parameters, result=None, attributes="noinline"):
        """Ends a function that is not the kernel, and returns its name."""
        kind = result.kind if result else "void"
        header = f"define internal {kind} @own.r({', '.join(map(str, parameters))}) {attributes}"
        return self.program.define(
            *self.text(header, f"ret {result or 'void'}"), number=self.number
        )

    def constant(self, kind):
        return Value(kind, kind.literal(kind.draw(self.seeded)))

    def alloca(self, kind, alignment=None):
        text = f"%r = alloca {kind}, align {alignment or kind.alignment}"
        return self.emit(Pointer(), text, into=self.entry)

    def compose(self, kind, make):
        """A value whose scalars and vectors come from `make`, given their types."""
        if not isinstance(kind, Aggregate):
            return make(kind)
        whole = Value(kind, "poison")
        for leaf in leaves(kind):
            text = f"%r = insertvalue {whole}, {make(leaf.kind)}, {indices(leaf.path)}"
            # Its other members are poison so far, which a replacement may refine.
            whole = self.emit(kind, text)
        return whole

    def take_apart(self, value):
        for kind, path, _ in leaves(value.kind):
            yield self.emit(kind, f"%r = extractvalue {value}, {indices(path)}") if path else value

    def read(self, kind):
        """A Shape from the input."""
        stored = kind.stored
        offset = self.program.add_input(lambda: kind.pack(kind.draw(self.seeded)), stored.size)
        return self.emit(
            kind,
            f"%r.at = getelementptr inbounds i8, ptr %in, i32 {offset}",
            f"%r.stored = load {stored}, ptr %r.at, align {min(stored.size, ROW_ALIGNMENT)}",
            f"%r = {cast(stored, '%r.stored', kind, 'trunc')}",
        )

    def observe(self, value, any_nan=False):
        """Stores it in the output. Arithmetic may give any NaN, while a copy keeps its bits."""
        for part in self.take_apart(value):
            stored = part.kind.stored
            offset = self.program.add_output(part.name, part.kind, stored.size, any_nan)
            self.do(
                f"%r.at = getelementptr inbounds i8, ptr %out, i32 {offset}",
                f"%r.stored = {cast(part.kind, part.name, stored, 'zext')}",
                f"store {stored} %r.stored, ptr %r.at, align {min(stored.size, ROW_ALIGNMENT)}",
            )

    def input_bytes(self, draw, alignment, into=None):
        offset = self.program.add_input(draw, alignment)
        text = f"%r = getelementptr inbounds i8, ptr %in, i32 {offset}"
        return self.emit(Pointer(), text, into=into)

    def output_bytes(self, size, alignment, name, into=None):
        offset = self.program.add_output(name, Shape(BYTE.lane, size), alignment)
        text = f"%r = getelementptr inbounds i8, ptr %out, i32 {offset}"
        return self.emit(Pointer(), text, into=into)

    def own_element(self, kind, space, alignment, initial="undef", into=None):
        """A pointer to this thread's element of a new array."""
        array = Array(self.program.threads, kind)
        name = self.program.define(
            f"@own.r = internal addrspace({space}) global {array} {initial}, align {alignment}"
        )
        pointer = Pointer(space, space)
        text = f"%r = getelementptr inbounds {kind}, {pointer} {name}, i32 %row"
        return self.emit(pointer, text, into=into)

    def in_space(self, pointer, space):
        if pointer.kind.space == space:
            return pointer
        kind = replace(pointer.kind, space=space)
        return self.emit(kind, f"%r = addrspacecast {pointer} to {kind}")


def indices(path, prefix=""):
    return ", ".join(f"{prefix}{index}" for index in path)


def bytes_literal(data):
    escaped = "".join(f"\\{byte:02X}" for byte in data)
    return f'[{len(data)} x i8] c"{escaped}"'


def copy(target, source, size, alignments=(1, 1), name="memcpy", volatile=False):
    """The text of a call. `size` is a number or an i64's name."""
    pointers = [
        f"{pointer.kind} align {alignment} {pointer.name}"
        for pointer, alignment in zip([target, source], alignments, strict=True)
    ]
    return f"call void @llvm.{name}({', '.join(pointers)}, i64 {size}, i1 {int(volatile)})"


def can_convert(source, target):
    """Between lanes, with a CPU as the reference: it rounds twice on the way to bfloat."""
    if source.is_real and target.is_real:
        return source.lane.bits != target.lane.bits
    if source.is_real or target.is_real:
        whole = target if source.is_real else source
        return whole.lane.bits <= (24 if target.lane == shape("bfloat").lane else 128)
    return source != target


def convert(function, value, target, signed):
    """What an integer cannot hold becomes 1."""
    source, sign = value.kind, "s" if signed else "u"
    if source.is_real and not target.is_real:
        bound = source.lane.encode(2 ** (target.lane.bits - signed))
        least = bound | source.lane.sign if signed else 0
        above = "ogt" if signed and bound == source.lane.infinity else "oge"
        flags = source.of("i1")
        return function.emit(
            target,
            f"%r.above = fcmp {above} {value}, {source.splat(least)}",
            f"%r.below = fcmp olt {value}, {source.splat(bound)}",
            f"%r.fits = and {flags} %r.above, %r.below",
            f"%r.whole = fpto{sign}i {value} to {target}",
            f"%r = select {flags} %r.fits, {target} %r.whole, {target} {target.splat(1)}",
        )
    widens = source.lane.bits < target.lane.bits
    if source.is_real:
        opcode = "fpext" if widens else "fptrunc"
    elif target.is_real:
        opcode = f"{sign}itofp"
    else:
        opcode = ("sext" if signed else "zext") if widens else "trunc"
    return function.emit(target, f"%r = {opcode} {value} to {target}")
