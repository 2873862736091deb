"""printf becomes vprintf, with the bytes in its buffer that C's rules give."""

import random
import re
import struct

import pytest

from harness import clang
from harness.executor import execute
from meaning.case import Case, module
from meaning.routes import ROUTES, launch
from meaning.shapes import shape

DECLARATION = "declare i32 @printf(ptr, ...)\n"
ARGUMENTS = [
    "i1", "i8 signext", "i8 zeroext", "i16 signext", "i24 zeroext", "i32", "i48 signext", "i64",
    "half", "bfloat", "float", "double",
]  # fmt: skip


def promoted(argument, bits):
    """The conversion that prints all the bits of an argument, and what it prints."""
    lane = shape(argument.split()[0]).lane
    if not argument.startswith("i"):
        return "%lld", struct.unpack("q", struct.pack("d", lane.decode(bits)))[0]
    conversion = "%d" if lane.bits <= 32 else "%lld"
    if "signext" in argument or lane.bits in (32, 64):
        return conversion, lane.signed(bits)
    return conversion, bits


def printing(seed):
    """A call with three operands in a seeded order, and the line that each thread must print."""
    seeded = random.Random(seed)
    kinds = seeded.sample(ARGUMENTS, 3)
    order = seeded.choices(range(3), k=seeded.choice([1, 2, 5, 32]))
    types = [shape(kind.split()[0]) for kind in kinds]

    def no_nan(*lanes):
        pairs = zip(types, lanes, strict=True)
        return not any(kind.is_real and kind.lane.is_nan(lane) for kind, lane in pairs) and lanes

    def line(row, part):
        return " ".join(str(promoted(kinds[i], row[i][0])[part]) for i in order)

    case = Case(f"printf {seed}", types, [], "", admit=no_nan)
    text = line(case.rows[0], 0)
    arguments = ", ".join(f"{kinds[i]} %{'abc'[i]}" for i in order)
    case.body = f"call i32 (ptr, ...) @printf(ptr @own.format, {arguments})"
    case.globals = f'@own.format = private constant [{len(text) + 2} x i8] c"{text}\\0A\\00"'
    return case, [line(row, 1) for row in case.rows]


def outcomes(daemon, cases, backend="nvvm", arch="sm_80"):
    ptx = daemon.compile(DECLARATION + module(cases), backend=backend, arch=arch).ok().output
    for i, case in enumerate(cases):
        yield execute(ptx, [launch(i, case)], [case.input, bytes(case.output_size)])


@pytest.mark.parametrize("route", ROUTES, ids=str)
def test_buffers_hold_promoted_and_aligned_arguments(warm_daemon, route):
    cases, expected = zip(*map(printing, range(24)), strict=True)
    for outcome, lines in zip(outcomes(warm_daemon, cases, *route), expected, strict=True):
        assert sorted(outcome.printed.splitlines()) == sorted(lines)


def test_the_result_is_kept_and_no_arguments_are_null(warm_daemon):
    body = """%r1 = call i32 (ptr, ...) @printf(ptr @own.number, i32 %a)
        %r0 = call i32 (ptr, ...) @printf(ptr @own.text)
        %r2 = call i32 @putchar(i32 321)"""
    variables = """@own.number = constant [3 x i8] c"%d\\00"
        @own.text = constant [2 x i8] c".\\00"
        declare i32 @putchar(i32)"""
    cases = [Case("results", ["i32"], ["i32"] * 3, body, variables)]
    (outcome,) = outcomes(warm_daemon, cases)
    assert struct.unpack_from("i60xi60xi", outcome.buffers[1]) == (0, 1, 65)
    ir = warm_daemon.compile(DECLARATION + module(cases), emit="ir", backend="llvm").ok().output
    assert re.search(rb"@vprintf\(.*text, ptr null\)", ir)


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_formats_and_strings_come_from_any_space(warm_daemon, backend, arch):
    ir = f"""{DECLARATION}
        @format = private addrspace(4) constant [3 x i8] c"%s\\00"
        @text = internal addrspace(3) global [8 x i8] undef
        define ptx_kernel void @k() {{
          store i8 0, ptr addrspace(3) @text
          call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, ptr addrspace(3) @text)
          ret void
        }}"""
    ptx = warm_daemon.compile(ir, arch=arch, backend=backend).ok().output.decode()
    assert all(word in ptx for word in ["vprintf", "cvta.const", "cvta.shared"])
    warm_daemon.compile(ir, arch=arch, backend=backend, emit="cubin").ok()


def test_clangs_c_shares_one_buffer_outside_its_loop(warm_daemon):
    source = r"""
        int printf(const char *, ...), puts(const char *), putchar(int);
        __attribute__((nvptx_kernel)) void k(int n, float x, const char *s) {
            for (int i = 0; i < n; i++)
                printf("%d\n", i), printf("%d %f %s\n", i, x, s);
            puts(s), putchar(n);
        }"""
    bitcode = clang(source, "-ffreestanding", language="c")
    ir = warm_daemon.compile(bitcode, emit="ir", backend="llvm").ok().output.decode()
    entry = re.search(r"^define .*?\n\n", ir, re.DOTALL | re.MULTILINE)[0]
    assert ir.count("alloca") == entry.count("alloca [24 x i8], align 8") == 1
    assert 'c"%s\\0A\\00"' in ir
    assert 'c"%c\\00"' in ir
    assert warm_daemon.compile(bitcode, emit="cubin").ok()["backend"] == "nvvm"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (f"call i32 (ptr, ...) @printf(ptr %p{', i32 1' * 33})", "33 arguments.*32 at most"),
        ("store ptr @printf, ptr %p", "in k: the address of printf"),
        ("call i32 (ptr, ...) @printf(ptr %p, ptr @printf)", "the address of printf"),
        ("call i32 @printf(i32 1)", "other types"),
    ],
)
def test_what_cannot_be_printed_is_named(warm_daemon, body, complaint):
    ir = f"{DECLARATION}define ptx_kernel void @k(ptr %p) {{\n{body}\nret void\n}}"
    reply = warm_daemon.compile(ir)
    assert reply.status == "compile_error"
    assert re.search(complaint, reply.message)


def test_a_programs_own_printf_stays(warm_daemon):
    ir = """define i32 @printf(ptr %p, ...) {
          store i32 77, ptr %p
          ret i32 0
        }
        define ptx_kernel void @k(ptr %p) {
          call i32 (ptr, ...) @printf(ptr %p, i32 1)
          ret void
        }"""
    ptx = warm_daemon.compile(ir).ok().output
    assert b"vprintf" not in ptx
    assert b"77" in ptx
