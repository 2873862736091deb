"""
Type x place: a value of each type goes through each place where a layout or a calling convention
could lose it, and must come out with the same bits.
"""

from functools import partial

from .aggregates import (
    CONSTANT,
    GENERIC,
    GLOBAL,
    LOCAL,
    SHARED,
    Array,
    Pointer,
    Struct,
    draw_image,
    leaves,
)
from .builder import BYTE, Function, Program, Value, can_convert, convert, copy, indices
from .shapes import FORMATS, Shape, shape

WORD, FLAG = shape("i32"), shape("i1")
IN, OUT = Value(Pointer(), "%in"), Value(Pointer(), "%out")
LANES = ["i1", "i8", "i13", "i16", "i24", "i32", "i48", "i64", "i96", "i128", *FORMATS]
VECTORS = {
    "i1": [4, 8],
    "i7": [3],
    "i8": [2, 3, 4, 16],
    "i16": [2, 3],
    "i24": [4],
    "i32": [1, 3, 8],
    "i64": [2],
    "i128": [2],
    "half": [2, 3, 8],
    "bfloat": [2, 3],
    "float": [3, 8],
    "double": [3],
}


def struct(*members, packed=False):
    return Struct(tuple(shape(m) if isinstance(m, str) else m for m in members), packed)


DATA = [
    *map(shape, [*LANES, "i256"]),
    *(shape(f"<{count} x {lane}>") for lane, counts in VECTORS.items() for count in counts),
    struct("i8"),
    struct("i8", "i32"),
    struct("i1", "i8", "i1"),
    struct("i64", "i8", "i128"),
    struct("half", "bfloat", "double"),
    struct("<3 x float>", "<2 x i8>"),
    struct("i8", "i64", "half", packed=True),
    struct("i24", struct("i8", Array(2, shape("<3 x i16>")))),
    Array(3, BYTE),
    Array(3, shape("half")),
    Array(2, struct("i16", "i1")),
]
SPACES = {GLOBAL: "global", SHARED: "shared", CONSTANT: "constant", LOCAL: "local"}
POINTERS = [
    *(Pointer(GENERIC, origin) for origin in SPACES),
    *(Pointer(space, space) for space in (GLOBAL, SHARED, CONSTANT)),
    struct("i8", Pointer(GENERIC, SHARED), Pointer(GENERIC, LOCAL)),
]


def point_at_word(f, kind):
    if kind.origin == CONSTANT:
        words = f.constant(Array(f.program.threads, WORD)).name
        return f.in_space(f.own_element(WORD, CONSTANT, 4, words), kind.space)
    cell = f.alloca(WORD) if kind.origin == LOCAL else f.own_element(WORD, kind.origin, 4)
    f.do(f"store {f.read(WORD)}, {cell}")
    return f.in_space(cell, kind.space)


def source(f, kind):
    def make(leaf):
        return point_at_word(f, leaf) if isinstance(leaf, Pointer) else f.read(leaf)

    return f.compose(kind, make)


def sink(f, value, any_nan=False):
    """An address differs from the CPU's, so what it points at is observed."""
    for part in f.take_apart(value):
        f.observe(load(f, WORD, part) if isinstance(part.kind, Pointer) else part, any_nan)


def load(f, kind, pointer, volatile="", more=""):
    return f.emit(kind, f"%r = load {volatile} {kind}, {pointer}{more}")


def on_stack(f, value):
    f.do(f"store {value}, {(slot := f.alloca(value.kind))}")
    return slot


def call(f, kind, name, arguments, indirect):
    if indirect:
        table = f.program.define(f"@own.r = addrspace(1) global ptr {name}")
        name = load(f, Pointer(), Value(Pointer(GLOBAL), table), "volatile").name
    text = f"call {kind or 'void'} {name}({', '.join(map(str, arguments))})"
    return f.emit(kind, f"%r = {text}" if kind else text, effect=True)


