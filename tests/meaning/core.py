"""Reads the pairs of operation and type that a back end gets, and has a case for each."""

import re
from itertools import product
from typing import NamedTuple

from harness import ROOT

from .case import Case
from .catalogue import intrinsic, rounds_once, unambiguous, uniform, within
from .shapes import shape

AGGREGATE = "{ i16, i16, [1 x float], i64 }"
# What the types that are no numbers are loaded from.
CARRIERS = {"ptr": "i64", AGGREGATE: "i128"}
INTEGER_PREDICATES = "eq ne ugt uge ult ule sgt sge slt sle"
REAL_PREDICATES = "oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une"


class Pair(NamedTuple):
    opcode: str
    type: str
    result: str  # of a cast
    condition: str


def type_named(name):
    lane, _, count = name.lower().partition("_x")
    return AGGREGATE if lane == "aggregate" else f"<{count} x {lane}>" if count else lane


def bits_of(kind):
    kind = shape(CARRIERS.get(kind, kind))
    return kind.lane.bits * len(kind.lanes)


def exists(opcode, source, result):
    """A row for a cast also names pairs that LLVM has no such cast for."""
    if opcode in ("trunc", "fptrunc"):
        return bits_of(source) > bits_of(result)
    if opcode in ("zext", "sext", "fpext"):
        return bits_of(source) < bits_of(result)
    return opcode != "bitcast" or bits_of(source) == bits_of(result)


def listed_pairs():
    source = (ROOT / "daemon/worker/ir/core.c").read_text()
    source = re.sub(r"/\*.*?\*/", "", source, flags=re.DOTALL)
    sets = {}

    def types(union):
        return [kind for name in re.findall(r"\w+", union) for kind in sets[name]]

    for name, value in re.findall(r"(\w+) = ([^,]+),", source.split("TypeSet")[1]):
        sets[name] = [type_named(name)] if "<<" in value else types(value)
    for row in re.findall(r"\{([^{}]+)\}", re.search(r"core\[\] = \{(.*?)\n\};", source, re.S)[1]):
        opcode, *fields = [field.split("=")[-1].strip() for field in row.split(",")]
        condition = (
            fields.pop()
            if fields[-1] in ("MODERN", "LLVM_ONLY", "PASSING", "ON_STACK")
            else "ALWAYS"
        )
        opcode = opcode.removeprefix("LLVM").lower()
        for kind, result in product(types(fields[0]), types(fields[1]) if fields[1:] else [None]):
            if not result or exists(opcode, kind, result):
                yield Pair(opcode, kind, result, condition)


def any_case(pair, operands, result, body, **more):
    """Like a Case of any types. The body takes %x, %y and %z, and gives %r."""
    lines = [
        f"%{name} = load {kind}, ptr %{slot}.at, align 16"
        if kind in CARRIERS
        else f"%{name} = select i1 true, {kind} %{slot}, {kind} %{slot}"
        for name, slot, kind in zip("xyz", "abc", operands, strict=False)
    ]
    if result in CARRIERS:
        ending, results = f"store {result} %r, ptr %out, align 16", []
    else:
        ending, results = f"%r0 = select i1 true, {result} %r, {result} %r", [result]
    name = " ".join(filter(None, pair[:3]))
    carriers = [CARRIERS.get(kind, kind) for kind in operands]
    return Case(name, carriers, results, "\n".join([*lines, body, ending]), **more)


def integer_operation(pair):
    opcode, kind, bits = pair.opcode, pair.type, bits_of(pair.type)

    def admit(a, b):
        if opcode in ("shl", "lshr", "ashr"):
            return a, b % bits
        defined = b and (a, b) != (1 << (bits - 1), (1 << bits) - 1)
        return (defined or opcode[1:] not in ("div", "rem")) and (a, b)

    return any_case(pair, [kind] * 2, kind, f"%r = {opcode} {kind} %x, %y", admit=admit)


def real_operation(pair):
    """With the flag and the use that leave it as it is."""
    kind = pair.type
    if pair.opcode == "fneg":
        body = f"%n = fneg {kind} %x\n%r = fmul contract {kind} %n, %y"
    else:
        body = f"%r = {pair.opcode} contract {kind} %x, %y"
    return any_case(pair, [kind] * 2, kind, body)


def comparison(pair):
    """A bit of the result for each predicate."""
    predicates = (INTEGER_PREDICATES if pair.opcode == "icmp" else REAL_PREDICATES).split()
    lines = ["%m0 = add i32 0, 0"]
    for i, predicate in enumerate(predicates):
        lines.append(f"""%p{i} = {pair.opcode} {predicate} {pair.type} %x, %y
            %s{i} = select i1 %p{i}, i32 {1 << i}, i32 0
            %m{i + 1} = or i32 %m{i}, %s{i}""")
    body = "\n".join(lines).replace(f"%m{len(predicates)}", "%r")
    return any_case(
        pair, [pair.type] * 2, "i32", body, admit=lambda a, b: (a, b if (a + b) % 4 else a)
    )


