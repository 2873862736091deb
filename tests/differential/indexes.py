"""
Rules for indexes whose few values are known, so that addresses can be linear in them, as in real
kernels. Optimisers derive such addresses from each other, and from one round of a loop to the next.
"""

from dataclasses import dataclass

from meaning.aggregates import Pointer
from meaning.builder import Value
from meaning.shapes import Shape, shape

from .carriers import carried

FLAG, WORD = shape("i1"), shape("i32")
TYPES = [shape(name) for name in ["i8", "i16", "i32", "i32", "i32", "i64", "i64"]]
# Each makes %r of type T, from a flag or from %x of that type, with these values.
SOURCES = {
    "%r = sext i1 %c to T": range(-1, 1),
    "%r = zext i1 %c to T": range(2),
    "%r = select i1 %c, T -1, T 1": range(-1, 2),
    "%r = and T %x, 1": range(2),
    "%r = and T %x, 3": range(4),
    "%r.low = and T %x, 1\n%r = sub T 0, %r.low": range(-1, 1),
    "%r = srem T %x, 2": range(-1, 2),
    "%r = urem T %x, 3": range(3),
    "%r.low = trunc T %x to i2\n%r = sext i2 %r.low to T": range(-2, 2),
    "%r.below = icmp slt T %x, 0\n%r = sext i1 %r.below to T": range(-1, 1),
    "%r = call T @llvm.umin(T %x, T 2)": range(3),
}
# Each makes %r.new from the index %x, and gives the values that this can have.
DERIVATIONS = {
    "%r.new = add T %x, 1": lambda x: [x + 1],
    "%r.new = add nsw T %x, -1": lambda x: [x - 1],
    "%r.new = or T %x, 1": lambda x: [x | 1],
    "%r.new = xor T %x, 1": lambda x: [x ^ 1],
    "%r.new = xor T %x, -1": lambda x: [~x],
    "%r.new = and T %x, -2": lambda x: [x & -2],
    "%r.new = ashr T %x, 1": lambda x: [x >> 1],
    "%r.new = sdiv T %x, 2": lambda x: [int(x / 2)],
    "%r.new = call T @llvm.smax(T %x, T 1)": lambda x: [max(x, 1)],
    "%r.even = shl T %x, 1\n%r.new = or disjoint T %r.even, 1": lambda x: [2 * x + 1],
    "%r.next = add T %x, 1\n%r.new = select i1 %c, T %x, T %r.next": lambda x: [x, x + 1],
}


@dataclass(frozen=True)
class Index:
    """Its values are as they would be without wrapping."""

    type: Shape
    values: range

    def __str__(self):
        return str(self.type)

    def holds(self, numbers):
        return all(-(1 << self.type.bits - 1) <= n < 1 << self.type.bits - 1 for n in numbers)

    def flag_for(self, f, numbers):
        return f.choose("", "nsw") if self.holds([*self.values, *numbers]) else ""


def given_index(f, kind, values):
    """From the input, so that no optimiser knows its range."""
    index = Index(kind, values)
    if f.caller:
        return f.parameter(index, index, given_index(f.caller, kind, values))
    place = f.input_bytes(
        lambda: kind.pack([f.choose(*values) % (1 << kind.bits)]), kind.size, into=f.entry
    )
    f.lasting.append(Value(index, f.emit(None, f"%r = load {kind}, {place}", into=f.entry).name))
    return f.lasting[-1]


def sum_of_indexes(f):
    """As of a row and a column."""
    known = f.known(lambda value: isinstance(value.kind, Index))
    known = [each for each in known if each.kind.holds(each.kind.values)]
    if not known:
        return None
    first = f.choose(*known)
    second = f.choose(*(each for each in known if each.kind.type == first.kind.type))
    opcode, scale = f.choose("add", "sub"), f.choose(1, 1, 2, 3)
    sign = scale if opcode == "add" else -scale
    scaled = [scale * b for b in second.kind.values]
    sums = [a + sign * b for a in first.kind.values for b in second.kind.values]
    kind = Index(first.kind.type, range(min(sums), max(sums) + 1))
    flag = kind.flag_for(f, scaled)
    lines = f"%r.scaled = mul {flag} {second}, {scale}\n%r = {opcode} {flag} {first}, %r.scaled"
    return f.remember(Value(kind, f.emit(None, lines).name)) if len(kind.values) < 32 else None


