"""The executor computes what NVIDIA's ptxas computes when it folds an instruction's constants."""

import re

import pytest
from forms import Form, describe, module, results

from harness import cuda_tool, run

SAMPLES = 6
WORDS = ["s32", "u32", "s64", "u64"]
INTEGERS = ["s16", "u16", *WORDS]
TESTS = ["eq", "ne", "lt", "le", "gt", "ge"]
ROUNDINGS = ["rn", "rz", "rm", "rp"]


def same_type(operations, kinds, sources):
    return [
        Form(f"{operation}.{kind}", f"{kind} " * (1 + sources))
        for operation in operations.split()
        for kind in kinds
    ]


def arithmetic():
    yield from same_type("add mul.lo mul.hi min max", INTEGERS, 2)
    yield from same_type("sub", WORDS, 2)
    yield from same_type("mad.lo mad.hi sad", INTEGERS, 3)
    yield from same_type("neg abs", ["s32", "s64"], 1)
    yield from same_type("add.sat sub.sat", ["s32"], 2)
    yield from same_type("mul24.lo mul24.hi", ["s32", "u32"], 2)
    yield from same_type("mad24.lo mad24.hi", ["s32", "u32"], 3)
    for kind, wide in [("s16", "s32"), ("u16", "u32"), ("s32", "s64"), ("u32", "u64")]:
        yield Form(f"mul.wide.{kind}", f"{wide} {kind} {kind}")
        yield Form(f"mad.wide.{kind}", f"{wide} {kind} {kind} {wide}")
    for kind in WORDS:
        for operation in ("div", "rem"):
            yield Form(f"or.b{kind[1:]} b, b, 2; {operation}.{kind} d, a, b;", f"{kind} " * 3)
        for first in ("add.cc", "sub.cc"):
            for second in ("addc", "subc"):
                text = f"{first}.{kind} d, a, b; {second}.{kind} d, d, c;"
                yield Form(text, f"{kind} " * 4)
        yield Form(f"mad.lo.cc.{kind} d, a, b, c; madc.hi.{kind} d, a, b, d;", f"{kind} " * 4)


def bits():
    yield from same_type("and or xor", ["b16", "b32", "b64", "pred"], 2)
    yield from same_type("not cnot brev", ["b32", "b64"], 1)
    for kind in INTEGERS:
        yield Form(f"shr.{kind}", f"{kind} {kind} count")
        yield Form(f"shl.b{kind[1:]}", f"{kind} {kind} count")
    for kind in WORDS:
        yield Form(f"bfe.{kind}", f"{kind} {kind} count count")
        yield Form(f"bfi.b{kind[1:]}", f"{kind} {kind} {kind} count count")
        for operation in (f"bfind.{kind[0]}", f"bfind.shiftamt.{kind[0]}", "popc.b", "clz.b"):
            yield Form(f"{operation}{kind[1:]}", f"u32 {kind}")
    for mode in ("clamp", "wrap"):
        yield Form(f"shf.l.{mode}.b32", "b32 b32 b32 count")
        yield Form(f"shf.r.{mode}.b32", "b32 b32 b32 count")
        yield Form(f"bmsk.{mode}.b32", "b32 count count")
        yield Form(f"szext.{mode}.s32", "s32 s32 count")
        yield Form(f"szext.{mode}.u32", "u32 u32 count")
    for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"):
        yield Form(f"prmt.b32{mode}", "b32 " * 4)
    for table in (0x1A, 0x96, 0xE8):
        yield Form(f"lop3.b32 d, a, b, c, {table};", "b32 " * 4)


