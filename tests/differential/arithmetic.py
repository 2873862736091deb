"""
Rules that compute. Where an operation can give poison, a select keeps that from being used, which
also tempts an optimiser to fold the two.
"""

import re

from meaning.aggregates import Aggregate, leaves
from meaning.builder import Value, can_convert, convert, indices
from meaning.shapes import Integer, Shape, shape

WORD = shape("i32")


def guarded(guard, operation):
    return f"{guard}\n%r.risky = {operation}\n%r = select B %r.bad, T %z, T %r.risky"


def overflow(name):
    return (
        f"%r.pair = call {{T, B}} @llvm.{name}.with.overflow(T %x, T %y)\n"
        "%r.bad = extractvalue {T, B} %r.pair, 1"
    )


# Each makes %r of type T from %x, %y and %z of that type, and %c of B, which has a bit for each
# lane. %e and %f are no NaNs. #NAME is a constant, and #NAME_b another of that kind.
SHIFTS = ["shl", "lshr", "ashr"]
TOO_FAR = "%r.bad = icmp uge T %y, #bits"
INTEGERS = [
    *(f"%r = {opcode} T %x, %y" for opcode in ["add", "sub", "mul", "and", "or", "xor"] * 3),
    *(f"%r = {opcode} T %x, #any" for opcode in ["add", "mul", "and", "or", "xor"]),
    "%r = sub T #0, %x",
    "%r = xor T %x, #-1",
    "%r = freeze T %x",
    *(f"%r = {opcode} T %x, #shift" for opcode in SHIFTS * 2),
    *(f"%r.by = and T %y, #mask\n%r = {opcode} T %x, %r.by" for opcode in SHIFTS),
    *(guarded(TOO_FAR, f"{opcode} T %x, %y") for opcode in SHIFTS),
    *(
        guarded(overflow(sign + opcode), f"{opcode} n{sign}w T %x, %y")
        for sign in "su"
        for opcode in ["add", "sub", "mul"]
    ),
    *(f"{overflow(name)}\n%r = extractvalue {{T, B}} %r.pair, 0" for name in ["uadd", "smul"]),
    guarded("%r.low = and T %x, #1\n%r.bad = icmp ne T %r.low, #0", "ashr exact T %x, #within1"),
    guarded("%r.both = and T %x, %y\n%r.bad = icmp ne T %r.both, #0", "or disjoint T %x, %y"),
    guarded("%r.bad = icmp eq T %x, #0", "call T @llvm.ctlz(T %x, i1 true)"),
    guarded("%r.bad = icmp eq T %x, #0", "call T @llvm.cttz(T %x, i1 true)"),
    f"""{TOO_FAR}
    %r.risky = shl T %x, %y
    %r.frozen = freeze T %r.risky
    %r.zero = sub T %r.frozen, %r.frozen
    %r = select B %r.bad, T %r.zero, T %r.frozen""",
    *(
        f"%r = call T @llvm.{name}(T %x, T %y)"
        for name in ["smax", "smin", "umax", "umin", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]
    ),
    *(f"%r = call T @llvm.{name}(T %x, T %y, T %z)" for name in ["fshl", "fshr"]),
    "%r = call T @llvm.fshl(T %x, T %x, T #shift)",
    "%r = call T @llvm.fshr(T %x, T %y, T #any)",
    *(f"%r = call T @llvm.{name}(T %x, i1 false)" for name in ["abs", "ctlz", "cttz"]),
    *(f"%r = call T @llvm.{name}(T %x)" for name in ["ctpop", "bitreverse"]),
    *(f"%r.c = icmp {test} T %x, %y\n%r = select B %r.c, T %x, T %y" for test in ["slt", "ugt"]),
]
DIVISIONS = [
    *(f"%r = {opcode} T %x, #divisor" for opcode in ["udiv", "sdiv", "urem", "srem"]),
    *(
        f"""%r.next = add T %y, #1
        %r.bad = icmp ult T %r.next, #2
        %r.by = select B %r.bad, T #1, T %y
        %r = {opcode} T %x, %r.by"""
        for opcode in ["udiv", "sdiv", "urem", "srem"]
    ),
    *(f"%r = call T @llvm.{name}(T %x, T %y)" for name in ["scmp", "ucmp"]),
]
REALS = [
    *(f"%r = {opcode} T %x, %y" for opcode in ["fadd", "fsub", "fmul"] * 3 + ["fdiv"]),
    *(f"%r = {opcode} T %x, #any" for opcode in ["fadd", "fmul", "fdiv"]),
    "%r.product = fmul T %x, %y\n%r = fadd T %r.product, %z",
    "%r.product = fmul T %x, %y\n%r = fsub T %z, %r.product",
    "%r = fneg T %x",
    "%r = fsub T #0, %x",
    "%r = freeze T %x",
    *(
        f"%r = call T @llvm.{name}(T %x)"
        for name in ["fabs", "sqrt", "floor", "ceil", "trunc", "rint", "round", "roundeven"]
    ),
    "%r = call T @llvm.copysign(T %x, T %e)",
    *(f"%r = call T @llvm.{name}(T %x, T %y)" for name in ["minimum", "maximum"]),
    # Adding zero settles which zero it is.
    *(
        f"%r.either = call T @llvm.{name}(T %e, T %f)\n%r = fadd T %r.either, #0"
        for name in ["minnum", "maxnum"]
    ),
    *(f"%r.c = fcmp {test} T %x, %y\n%r = select B %r.c, T %x, T %y" for test in ["olt", "uge"]),
]
FUSED = "%r = call T @llvm.fma(T %x, T %y, T %z)"
INTEGER_TESTS = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
REAL_TESTS = [nan + test for nan in "ou" for test in ["eq", "ne", "lt", "le", "gt", "ge"]]
REAL_TESTS += ["ord", "uno"]
WORDS = re.compile(r"%[xyzcef]\b|\b[TBW]\b|#-?\w+")