def derived_index(f):
    known = f.known(lambda value: isinstance(value.kind, Index))
    if not known or not (x := f.choose(*known)).kind.holds(x.kind.values):
        return None
    kind, (template, meaning) = x.kind.type, f.choose(*DERIVATIONS.items())
    values = [result for value in x.kind.values for result in meaning(value)]
    index = Index(f.choose(kind, *TYPES), range(min(values), max(values) + 1))
    if not index.holds(values) or not x.kind.holds(values):
        return None
    if "%c" in template:
        template = template.replace("%c", f.value(FLAG).name)
    lines = template.replace("T", str(kind)).replace("%x", x.name)
    resize = resizing(f, kind, index.type, "sext" if min(values) < 0 else None)
    made = f.emit(None, lines, f"%r = {resize} {kind} %r.new to {index}")
    return f.remember(Value(index, made.name))


def resizing(f, source, target, extension=None):
    if target.bits > source.bits:
        return extension or f.choose("sext", "zext")
    return "trunc" if target.bits < source.bits else "bitcast"


def new_index(f):
    if f.chance(0.5) and (made := f.choose(sum_of_indexes, derived_index)(f)):
        return made
    if f.caller and f.chance(0.4):
        argument = any_index(f.caller)
        return f.parameter(argument.kind, argument.kind, argument)
    if f.chance(0.3):
        low = f.choose(0, 0, 1, -2, 100)
        return given_index(f, f.choose(*TYPES), range(low, low + f.choose(2, 3, 4)))
    if f.chance(0.1):
        return Value(Index(WORD, range(f.program.threads)), "%row")
    kind, template = f.choose(*TYPES), f.choose(*SOURCES)
    operand = ("%c", f.value(FLAG)) if "%c" in template else ("%x", f.value(kind))
    made = f.emit(None, template.replace("T", str(kind)).replace(operand[0], operand[1].name))
    return f.remember(Value(Index(kind, SOURCES[template]), made.name))


def any_index(f):
    known = f.known(lambda value: isinstance(value.kind, Index))
    return f.choose(*known[-2:]) if known and f.chance(0.7) else new_index(f)


def carried_number(f, kind, number):
    return carried(f, Value(kind, kind.splat(number))).name


def linear_address(f, base, stride, steps):
    """One of the first `steps` multiples of `stride` bytes from the base, or None."""
    index = any_index(f)
    kind, values = index.kind, index.kind.values
    scales = [
        n for n in (1, 1, 1, -1, 2, -2, 3, -3, 4) if abs(n) * (values[-1] - values[0]) < steps
    ]
    if not scales:
        return None
    scale = f.choose(*scales)
    scaled = [scale * value for value in values]
    offset = f.seeded.randint(-min(scaled), steps - 1 - max(scaled))
    base = carried(f, base)
    if scale > 0 and kind.holds(values) and f.chance(0.5):
        flags = f.choose("", "inbounds" * (0 <= offset < steps))
        lines = f"""%r.origin = getelementptr {flags} i8, {base}, i64 {offset * stride}
            %r = getelementptr {flags} [{scale * stride} x i8], {base.kind} %r.origin, {index}"""
    else:
        literal, pivot = kind.type.splat(offset), f.choose(0, 3)
        product, total = kind.flag_for(f, scaled), kind.flag_for(f, [*scaled, offset])
        widen = "bitcast" if kind.type.bits == 64 else f.choose("sext", "zext")
        factor, opposite = (carried_number(f, kind.type, n) for n in (scale, -scale))
        place = f.choose(
            f"""%r.scaled = mul {product} {index}, {factor}
            %r.place = add {total} {kind} %r.scaled, {literal}""",
            f"%r.minus = mul {index}, {opposite}\n%r.place = sub {kind} {literal}, %r.minus",
            f"""%r.minus = sub {kind} {pivot}, {index.name}
            %r.scaled = mul {kind} %r.minus, {opposite}
            %r.place = add {kind} %r.scaled, {kind.type.splat(offset + scale * pivot)}""",
        )
        lines = f"""{place}
            %r.wide = {widen} {kind} %r.place to i64
            %r = getelementptr {f.choose("", "inbounds")} [{stride} x i8], {base}, i64 %r.wide"""
    return f.emit(Pointer(base.kind.space), lines)