def comparisons():
    for kind in INTEGERS:
        for test in TESTS:
            yield Form(f"setp.{test}.{kind}", f"pred {kind} {kind}")
    for kind in ("f32", "f64"):
        for test in [*TESTS, *(f"{test}u" for test in TESTS), "num", "nan"]:
            yield Form(f"setp.{test}.{kind}", f"pred {kind} {kind}")
        for test in ["finite", "infinite", "number", "notanumber", "normal", "subnormal"]:
            yield Form(f"testp.{test}.{kind}", f"pred {kind}")
    for operation in ("and", "or", "xor"):
        yield Form(f"setp.lt.{operation}.s32 d, a, b, !c;", "pred s32 s32 pred")
        yield Form(f"set.hs.{operation}.f32.u32", "f32 u32 u32 pred")
    yield Form("set.ltu.s32.f32", "s32 f32 f32")
    yield Form("selp.b64", "b64 b64 b64 pred")
    yield Form("slct.b32.s32", "b32 b32 b32 s32")
    yield Form("slct.b32.f32", "b32 b32 b32 f32")


def conversions():
    for to in ["s8", "u8", *INTEGERS]:
        for source in ["s8", "u8", *INTEGERS]:
            yield Form(f"cvt.{to}.{source}", f"{to} {source}")
        if to[1:] != "64":
            yield Form(f"cvt.sat.{to}.s64", f"{to} s64")
    for rounding in ROUNDINGS:
        for real in ("f32", "f64"):
            yield Form(f"cvt.{rounding}i.{real}.{real}", f"{real} {real}")
            for integer in WORDS:
                yield Form(f"cvt.{rounding}.{real}.{integer}", f"{real} {integer}")
                yield Form(f"cvt.{rounding}i.{integer}.{real}", f"{integer} {real}")


def floats():
    yield from same_type("add.rn sub.rn mul.rn min max copysign", ["f32", "f64"], 2)
    yield from same_type("add.ftz mul.ftz add.sat mul.sat min.ftz max.NaN", ["f32"], 2)
    yield from same_type("fma.rn", ["f32", "f64"], 3)


def stored_constants(sass):
    """The words that straight-line SASS stores and that are constants in it, by offset."""
    known, stored = {}, {}
    for guard, opcode, operands in re.findall(r"\*/\s+(@\S+ )?([A-Z]\S+) (.*?) ;", sass):
        known["RZ"] = 0
        first, *rest = operands.replace(".reuse", "").split(", ")
        if opcode.startswith("STG"):
            offset = re.search(r"\+(0x\w+)\]", first)
            stored[int(offset[1], 16) if offset else 0] = known.get(rest[0])
        elif not guard and (opcode == "MOV" or opcode.startswith("IMAD.MOV")):
            constant = re.fullmatch(r"-?0x\w+", rest[-1])
            known[first] = int(rest[-1], 16) % 2**32 if constant else known.get(rest[-1])
        else:
            # It may write a pair, or write after a predicate.
            for register in re.findall(r"^(?:U?P\w, )?R(\d+)", operands):
                is_pair = re.match(r"D[AMF]|CS2R|.*(64|WIDE)", opcode)
                for i in range(2 if is_pair else 1):
                    known[f"R{int(register) + i}"] = None
    return stored


def is_nan(kind, bits):
    return {"f32": bits % 2**31 > 0xFF << 23, "f64": bits % 2**63 > 0x7FF << 52}.get(kind)


@pytest.mark.parametrize("family", [arithmetic, bits, comparisons, conversions, floats])
def test_the_executor_agrees_with_ptxas(folder, family):
    cases = [(form, values) for form in family() for values in form.operands(SAMPLES)]
    (folder / "in.ptx").write_text(module(cases).replace("sm_90", "sm_86"))
    run(cuda_tool("ptxas"), "-arch=sm_86", "in.ptx", "-o", "out.cubin", cwd=folder)
    stored = stored_constants(run(cuda_tool("nvdisasm"), "-c", folder / "out.cubin").stdout)

    wrong, compared = [], 0
    for i, ((form, values), got) in enumerate(zip(cases, results(cases), strict=True)):
        if None not in (words := (stored[8 * i], stored[8 * i + 4])):
            compared += 1
            folded = words[0] | words[1] << 32
            if got != folded and not (is_nan(form.result, got) and is_nan(form.result, folded)):
                wrong.append(describe(form, values, got, folded))
    assert not wrong, "\n".join(wrong)
    assert compared > len(cases) / 2