def constant(f, kind, name):
    bits, name = kind.lane.bits, name.partition("_")[0]
    if name == "any":
        return f.constant(kind).name
    if name == "small":
        number = f.choose(0, 0, 1, -1, f.seeded.randint(-4, 4), 127, -128, 255)
        if kind.is_real:
            number = kind.lane.encode(number) or f.choose(0, kind.lane.sign)
        return kind.splat(number)
    if name in ("ones", "run", "byte", "bytes"):
        width, place = (f.seeded.randrange(0, bits, f.choose(1, 8)) for _ in range(2))
        ones, whole = (1 << (width or bits - 1)) - 1, place // 8 * 8
        return kind.splat(
            {"ones": ones, "run": ones << place, "byte": 255 << whole, "bytes": whole}[name]
        )
    if name == "shift":
        return kind.literal([f.seeded.randrange(bits) for _ in kind.lanes])
    if name == "divisor":
        lane = kind.draw(f.seeded)[0]
        return kind.splat(lane if 0 < lane < (1 << bits) - 1 else 1)
    numbers = {"bits": bits, "mask": (1 << bits.bit_length() - 1) - 1, "within1": int(bits > 1)}
    return kind.splat(numbers[name] if name in numbers else int(name))


def expand(f, kind, template, result=None):
    words = {"T": str(kind), "B": str(kind.of("i1"))}
    words["W"] = str(Shape(Integer(2 * kind.lane.bits), kind.count))

    def meaning(word):
        if word[0] == "#":
            return constant(f, kind, word[1:])
        if word == "%c":
            return f.value(kind.of("i1")).name
        return (f.exact(kind) if word in "%e%f" else f.value(kind)).name

    for word in WORDS.findall(template):
        if word not in words:
            words[word] = meaning(word)
    return f.emit(result or kind, WORDS.sub(lambda match: words[match[0]], template))


def is_integer(kind):
    return isinstance(kind, Shape) and not kind.is_real


def operation(f, kind):
    if isinstance(kind, Aggregate):
        return None
    bits = kind.lane.bits
    if kind.is_real:
        # The CPU rounds a short type's fma twice.
        return expand(f, kind, f.choose(*REALS, *[FUSED] * (bits > 16)))
    # Long divisions are loops, which take long to compile.
    divides = bits > 1 and (kind.bits <= 64 or f.chance(0.2))
    swaps = ["%r = call T @llvm.bswap(T %x)"] * (bits % 16 == 0)
    return expand(f, kind, f.choose(*INTEGERS, *DIVISIONS * divides, *swaps))


def comparison(f, kind):
    if not is_integer(kind) or kind.lane.bits > 1:
        return None
    operand = f.any_shape(kind.count)
    if operand.stored.size > 64:
        return None
    if operand.is_real:
        # Whether a computed NaN signals is open, so the first two bits are alike.
        mask = f.seeded.randrange(256) << 2 | f.choose(0, 3)
        classes = f"call B @llvm.is.fpclass(T %x, i32 {mask})"
        test = f.choose(*(f"fcmp {test} T %x, %y" for test in REAL_TESTS), classes)
        return expand(f, operand, f"%r = {test}", kind)
    test = f"icmp {f.choose(*INTEGER_TESTS)} T"
    template = f.choose(
        f"%r = {test} %x, %y",
        f"%r = {test} %x, #any",
        f"{TOO_FAR}\n%r.risky = lshr T %x, %y\n%r.test = {test} %r.risky, %z\n"
        f"%r = select B %r.bad, B {kind.splat(f.choose(0, 1))}, B %r.test",
    )
    return expand(f, operand, template, kind)