def conversion(pair):
    opcode, kind, result, _ = pair
    body, more = f"%r = {opcode} {kind} %x to {result}", {}
    if opcode == "addrspacecast":
        body = """%global = addrspacecast ptr %in to ptr addrspace(1)
            %r = load ptr, ptr addrspace(1) %global"""
    elif opcode in ("fptosi", "fptoui"):
        least = -(1 << (bits_of(result) - 1)) if opcode == "fptosi" else 0
        more["admit"] = within(shape(kind).lane, least, least + (1 << bits_of(result)) - 1)
    elif opcode in ("sitofp", "uitofp"):  # a CPU rounds twice on the way to half
        whole, real = shape(kind).lane, shape(result).lane
        more["oracle"] = lambda a: real.encode(whole.signed(a) if opcode == "sitofp" else a)
    return any_case(pair, [kind], result, body, **more)


def access(pair):
    kind = pair.type
    place = (
        f"alloca {kind}" if pair.condition == "ON_STACK" else "getelementptr i8, ptr %out, i32 64"
    )
    body = f"""%p = {place}
        store volatile {kind} %x, ptr %p, align {1 if kind == "i1" else 16}
        %r = load volatile {kind}, ptr %p, align {1 if kind == "i1" else 16}"""
    return any_case(pair, [kind], kind, body)


def choice(pair):
    kind = pair.type
    body = f"%r = select i1 %z, {kind} %x, {kind} %y"
    if pair.opcode == "phi":
        body = f"""br i1 %z, label %side, label %join
            side:
            store volatile i8 1, ptr %in
            br label %join
            join:
            %r = phi {kind} [%x, %side], [%y, %entry]"""
    return any_case(pair, [kind, kind, "i1"], kind, body)


def switch(pair):
    kind, values = pair.type, [0, 1, 2, -1, bits_of(pair.type)]
    cases = " ".join(f"{kind} {value}, label %case{i}" for i, value in enumerate(values))
    blocks = [
        f"case{i}:\nstore volatile i8 {i}, ptr %in\nbr label %join" for i in range(len(values))
    ]
    edges = "".join(f", [{7 * i + 3}, %case{i}]" for i in range(len(values)))
    lines = [f"switch {kind} %x, label %join [{cases}]", *blocks, "join:"]
    return any_case(pair, [kind], "i32", "\n".join([*lines, f"%r = phi i32 [0, %entry]{edges}"]))


def lane(pair):
    """The first lane goes to the last."""
    kind = shape(pair.type)
    body = f"""%e = extractelement {kind} %y, i32 0
        %r = insertelement {kind} %x, {kind.lane} %e, i32 {kind.count - 1}"""
    return any_case(pair, [pair.type] * 2, pair.type, body)


def member(pair):
    body = f"""%e = extractvalue {AGGREGATE} %y, 2, 0
        %r = insertvalue {AGGREGATE} %x, float %e, 2, 0"""
    return any_case(pair, [AGGREGATE] * 2, AGGREGATE, body)


def address(pair):
    body = f"%r = getelementptr {AGGREGATE}, ptr %x, {pair.type} %y, i32 2, {pair.type} %y"
    return any_case(pair, ["ptr", pair.type], "ptr", body)


def freeze(pair):
    return any_case(pair, [pair.type], pair.type, f"%r = freeze {pair.type} %x")


MAKERS = {
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor": integer_operation,
    "fadd fsub fmul fdiv fneg": real_operation,
    "icmp fcmp": comparison,
    "load store": access,
    "select phi": choice,
    "switch": switch,
    "extractelement insertelement": lane,
    "extractvalue insertvalue": member,
    "getelementptr": address,
    "freeze": freeze,
}


def case_for(pair):
    """Also for a pair outside the core. Raises for an operation that it does not know."""
    if pair.result:
        return conversion(pair)
    [make] = [make for opcodes, make in MAKERS.items() if pair.opcode in opcodes.split()]
    return make(pair)


def spellings(pattern):
    """All names that a shell's pattern of @(a|b), ?(a) and [ab] matches."""
    if not (group := re.search(r"([@?])\(([^()]*)\)|\[(\w+)\]", pattern)):
        return [pattern]
    choices = list(group[3]) if group[3] else group[2].split("|") + [""] * (group[1] == "?")
    before, after = pattern[: group.start()], pattern[group.end() :]
    return [name for choice in choices for name in spellings(before + choice + after)]


def listed_intrinsics():
    """Those that compute on numbers, but for NVVM's own, as pairs."""
    source = (ROOT / "daemon/worker/ir/intrinsics.c").read_text()
    reals = {"f16": "half", "v2f16": "<2 x half>", "f32": "float", "f64": "double"}
    for pattern in re.findall(r'SAME\("(?!nvvm\.|mem)([^"]*\.[^"]*)"\)', source):
        for spelling in spellings(pattern):
            name, _, kind = spelling.rpartition(".")
            yield name, reals.get(kind, kind)


def case_for_intrinsic(name, kind):
    if name.endswith("with.overflow"):
        return intrinsic(name, [kind, "i1"], [kind, kind])
    if name in ("fma", "fmuladd"):  # the second may round twice, so its product is exact
        real = shape(kind).lane
        exact = name == "fmuladd" and (lambda a, b, c: rounds_once(real)(a, real.encode(-1), c))
        return uniform(name, kind, 3, admit=exact or rounds_once(real))
    if name in ("minnum", "maxnum"):
        return uniform(name, kind, 2, admit=unambiguous(shape(kind).lane))
    return uniform(name, kind, 1 + (name == "copysign"), ["i1 false"] * (name in ("ctlz", "cttz")))
