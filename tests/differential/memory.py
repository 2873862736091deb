"""
Rules that use regions. A region is a run of defined bytes, which any type without padding may read
and write. It belongs to one thread, or is never written.
"""

import math
from dataclasses import dataclass

from meaning.aggregates import (
    CONSTANT,
    GENERIC,
    GLOBAL,
    LOCAL,
    SHARED,
    Array,
    Pointer,
    Struct,
    leaves,
)
from meaning.builder import BYTE, Value, copy
from meaning.catalogue import INTEGER_UPDATES
from meaning.shapes import Shape, shape

from .arithmetic import lane_index
from .indexes import linear_address

FLAG, WORD, LONG = map(shape, ["i1", "i32", "i64"])
WORDS = [shape("i16"), WORD, LONG]
UPDATES = INTEGER_UPDATES.split()


@dataclass(frozen=True)
class Region(Pointer):
    writable: bool = True


def is_dense(kind):
    """Whether any bytes are a value of it."""
    return all(leaf.kind.bits % 8 == 0 for leaf in leaves(kind))


def apparent_type(f):
    """A region's declared type says nothing of its use, as with a union."""
    size = f.program.region_size
    element = f.choose(BYTE, WORD, f.any_shape(), Struct((BYTE, f.any_shape())))
    return Array(size // element.size, element) if size % element.size == 0 else Array(size, BYTE)


def lasting(f, pointer, **traits):
    f.lasting.append(Value(Region(pointer.kind.space, pointer.kind.origin, **traits), pointer.name))
    return f.lasting[-1]


def input_region(f):
    size, alignment = f.program.region_size, f.program.region_alignment
    pointer = f.input_bytes(lambda: f.seeded.randbytes(size), alignment, into=f.entry)
    return lasting(f, Value(Pointer(GENERIC, GLOBAL), pointer.name), writable=False)


def constant_region(f):
    size, element = f.program.region_size, f.any_shape()
    if element.bits != 8 * element.size or element.size > size:
        element = BYTE
    space = f.choose(GENERIC, GLOBAL, *[CONSTANT] * 2 * (CONSTANT in f.program.spaces))
    name = f.program.define(
        f"@own.r = {f.choose('', 'internal', 'private unnamed_addr')} addrspace({space}) "
        f"{f.choose('global', 'constant')} {f.constant(Array(size // element.size, element))}, "
        f"align {f.program.region_alignment}"
    )
    return lasting(f, Value(Pointer(space, space or GLOBAL), name), writable=False)


def writable_region(f):
    """The kernel's ends up in the output. A function's is its own, and is lost."""
    size, alignment = f.program.region_size, f.program.region_alignment
    origin = LOCAL if f.caller else f.choose(GLOBAL, SHARED, LOCAL)
    source = region_parameter(f, False) if f.caller else input_region(f)
    if origin == GLOBAL:
        start = f.output_bytes(size, alignment, "(a region)", into=f.entry)
    elif origin == SHARED:
        start = f.own_element(apparent_type(f), SHARED, alignment, into=f.entry)
    else:
        start = f.alloca(apparent_type(f), alignment)
    kind = Region(start.kind.space, origin)
    fill = copy(start, source, size, [alignment] * 2)
    f.lasting.append(filled := f.emit(kind, fill, f"%r = bitcast {start} to {kind}", into=f.entry))
    if origin != GLOBAL and not f.caller:
        f.last_words.append(
            lambda: f.do(
                copy(f.output_bytes(size, alignment, filled.name), filled, size, [alignment] * 2)
            )
        )
    return filled


def byval_declaration(f):
    return f"ptr byval({apparent_type(f)}) align {f.program.region_alignment}"


def region_parameter(f, writable):
    if f.chance(0.3):
        argument = f.caller.in_space(region(f.caller), GENERIC)
        return f.parameter(Region(), byval_declaration(f), argument)
    argument = region(f.caller, writable)
    return f.parameter(argument.kind, argument.kind, argument)


def new_region(f, writable):
    if not writable and f.chance(0.5):
        return constant_region(f) if f.caller or f.chance(0.5) else input_region(f)
    if f.caller and f.chance(0.8):
        return region_parameter(f, writable)
    if not f.caller and f.chance(0.1):
        pointer = f.program.add_parameter(
            Array(f.program.region_size, BYTE), f.program.region_alignment
        )
        if writable:
            f.last_words.append(
                lambda: f.observe(load_from(f, Value(Region(), pointer.name), WORD))
            )
        return lasting(f, pointer)
    return writable_region(f)


def generic(f, pointer):
    return f.in_space(pointer, GENERIC)


def choice(f, kind, first, second):
    if f.chance(0.7):
        return f.emit(kind, f"%r = select {f.value(FLAG)}, {first}, {second}")
    return f.emit(
        kind,
        f"""br {f.value(FLAG)}, label %r.first, label %r.second
        r.first:
        br label %r.join
        r.second:
        br label %r.join
        r.join:
        %r = phi {kind} [{first.name}, %r.first], [{second.name}, %r.second]""",
    )


def either(f, first, writable):
    second = generic(f, region(f, writable))
    origin = first.kind.origin if first.kind.origin == second.kind.origin else None
    kind = Region(GENERIC, origin, first.kind.writable and second.kind.writable)
    return choice(f, kind, generic(f, first), second)


def through_integer(f, pointer, _writable):
    kind = pointer.kind
    return f.emit(kind, f"%r.bits = ptrtoint {pointer} to i64\n%r = inttoptr i64 %r.bits to {kind}")


def through_memory(f, pointer, writable):
    """Two pointers are stored, perhaps as integers, and one is loaded."""
    pair = [generic(f, pointer), generic(f, region(f, writable))]
    origin = f.choose(LOCAL, GLOBAL, SHARED)
    room = Array(2, LONG)
    table = f.alloca(room, 16) if origin == LOCAL else f.own_element(room, origin, 16)
    lines = [f"%r.second = getelementptr i64, {table}, i32 1"]
    for i, place in enumerate([table, Value(table.kind, "%r.second")]):
        lines.append(f"%r.bits{i} = ptrtoint {pair[i]} to i64")
        lines.append(f"store {f.choose(pair[i], f'i64 %r.bits{i}')}, {place}")
    computed, index = lane_index(f, 2)
    lines.append(f"{computed}%r.at = getelementptr ptr, {table}, {index}")
    kind = Region(writable=all(each.kind.writable for each in pair))
    return f.emit(kind, *lines, f"%r = load ptr, {table.kind} %r.at")


def through_slot(f, pointer, _writable):
    """It is stored and loaded with the space that it has."""
    slot = f.own_element(LONG, f.choose(GLOBAL, SHARED), 8)
    return f.emit(
        pointer.kind, f"store {pointer}, {slot}\n%r = load {volatile(f)} {pointer.kind}, {slot}"
    )


def through_call(f, pointer, _writable):
    kind, attributes = pointer.kind, f.choose("noinline", "noinline", "")
    name = f.program.define(
        f"define internal {kind} @own.r({kind} %p) {attributes} {{\nret {kind} %p\n}}"
    )
    return f.emit(kind, f"%r = call {kind} {name}({pointer})")


def other_space(f, pointer, _writable):
    narrows = pointer.kind.space == GENERIC and pointer.kind.origin in f.program.spaces
    return f.in_space(pointer, pointer.kind.origin if narrows else GENERIC)


def region(f, writable=False):
    known = f.known(lambda v: isinstance(v.kind, Region) and v.kind.writable >= writable)
    pointer = f.choose(*known) if known and f.chance(0.8) else new_region(f, writable)
    if f.program.budget > 0 and f.chance(0.3):
        f.program.budget -= 1
        way = f.choose(
            other_space,
            other_space,
            either,
            through_integer,
            through_memory,
            through_slot,
            through_call,
        )
        pointer = f.remember(way(f, pointer, writable))
    return pointer


def address(f, base, size, alignment=None):
    """A pointer to `size` bytes somewhere in a region, and the alignment that it has."""
    most = f.program.region_alignment
    # Below that, each byte would take an instruction of its own.
    alignment = alignment or f.choose(
        *(n for n in [1, 2, 4, 8, 16, 16] if size <= 8 * n or n >= most)
    )
    alignment = min(alignment, most)
    steps = (f.program.region_size - size) // alignment + 1
    kind, flags = Pointer(base.kind.space), f.choose("", "inbounds", "inbounds nuw")
    element = f"[{alignment} x i8]"
    if f.chance(f.program.linear_addresses) and (
        linear := linear_address(f, base, alignment, steps)
    ):
        return linear, alignment
    if f.chance(0.6):
        text = f"%r = getelementptr {flags} i8, {base}, i64 {f.seeded.randrange(steps) * alignment}"
    elif f.chance(0.7):
        index = f.value(f.choose(WORD, WORD, LONG, BYTE))
        text = f"""%r.index = urem {index}, {steps}
            %r = getelementptr {flags} {element}, {base}, {index.kind} %r.index"""
    else:
        text = f"""%r.last = getelementptr {flags} {element}, {base}, i32 {steps - 1}
            %r.back = urem {f.value(WORD)}, {steps}
            %r.index = sub i32 0, %r.back
            %r = getelementptr inbounds {element}, {kind} %r.last, i32 %r.index"""
    return f.emit(kind, text), alignment


def volatile(f):
    return "volatile" if f.chance(0.1) else ""


def load_from(f, base, kind):
    pointer, alignment = address(f, base, kind.size)
    invariant = ", !invariant.load !{}" * (base.name[0] == "@" and f.chance(0.5))
    return f.emit(kind, f"%r = load {volatile(f)} {kind}, {pointer}, align {alignment}{invariant}")


def fits(f, kind):
    return is_dense(kind) and kind.size <= f.program.region_size


def load(f, kind):
    if f.program.is_optimised and not isinstance(kind, Shape):
        return None
    return fits(f, kind) and load_from(f, region(f), kind)


def store(f):
    if not fits(f, kind := f.any_shape()):
        return None
    value = f.exact(kind)
    pointer, alignment = address(f, region(f, True), kind.size)
    return f.emit(None, f"store {volatile(f)} {value}, {pointer}, align {alignment}", effect=True)


def transfer(f):
    """memset, memmove, or a memcpy between the two halves of regions, which cannot overlap."""
    name, half = f.choose("memset", "memmove", "memmove", "memcpy"), f.program.region_size // 2
    size = f.seeded.randint(0, half if name == "memcpy" else 2 * half)
    lines, length = [], size
    if f.chance(0.4):
        lines, length = [f"%r.length = urem {f.value(LONG)}, {size + 1}"], "%r.length"
    target = region(f, True)
    if name == "memset":
        pointer, alignment = address(f, target, size)
        arguments = f"{pointer.kind} align {alignment} {pointer.name}, {f.value(BYTE)}"
        text = f"call void @llvm.memset({arguments}, i64 {length}, i1 {int(f.chance(0.1))})"
    elif name == "memmove":
        pointers, alignments = zip(
            address(f, target, size), address(f, region(f), size), strict=True
        )
        text = copy(*pointers, length, alignments, name, f.chance(0.1))
    else:
        pointers = [target, region(f)]
        upper = f.choose(0, 1)
        lines.append(f"%r.upper = getelementptr i8, {pointers[upper]}, i32 {half}")
        pointers[upper] = Value(pointers[upper].kind, "%r.upper")
        text = copy(*pointers, length, [min(half, f.choose(1, f.program.region_alignment))] * 2)
    return f.emit(None, *lines, text, effect=True)


def atomic(f, kind):
    if (
        kind not in map(shape, ["i8", "i16", "i32", "i64"])
        or kind.size > f.program.region_alignment
    ):
        return None
    pointer, _ = address(f, region(f, True), kind.size, kind.size)
    order = f.choose("monotonic", "acquire", "seq_cst")
    if f.chance(0.2):
        text = f"%r = load atomic {kind}, {pointer} {order}, align {kind.size}"
    elif f.chance(0.25):
        expected = f.choose("%r.now", f.value(kind).name)
        text = f"""%r.now = load {kind}, {pointer}
            %r.pair = cmpxchg {pointer}, {kind} {expected}, {f.value(kind)} {order} monotonic
            %r = extractvalue {{{kind}, i1}} %r.pair, 0"""
    else:
        text = f"%r = atomicrmw {f.choose(*UPDATES)} {pointer}, {f.value(kind)} {order}"
    return f.emit(kind, text, effect=True)


def is_maskable(f, kind):
    whole_lanes = isinstance(kind, Shape) and kind.lane.bits == kind.lane.stored.bits
    return whole_lanes and 0 < kind.count <= 4 and fits(f, kind)


def masked_load(f, kind):
    if not is_maskable(f, kind):
        return None
    pointer, alignment = address(f, region(f), kind.size)
    operands = f"{pointer.kind} align {alignment} {pointer.name}, {f.value(kind.of('i1'))}"
    return f.emit(kind, f"%r = call {kind} @llvm.masked.load({operands}, {f.value(kind)})")


def masked_store(f):
    if not is_maskable(f, kind := f.any_shape()):
        return None
    pointer, alignment = address(f, region(f, True), kind.size)
    operands = f"{pointer.kind} align {alignment} {pointer.name}, {f.value(kind.of('i1'))}"
    return f.emit(None, f"call void @llvm.masked.store({f.exact(kind)}, {operands})", effect=True)


def same_address(f, kind):
    if kind != FLAG or not f.chance(0.3):
        return None
    first, second = (generic(f, address(f, region(f, True), 8, 4)[0]) for _ in range(2))
    return f.emit(kind, f"%r = icmp eq {first}, {second.name}")


def distance(f, kind):
    """Between two addresses in one region, or their order."""
    if kind not in (FLAG, WORD, LONG):
        return None
    base = region(f)
    first, second = (address(f, base, 4, 4)[0] for _ in range(2))
    if kind == FLAG:
        return f.emit(kind, f"%r = icmp {f.choose('ult', 'uge', 'ne')} {first}, {second.name}")
    return f.emit(
        kind,
        f"""%r.first = ptrtoint {first} to {kind}
        %r.second = ptrtoint {second} to {kind}
        %r.bytes = sub {kind} %r.first, %r.second
        %r = ashr exact {kind} %r.bytes, {f.choose(0, 2)}""",
    )


def load_unless_null(f, kind):
    if not isinstance(kind, Shape) or not fits(f, kind):
        return None
    start, otherwise = generic(f, region(f)), f.value(kind).name
    pointer = choice(f, Pointer(), start, Value(Pointer(), "null"))
    return f.emit(
        kind,
        f"""%r.is_null = icmp eq {pointer}, null
        br i1 %r.is_null, label %r.none, label %r.some
        r.some:
        %r.loaded = load {kind}, {pointer}, align {min(kind.alignment, f.program.region_alignment)}
        br label %r.join
        r.none:
        br label %r.join
        r.join:
        %r = phi {kind} [%r.loaded, %r.some], [{otherwise}, %r.none]""",
    )


def pieces_of(f, kind, writable):
    """Its parts in memory, in either order: each a type, an access's operands and a shift."""
    base, alignment = address(f, region(f, writable), kind.size)
    part = f.choose(BYTE, BYTE, shape("i16") if kind.size > 2 and alignment > 1 else BYTE)
    offsets = range(0, kind.size, part.size)
    for offset, place in zip(offsets, f.choose(offsets, offsets[::-1]), strict=True):
        pointer = f.emit(base.kind, f"%r = getelementptr inbounds i8, {base}, i32 {offset}")
        yield part, f"{pointer}, align {math.gcd(alignment, offset)}", 8 * place


def assemble(f, kind):
    """As a parser reads a number. Back ends make one load of that."""
    if kind not in WORDS:
        return None
    whole = Value(kind, "0")
    for part, operands, shift in pieces_of(f, kind, False):
        whole = f.emit(
            kind,
            f"""%r.part = load {part}, {operands}
            %r.wide = zext {part} %r.part to {kind}
            %r.placed = shl {kind} %r.wide, {shift}
            %r = or {whole}, %r.placed""",
        )
    return whole


def take_apart(f):
    whole = f.value(f.choose(*WORDS))
    for part, operands, shift in pieces_of(f, whole.kind, True):
        f.do(
            f"""%r.low = lshr {whole}, {shift}
            %r.part = trunc {whole.kind} %r.low to {part}
            store {part} %r.part, {operands}"""
        )
    return True


def neighbours(f, kind):
    """Accesses side by side, in any order and with others between them. Back ends join those."""
    count = f.choose(2, 3, 4, 8)
    if not isinstance(kind, Shape) or kind.bits != 8 * kind.size or not fits(f, Array(count, kind)):
        return None
    stores, loaded = f.choose(0, 0.5, 1), []
    base, alignment = address(f, region(f, stores > 0), count * kind.size)
    for i in f.choose(range(count), f.seeded.sample(range(count), count)):
        pointer = f.emit(base.kind, f"%r = getelementptr inbounds {kind}, {base}, i32 {i}")
        operands = f"{pointer}, align {math.gcd(alignment, i * kind.size)}"
        if f.chance(stores):
            f.do(f"store {f.exact(kind)}, {operands}")
        else:
            loaded.append(f.remember(f.emit(kind, f"%r = load {kind}, {operands}")))
        f.effects(int(f.chance(0.3)))
    for value in loaded * (not f.caller):
        f.observe(value, any_nan=True)
    return f.choose(*loaded) if loaded else f.value(kind)


def walk(f, kind):
    """A pointer goes up or down a region until it meets another, and swaps or only reads values."""
    count = f.program.region_size // max(kind.size, 1)
    if not isinstance(kind, Shape) or not fits(f, kind) or kind.bits != 8 * kind.size:
        return None
    swaps, step = f.chance(0.5) and not kind.is_real, f.choose(1, -1)
    first, base = f.exact(kind), region(f, swaps)
    operands = f"{base.kind} %r.at, align {math.gcd(kind.size, f.program.region_alignment)}"
    return f.emit(
        kind,
        f"""%r.steps = urem {f.value(WORD)}, {count}
        %r.far = getelementptr inbounds {kind}, {base}, i32 %r.steps
        br label %r.before
        r.before:
        br label %r.round
        r.round:
        %r.at = phi {base.kind} [{[base.name, "%r.far"][::step][0]}, %r.before], [%r.next, %r.round]
        %r.old = phi {kind} [{first.name}, %r.before], [%r, %r.round]
        %r = load {kind}, {operands}
        {f"store {kind} %r.old, {operands}" * swaps}
        %r.next = getelementptr {kind}, {base.kind} %r.at, i32 {step}
        %r.done = icmp eq {base.kind} %r.at, {[base.name, "%r.far"][::step][1]}
        br i1 %r.done, label %r.exit, label %r.round
        r.exit:""",
        effect=True,
    )


PRODUCERS = {load: 5, atomic: 1, masked_load: 1, same_address: 1, assemble: 1, walk: 1}
PRODUCERS |= {neighbours: 2, distance: 1, load_unless_null: 1}
EFFECTS = {store: 4, transfer: 3, masked_store: 1, take_apart: 1}