def selection(f, kind):
    flag = kind.of("i1") if isinstance(kind, Shape) and f.chance(0.6) else shape("i1")
    return f.emit(kind, f"%r = select {f.value(flag)}, {f.value(kind)}, {f.value(kind)}")


def conversion(f, kind):
    if isinstance(kind, Aggregate):
        return None
    source = kind.of("i1") if f.chance(0.15) else f.any_shape(kind.count)
    if not can_convert(source, kind) or source.stored.size > 64:
        return None
    value, sign = f.value(source), f.choose("s", "u")
    if source.is_real and not kind.is_real and f.chance(0.3):
        return f.emit(kind, f"%r = call {kind} @llvm.fpto{sign}i.sat({value})")
    return convert(f, value, kind, sign == "s")


def bitcast(f, kind):
    if isinstance(kind, Aggregate):
        return None
    lanes = [lane for lane in f.program.lanes if kind.bits % lane.bits == 0]
    # LLVM folds a constant wrongly if a lane would straddle two of the others.
    own = kind.lane.bits
    lanes = [lane for lane in lanes if max(lane.bits, own) % min(lane.bits, own) == 0]
    sources = [Shape(lane, kind.bits // lane.bits) for lane in lanes if kind.bits <= 16 * lane.bits]
    sources += [Shape(lane) for lane in lanes if lane.bits == kind.bits]
    sources += [Shape(Integer(kind.bits))] * (kind.bits <= 128)
    sources = [source for source in sources if source != kind and source.stored.size <= 64]
    return sources and f.emit(kind, f"%r = bitcast {f.exact(f.choose(*sources))} to {kind}")


def lane_index(f, count):
    """The lines that compute an index, and the index."""
    if f.chance(0.6):
        return "", f"i32 {f.seeded.randrange(count)}"
    return f"%r.index = urem {f.value(WORD)}, {count}\n", "i32 %r.index"


def vector_of(f, lane):
    kind = Shape(lane, f.choose(*f.program.counts))
    return kind if kind.count and kind.stored.size <= 64 else None


def from_vector(f, kind):
    if isinstance(kind, Aggregate) or kind.count or not (vector := vector_of(f, kind.lane)):
        return None
    if not kind.is_real and f.chance(0.3):
        name = f.choose("add", "mul", "and", "or", "xor", "smax", "umin")
        return f.emit(kind, f"%r = call {kind} @llvm.vector.reduce.{name}({f.value(vector)})")
    lines, index = lane_index(f, vector.count)
    return f.emit(kind, f"{lines}%r = extractelement {f.value(vector)}, {index}")


def to_vector(f, kind):
    if isinstance(kind, Aggregate) or not kind.count:
        return None
    if f.chance(0.5):
        lines, index = lane_index(f, kind.count)
        lane = f.value(Shape(kind.lane))
        return f.emit(kind, f"{lines}%r = insertelement {f.value(kind)}, {lane}, {index}")
    source = vector_of(f, kind.lane) or kind
    second = f.value(source) if f.chance(0.6) else Value(source, "poison")
    reach = source.count * (1 + (second.name != "poison"))
    mask = kind.of("i32")
    lanes = mask.literal([f.seeded.randrange(reach) for _ in kind.lanes])
    return f.emit(kind, f"%r = shufflevector {f.value(source)}, {second}, {mask} {lanes}")


def from_aggregate(f, kind):
    if kind.size > 32 or not f.chance(0.5):
        return None
    whole, path = f.around(kind)
    return f.emit(kind, f"%r = extractvalue {f.value(whole)}, {indices(path)}")


def to_aggregate(f, kind):
    if not isinstance(kind, Aggregate):
        return None
    if f.chance(0.5):
        return f.compose(kind, f.value)
    leaf = f.choose(*leaves(kind))
    text = f"%r = insertvalue {f.value(kind)}, {f.value(leaf.kind)}, {indices(leaf.path)}"
    return f.emit(kind, text)


PRODUCERS = {
    operation: 12,
    comparison: 12,
    selection: 1,
    conversion: 5,
    bitcast: 2,
    from_vector: 3,
    to_vector: 3,
    from_aggregate: 1,
    to_aggregate: 3,
}
