"""Cases for what is lowered to the core: integers of any width, vectors, and their memory."""

from .case import Case
from .catalogue import binary, conversion, within
from .core import Pair, case_for, exists
from .shapes import shape

WIDTHS = ["i1", "i5", "i24", "i40", "i100", "i129", "i320"]
VECTORS = ["<1 x i32>", "<5 x i1>", "<3 x i8>", "<3 x i24>", "<8 x i16>", "<2 x i100>"]
REAL_VECTORS = ["<2 x half>", "<3 x half>", "<8 x half>", "<4 x bfloat>", "<5 x float>"]


def listed_like(opcodes, kind, result=None):
    """The core's own cases, on other types."""
    for opcode in opcodes.split():
        if not result or exists(opcode, kind, result):
            yield case_for(Pair(opcode, kind, result, "ALWAYS"))


def widths():
    for kind in WIDTHS:
        yield from listed_like("add sub mul shl lshr ashr xor icmp select phi freeze load", kind)
        yield from listed_like("getelementptr" + " udiv srem switch" * (kind != "i1"), kind)
        yield from listed_like("ptrtoint", "ptr", kind)
        yield from listed_like("inttoptr", kind, "ptr")
        for other in ["i8", "i33", "i128", "i200"]:
            yield from listed_like("trunc zext sext", kind, other)
            yield from listed_like("trunc zext sext", other, kind)
    for kind in ["i129", "i320"]:
        for opcode in ["shl", "lshr", "ashr"]:
            for amount in [1, 64, 127]:
                body = f"%r0 = {opcode} {kind} %a, {amount}"
                yield Case(f"{opcode} {kind} by {amount}", [kind], [kind], body)
    for real in ["half", "bfloat", "float", "double"]:
        for kind in ["i1", "i5", "i40"]:
            yield from listed_like("fptosi fptoui", real, kind)
            yield from listed_like("sitofp uitofp", kind, real)


def lanes():
    for kind in VECTORS:
        bits = shape(kind).lane.bits
        yield from listed_like("add mul select phi freeze insertelement", kind)
        yield binary("ashr", kind, admit=lambda a, b, n=bits: (a, b % n))
        yield binary("icmp slt", kind, shape(kind).of("i1"))
        yield conversion("sitofp", kind, shape(kind).of("double"))
    for kind in REAL_VECTORS:
        yield from listed_like("fadd fdiv fneg select phi freeze insertelement", kind)
        yield binary("fsub", kind)
        yield conversion("fpext", kind, shape(kind).of("double"))
    for kind in map(shape, VECTORS + REAL_VECTORS):
        count, whole = kind.count, f"i{kind.count * kind.lane.bits}"
        mask = ", ".join(f"i32 {(3 * i + 1) % (2 * count)}" for i in range(count))
        body = f"""%e = extractelement {kind} %a, i8 %c
            %r0 = insertelement {kind} %b, {kind.lane} %e, i8 %c
            %r1 = shufflevector {kind} %a, {kind} %b, <{count} x i32> <{mask}>
            %r2 = select {kind.of("i1")} %odd, {kind} %a, {kind} %b"""
        first = f"""%bits = bitcast {kind} %b to {kind.of(f"i{kind.lane.bits}")}
            %odd = icmp slt {kind.of(f"i{kind.lane.bits}")} %bits, zeroinitializer"""
        yield Case(
            f"lanes of {kind}",
            [kind, kind, "i8"],
            [kind] * 3,
            f"{first}\n{body}",
            admit=lambda a, b, c, n=count: (a, b, c % n),
        )
        yield conversion("bitcast", kind, whole)
        yield conversion("bitcast", whole, kind)
    for source, target in [("<3 x i32>", "<4 x i24>"), ("<8 x half>", "<2 x i64>")]:
        yield conversion("bitcast", source, target)
        yield conversion("bitcast", target, source)
    body = """%sum = fadd contract <2 x half> %a, %a
        %real = bitcast <2 x half> %sum to float
        %twice = fadd contract float %real, %real
        %pair = bitcast float %twice to <2 x half>
        %r0 = fadd contract <2 x half> %pair, %a"""
    finite = within(shape("half").lane, -1000, 1000)
    yield Case("halves as a float", ["<2 x half>"], ["<2 x half>"], body, admit=finite)


def accesses():
    """Each copies the bytes of one value, at each alignment, and must touch no others."""
    kinds = ["i24", "i72", "i200", "<8 x i1>", "<7 x i8>", "<3 x i24>", "<3 x i16>", "<6 x half>"]
    for kind in [*kinds, "<3 x float>", "<7 x i32>", "<3 x double>", "<2 x i128>", "<3 x ptr>"]:
        for alignment in [1, 2, 4, 16]:
            body = f"""%from = getelementptr i8, ptr %in, i32 {alignment}
                %to = getelementptr i8, ptr %out, i32 {3 * alignment}
                %v = load {kind}, ptr %from, align {alignment}
                store {kind} %v, ptr %to, align {alignment}"""
            yield Case(f"copy {kind} align {alignment}", ["<16 x i32>"], [], body)
    for kind in ["<4 x i1>", "<3 x float>", "{i8, i24, [2 x <3 x i8>]}"]:
        body = f"""%p = getelementptr {kind}, ptr null, <2 x i8> %a
            %r0 = ptrtoint <2 x ptr> %p to <2 x i64>"""
        yield Case(f"stride of {kind}", ["<2 x i8>"], ["<2 x i64>"], body)
    yield Case(
        "constant expressions",
        ["i24"],
        ["i24", "i8"],
        """%low = and i24 ptrtoint (ptr getelementptr (i8, ptr @own.bytes, i64 3) to i24), 7
        %r0 = add i24 %a, %low
        %r1 = load i8, ptr getelementptr (<4 x i1>, ptr @own.bytes, i64 2)""",
        '@own.bytes = global [8 x i8] c"abcdefgh", align 8',
    )


FAMILIES = {family.__name__: family for family in [widths, lanes, accesses]}