def index_as_number(f, kind):
    if not isinstance(kind, Shape) or kind not in TYPES:
        return None
    index = any_index(f)
    return f.emit(kind, f"%r = {resizing(f, index.kind.type, kind)} {index} to {kind}")


def counted_loop(f, kind):
    """Up or down, tested at the top as in source code, and perhaps across a wrap of its counter."""
    counter, step, most = f.choose(*TYPES), f.choose(1, 1, 1, -1, 2), f.choose(2, 3, 4, 7, 8, 13)
    start = f.choose(0, 0, 1, -2, most, (1 << counter.bits - 1) - 2)
    last = start + step * (most - 1)
    index = Index(counter, range(min(start, last), max(start, last) + 1))
    is_exact = index.holds([start, last + step])
    test = f.choose("ne", ("slt" if step > 0 else "sgt") if is_exact else "ne")
    limit = f"urem {f.value(counter)}, {most + 1}" if f.chance(0.3) else f"add {counter} 0, {most}"
    if f.chance(0.5):
        limit = f"add {given_index(f, counter, range(most + 1))}, 0"

    initial = carried_number(f, counter, start)
    number, first = next(f.program.numbers), f.value(kind).name
    with f.scope(Value(kind, f"%v{number}.old"), Value(index, f"%v{number}.i")) as statements:
        f.effects(3)
        new = f.value(kind).name
    return f.emit(
        kind,
        f"""%r.rounds = {limit}
        %r.span = mul {counter} %r.rounds, {step}
        %r.end = add {counter} %r.span, {counter.splat(start)}
        br label %r.before
        r.before:
        br label %r.head
        r.head:
        %r.i = phi {counter} [{initial}, %r.before], [%r.next, %r.latch]
        %r.old = phi {kind} [{first}, %r.before], [{new}, %r.latch]
        %r.more = icmp {test} {counter} %r.i, %r.end
        br i1 %r.more, label %r.body, label %r.exit
        r.body:""",
        *statements,
        f"""br label %r.latch
        r.latch:
        %r.next = add {f.choose("", "nsw" * is_exact)} {counter} %r.i, {step}
        br label %r.head
        r.exit:
        %r = phi {kind} [%r.old, %r.head]""",
        effect=True,
        number=number,
    )


def bounds_check(f, kind):
    """Within it, any number is an index."""
    counter, low = f.choose(*TYPES), f.choose(0, 0, 1, -2)
    index = Index(counter, range(low, low + f.choose(1, 2, 3, 5)))
    source = f.choose(f"srem {f.value(counter)}, 6", f"ashr {f.value(counter)}, {counter.bits - 3}")
    check = f.choose(
        f"""%r.offset = sub {counter} %r.i, {low}
        %r.fits = icmp ult {counter} %r.offset, {len(index.values)}
        br i1 %r.fits, label %r.body, label %r.outside""",
        f"""%r.under = icmp slt {counter} %r.i, {low}
        br i1 %r.under, label %r.outside, label %r.upper
        r.upper:
        %r.fits = icmp sle {counter} %r.i, {index.values[-1]}
        br i1 %r.fits, label %r.body, label %r.outside""",
    )
    number, otherwise = next(f.program.numbers), f.value(kind).name
    with f.scope(Value(index, f"%v{number}.i")) as statements:
        f.effects(3)
        result = f.value(kind).name
    return f.emit(
        kind,
        f"%r.i = {source}\n{check}\nr.body:",
        *statements,
        f"""br label %r.inside
        r.inside:
        br label %r.join
        r.outside:
        br label %r.join
        r.join:
        %r = phi {kind} [{result}, %r.inside], [{otherwise}, %r.outside]""",
        effect=True,
        number=number,
    )


PRODUCERS = {counted_loop: 3, bounds_check: 1, index_as_number: 1}
