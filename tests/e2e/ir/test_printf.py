"""printf becomes vprintf, with the bytes in its buffer that C's rules give."""

import random
import re
import struct

import pytest

from harness import clang
from meaning.case import ROW, Case, module
from meaning.cpu import run_on_cpu
from meaning.shapes import shape

DECLARATION = "declare i32 @printf(ptr, ...)\n"
ARGUMENTS = [
    "i1", "i8 signext", "i8 zeroext", "i16 signext", "i24 zeroext", "i32", "i48 signext", "i64",
    "half", "bfloat", "float", "double",
]  # fmt: skip


def promoted(argument, bits):
    """The letter and the value that Python's struct, which aligns as C does, packs."""
    lane = shape(argument.split()[0]).lane
    if not argument.startswith("i"):
        return "d", lane.decode(bits)
    letter = "i" if lane.bits <= 32 else "q"
    if "signext" in argument or lane.bits in (32, 64):
        return letter, lane.signed(bits)
    return letter, bits


def printing(seed):
    """A call with three operands in a seeded order, and what its buffer must hold in each row."""
    seeded = random.Random(seed)
    kinds = seeded.sample(ARGUMENTS, 3)
    order = seeded.choices(range(3), k=seeded.choice([1, 2, 5, 32]))
    types = [kind.split()[0] for kind in kinds]

    def no_nan(*lanes):
        pairs = zip(kinds, lanes, strict=True)
        return all(value == value for _, value in (promoted(*pair) for pair in pairs)) and lanes

    def fields(row):
        return zip(*(promoted(kinds[i], row[i][0]) for i in order), strict=True)

    case = Case(f"printf {seed}", types, [], "", admit=no_nan)
    layout = "".join(next(fields(case.rows[0])))
    text = f"{struct.calcsize(layout):03}"
    arguments = ", ".join(f"{kinds[i]} %{'abc'[i]}" for i in order)
    case.body = f"call i32 (ptr, ...) @printf(ptr @own.format, {arguments})"
    case.globals = f'@own.format = private constant [4 x i8] c"{text}\\00"'
    return case, layout, [list(fields(row))[1] for row in case.rows]


def record(daemon, cases, folder, backend="nvvm", arch="sm_80"):
    ir = daemon.compile(DECLARATION + module(cases), emit="ir", backend=backend, arch=arch)
    ir = ir.ok().output.decode().replace("@vprintf", "@record_vprintf")
    return run_on_cpu(ir, [case.input for case in cases], folder)


@pytest.mark.parametrize(("backend", "arch"), [("nvvm", "sm_80"), ("llvm", "sm_100")])
def test_buffers_hold_promoted_and_aligned_arguments(warm_daemon, folder, backend, arch):
    cases, layouts, expected = zip(*map(printing, range(24)), strict=True)
    outputs = record(warm_daemon, cases, folder, backend, arch)
    for output, layout, rows in zip(outputs, layouts, expected, strict=True):
        assert [struct.unpack_from(layout, output, at) for at in range(0, len(output), ROW)] == rows


def test_the_result_is_kept_and_no_arguments_are_null(warm_daemon, folder):
    body = """%r1 = call i32 (ptr, ...) @printf(ptr @own.format, i32 %a)
        %r0 = call i32 (ptr, ...) @printf(ptr @own.format)
        %r2 = call i32 @putchar(i32 321)"""
    variables = '@own.format = constant [2 x i8] c"4\\00"\ndeclare i32 @putchar(i32)'
    (output,) = record(
        warm_daemon, [Case("results", ["i32"], ["i32"] * 3, body, variables)], folder
    )
    assert struct.unpack_from("i60xi60xi", output) == (-1, 4, 65)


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