def argument(f, kind, indirect=False):
    """Between two bytes, which show whether it takes more room than it should."""
    callee = Function(f.program)
    parameters = [Value(BYTE, "%before"), Value(kind, "%value"), Value(BYTE, "%after")]
    for parameter in parameters:
        sink(callee, parameter)
    arguments = [source(f, parameter.kind) for parameter in parameters]
    call(f, None, callee.define([*parameters, OUT]), [*arguments, OUT], indirect)


def result(f, kind, indirect=False):
    callee = Function(f.program)
    name = callee.define(["ptr %from"], load(callee, kind, "ptr %from"))
    sink(f, call(f, kind, name, [on_stack(f, source(f, kind))], indirect))


def byval(f, kind, indirect=False, attributes="noinline"):
    """The callee clears its copy, and the caller's must stay."""
    callee, pointer = Function(f.program), f"ptr byval({kind}) align {kind.alignment}"
    sink(callee, load(callee, kind, "ptr %copy"))
    callee.do(f"call void @llvm.memset(ptr %copy, i8 0, i64 {kind.size}, i1 true)")
    name = callee.define([f"{pointer} %copy", OUT], attributes=attributes)
    slot = on_stack(f, source(f, kind))
    call(f, None, name, [f"{pointer} {slot.name}", OUT], indirect)
    sink(f, load(f, kind, slot))


def byval_bytes(f, kind):
    """As a union does, it uses the type's padding too."""
    callee, pointer = Function(f.program), f"ptr byval({kind}) align {kind.alignment}"
    observe_bytes(callee, Value(Pointer(), "%copy"), kind)
    name = callee.define([f"{pointer} %copy", OUT])
    call(f, None, name, [f"{pointer} {image(f, kind).name}", OUT], False)


def kernel_parameter(f, kind):
    for each in (BYTE, kind, BYTE):
        f.observe(f.program.add_parameter(each))


def kernel_byval(f, kind):
    f.observe(f.program.add_parameter(BYTE))
    pointer = f.program.add_parameter(kind, kind.alignment)
    f.observe(load(f, kind, pointer))
    observe_bytes(f, pointer, kind)


def initialiser(f, kind):
    """Alone in global memory, and among others in constant memory."""
    alone = f.program.define(f"@own.r = addrspace(1) global {f.constant(kind)}")
    f.observe(load(f, kind, Value(Pointer(GLOBAL), alone)))
    # The CPU aligns integers of more than 128 bits less.
    among = struct(*[BYTE] * (kind != shape("i256")), Array(2, kind), BYTE)
    name = f.program.define(f"@own.r = addrspace(4) global {f.constant(among)}")
    element = f.emit(WORD, "%r = and i32 %row, 1")
    last = len(among.members) - 1
    for member, path in [(kind, [last - 1, element.name]), (BYTE, [last])]:
        text = f"%r = getelementptr {among}, ptr addrspace(4) {name}, {indices([0, *path], 'i32 ')}"
        f.observe(load(f, member, f.emit(Pointer(CONSTANT), text)))


def image(f, kind, skew=0):
    """A pointer to a value in the input, `skew` bytes past an aligned address."""
    start = f.input_bytes(lambda: bytes(skew) + draw_image(kind, f.seeded), kind.alignment)
    return f.emit(Pointer(), f"%r = getelementptr i8, {start}, i32 {skew}")


def observe_bytes(f, pointer, kind):
    target = f.output_bytes(kind.size, kind.alignment, pointer.name)
    f.do(copy(target, pointer, kind.size, [kind.alignment] * 2))


def loads(f, kind):
    f.observe(load(f, kind, image(f, kind)))
    f.observe(load(f, kind, f.in_space(image(f, kind), GLOBAL), more=", !invariant.load !{}"))
    if kind.size <= 16:
        f.observe(load(f, kind, image(f, kind, skew=1), more=", align 1"))


def stores(f, kind):
    """Whole, and read back member by member at the offsets that the layout gives."""
    value = source(f, kind)
    for slot in (f.own_element(kind, SHARED, kind.alignment), f.alloca(kind)):
        f.do(f"store {value}, {slot}")
        for leaf in leaves(kind):
            at = f.emit(slot.kind, f"%r = getelementptr i8, {slot}, i32 {leaf.offset}")
            alignment = 1 if getattr(kind, "packed", False) else leaf.kind.alignment
            sink(f, load(f, leaf.kind, at, "volatile", f", align {alignment}"))


def copies(f, kind):
    """Through a variable of the type, and with the padding."""
    slot = f.alloca(kind)
    f.do(copy(slot, image(f, kind), kind.size, [kind.alignment] * 2))
    observe_bytes(f, slot, kind)
    f.observe(load(f, kind, slot))


def copies_of_pointers(f, kind):
    """As integers and as bytes, into memory where the optimiser loses sight of them."""
    slot = on_stack(f, source(f, kind))
    words = Array(kind.size // 8, shape("i64"))
    first, second = (f.own_element(Array(2, kind), GLOBAL, 8) for _ in range(2))
    f.do(f"store {load(f, words, slot)}, {first}")
    f.do(copy(second, slot, kind.size))
    zero = f.emit(WORD, "%r = lshr i32 %row, 5")
    for target in (first, second):
        at = f.emit(target.kind, f"%r = getelementptr {kind}, {target}, {zero}")
        sink(f, load(f, kind, at))


def choice(f, kind):
    """A select, and a phi that stays one."""
    first, second, flag = source(f, kind), source(f, kind), f.read(FLAG)
    chosen = f.emit(
        kind,
        f"%r.chosen = select {flag}, {first}, {second}",
        "br label %r.test\nr.test:",
        f"br {f.read(FLAG)}, label %r.other, label %r.end",
        f"r.other:\nstore volatile i8 0, {f.alloca(BYTE)}\nbr label %r.end",
        f"r.end:\n%r = phi {kind} [%r.chosen, %r.test], [{first.name}, %r.other]",
    )
    sink(f, chosen, any_nan=kind == shape("<3 x bfloat>"))  # which the CPU takes through float


def conversion(f, kind):
    """Straight from a load, to each other kind of lane."""
    value = f.read(kind)
    for target in filter(partial(can_convert, kind), map(kind.of, LANES)):
        has_sign = kind.is_real != target.is_real or (not kind.is_real and kind.bits < target.bits)
        if target.stored.size <= 32:
            for signed in [False, True][: 1 + has_sign]:
                f.observe(convert(f, value, target, signed), any_nan=True)


CONVERTED = [*map(shape, LANES), *map(shape, ["<2 x i8>", "<3 x i1>", "<3 x i16>"])] + [
    Shape(shape(lane).lane, count) for lane, count in [("half", 8), ("bfloat", 2), ("float", 4)]
]
PLACES = {
    "argument": (argument, DATA + POINTERS),
    "indirect_argument": (partial(argument, indirect=True), DATA + POINTERS),
    "result": (result, DATA + POINTERS),
    "indirect_result": (partial(result, indirect=True), DATA + POINTERS),
    "byval": (byval, DATA + POINTERS),
    "indirect_byval": (partial(byval, indirect=True), DATA + POINTERS),
    "inlined_byval": (partial(byval, attributes="alwaysinline"), DATA),
    "byval_padding": (byval_bytes, DATA),
    "kernel_parameter": (kernel_parameter, DATA),
    "kernel_byval": (kernel_byval, DATA),
    "initialiser": (initialiser, DATA),
    "load": (loads, DATA),
    "store": (stores, DATA + POINTERS),
    "copy": (copies, DATA),
    "copy_of_pointer": (copies_of_pointers, POINTERS),
    "choice": (choice, DATA + POINTERS),
    "conversion": (conversion, CONVERTED),
}


def cells(place):
    """A program for each type."""
    build, kinds = PLACES[place]
    for kind in kinds:
        label = f"{kind} to {SPACES[kind.origin]}" if isinstance(kind, Pointer) else kind
        program = Program(f"{place}: {label}", threads=32 if build is conversion else 4)
        build(function := Function(program), kind)
        yield program.finish(function)
