"""What wrong PTX does on the executor: it faults, is refused, or computes a wrong result."""

import struct

import pytest
from forms import HEADER

from harness.executor import Fault, Launch, Pointer, Program, Refusal, execute

VARIABLES = """
    .global .align 4 .b8 in_global[8];
    .global .align 1 .b8 unaligned[8];
    .global .align 4 .b8 odd_global[3];
    .const .align 4 .b8 odd_const[3];
    .shared .align 4 .b8 odd_shared[3];
    .const .align 4 .b8 in_const[8];
    .shared .align 4 .b8 in_shared[8];
    .shared .align 4 .b8 more_shared[8];
    .extern .shared .align 16 .b8 dynamic[];
    .extern .func (.param .b64 r) malloc(.param .b64 size);
    .extern .func free(.param .b64 address);
    .func (.param .b32 r) same(.param .b32 a) {
        .reg .b32 v; ld.param.b32 v, [a]; st.param.b32 [r], v;
    }
    .func (.reg .b64 r) dangling() { .local .b32 own; cvta.local.u64 r, own; }
    .func endless() { call endless; }
"""
ALLOCATE = "call (x), malloc, (8);"
LAUNCH = Launch("kernel", [Pointer(0)])


def module(body, declarations=VARIABLES):
    """`out` points to the buffer, and t is the thread's number."""
    return f"""{HEADER}{declarations}
        .visible .entry kernel(.param .u64 parameter) {{
            .reg .b64 out, x, y; .reg .b32 t, a, b, c; .reg .b16 h; .reg .pred p;
            .local .align 4 .b8 in_local[8];
            ld.param.u64 out, [parameter];
            mov.u32 t, %tid.x;
            {body}
        }}"""


def words(body, threads=1, count=1, **options):
    launch = Launch("kernel", [Pointer(0)], block=(threads, 1, 1))
    (data,) = execute(module(body), [launch], [bytes(4 * count)], **options).buffers
    return list(struct.unpack(f"<{count}I", data))


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("address", "st.global.u32 [out+4], 0;"),
        ("address", "ld.u8 h, [out+-1];"),
        ("address", "ld.global.u32 a, [in_global+8];"),
        ("address", "ld.shared.u32 a, [in_shared+8];"),
        ("address", "ld.shared.u32 a, [dynamic];"),
        ("address", "st.global.u32 [odd_global], 0;"),
        ("address", "st.shared.u32 [odd_shared], 0;"),
        ("address", "ld.local.u32 a, [in_local+8];"),
        ("address", "ld.param.u8 h, [parameter+8];"),
        ("address", "mov.u64 x, 0; ld.u32 a, [x];"),
        ("address", "mov.u64 x, in_shared; ld.u32 a, [x];"),
        ("address", "mov.u64 x, in_shared; ld.local.u32 a, [x];"),
        ("address", "cvta.shared.u64 x, in_shared; ld.shared.u32 a, [x];"),
        ("address", "cvta.shared.u64 x, in_shared; cvta.to.global.u64 x, x; st.global.u32 [x], 1;"),
        ("address", "mov.u64 x, in_const; cvta.local.u64 x, x; ld.u32 a, [x];"),
        ("address", "cvta.const.u64 x, in_const; st.u32 [x], 1;"),
        ("address", "cvta.local.u64 x, in_local; atom.add.u32 a, [x], 1;"),
        ("address", "call (x), dangling; ld.u32 a, [x];"),
        ("address", f"{ALLOCATE} call free, (x); ld.u32 a, [x];"),
        ("address", f"{ALLOCATE} call free, (x); call free, (x);"),
        ("address", "stacksave.u64 y; alloca.u64 x, 8; stackrestore.u64 y; st.local.u8 [x], 0;"),
        ("alignment", "ld.global.u16 h, [out+1];"),
        ("alignment", "ld.global.u32 a, [unaligned];"),
        ("alignment", "ld.shared.v2.u32 {a, b}, [in_shared];"),
        ("alignment", "ld.local.u64 x, [in_local];"),
        ("call", "call (a), same, (x);"),
        ("call", "call (x), same, (a);"),
        ("call", "call (a), same, (a, b);"),
        ("call", "none: .callprototype _ (); call out, none;"),
        ("instruction", "bar.warp.sync 2;"),
        ("stack", "call endless;"),
        ("trap", "trap;"),
        ("steps", "again: bra again;"),
    ],
)
def test_a_mistake_is_a_fault(kind, body):
    with pytest.raises(Fault) as caught:
        words(body, steps=10**7)
    assert caught.value.kind == kind, caught.value


@pytest.mark.parametrize(
    "body",
    [
        "setp.eq.u32 p, t, 0; @p bar.sync 0; @!p bar.sync 1;",
        "setp.eq.u32 p, t, 0; @p bar.warp.sync 3; @!p bar.sync 0;",
    ],
)
def test_threads_that_miss_each_other_deadlock(body):
    with pytest.raises(Fault, match="deadlock"):
        words(body, threads=2)


def test_a_fault_says_where_and_the_program_goes_on():
    text = module("ld.global.u32 a, [out+4];")
    line = text[: text.index("[out+4]")].count("\n") + 1
    with Program(text) as program:
        with pytest.raises(Fault, match=rf"kernel, line {line}, ld.global.u32, thread \(0,0,0\)"):
            program.run([LAUNCH], [bytes(4)])
        assert program.run([LAUNCH], [bytes(8)]).instructions == 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("frobnicate.u32 a, b;", "unknown instruction frobnicate.u32"),
        ("add.frob.u32 a, b, c;", "unknown instruction add.frob.u32"),
        ("add.u8 a, b, c;", "unknown instruction"),
        ("ld.global.v2.u32 a, [out];", "unknown form"),
        ("add.u32 a, b;", "expected ','"),
        ("mov.u32 a, %frob;", "%frob is not declared"),
        ("{ inner: } bra inner;", "no label inner"),
        ("call missing;", "missing is not defined"),
    ],
)
def test_what_is_not_understood_is_refused(body, message):
    with pytest.raises(Refusal, match=message):
        Program(module(body, ".extern .func missing();"))


def test_every_cut_of_a_module_is_read_or_refused():
    text, refused = module(f"{ALLOCATE} @p mov.b64 {{a, b}}, x; /* c */ l: bra l;"), 0
    for end in range(len(text)):
        try:
            execute(text[:end], [])
        except Refusal:
            refused += 1
    assert refused > len(text) / 2


@pytest.mark.parametrize(
    "source",
    [
        "",
        "ld.shared.u32 a, [in_shared];",
        "ld.local.u32 a, [in_local];",
        "alloca.u64 x, 4; ld.local.u32 a, [x];",
        f"{ALLOCATE} ld.u32 a, [x];",
        "{ .param .b32 unset; call (a), same, (unset); }",
        "ld.global.u32 a, [odd_global];",
        "ld.const.u32 a, [odd_const];",
        "div.u32 a, 1, 0;",
        "shfl.sync.idx.b32 a, 0, 5, 31, 1;",
        "cp.async.ca.shared.global [in_shared], [out], 4; ld.shared.u32 a, [in_shared];",
    ],
)
def test_what_is_undefined_is_noise_by_the_seed(source):
    first, again, other = (words(f"{source} st.u32 [out], a;", seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_an_asynchronous_copy_arrives_with_its_group():
    body = """st.u32 [out], 0x04030201;
        cp.async.ca.shared.global [in_shared], [out], 4, 3; cp.async.commit_group;
        cp.async.ca.shared.global [more_shared], [out], 4; cp.async.commit_group;
        cp.async.wait_group 1; ld.shared.u32 a, [in_shared]; ld.shared.u32 b, [more_shared];
        cp.async.wait_all; ld.shared.u32 c, [more_shared]; st.v4.u32 [out], {a, b, c, 0};"""
    first, early, second, _ = words(body, count=4)
    assert (first, second) == (0x030201, 0x04030201)
    assert early != second


@pytest.mark.parametrize(
    ("multiply", "then", "fused"),
    [
        ("mul", "add.f32 a, b, 0fBF800000", 0x3A000400),
        ("mul", "sub.f32 a, 0f3F800000, b", 0xBA000400),
        ("mul.rn", "add.f32 a, b, 0fBF800000", 0x3A000000),
        ("mul", "add.rn.f32 a, b, 0fBF800000", 0x3A000000),
    ],
)
def test_only_what_has_no_rounding_mode_is_fused(multiply, then, fused):
    """(1 + 2^-12)^2 - 1 is 2^-11 + 2^-24, of which a rounded product loses the last."""
    body = f"mov.b32 a, 0f3F800800; {multiply}.f32 b, a, a; mov.b32 a, 0; {then}; st.u32 [out], a;"
    assert words(body) == [fused]
    assert words(body, fuse=False) == [fused & ~0x400]


@pytest.mark.parametrize("negate", ["neg.s16 h, h", "abs.s16 h, h", "sub.s16 h, 0, h"])
def test_a_16_bit_negation_does_not_wrap_as_in_ptxas(negate):
    body = f"""mov.b16 h, -32768; {negate}; cvt.s32.s16 a, h; cvt.rn.f32.s16 b, h;
        setp.gt.s16 p, h, 0; selp.b32 c, 1, 0, p; st.v4.u32 [out], {{a, b, c, 0}};"""
    assert words(body, count=4) == [32768, 0xC7000000, 1, 0]


def test_threads_race_unless_they_are_atomic():
    body = """mov.u32 c, 0;
        again: ld.u32 a, [out]; add.u32 a, a, 1; st.u32 [out], a; red.add.u32 [out+4], 1;
        add.u32 c, c, 1; setp.lt.u32 p, c, 20; @p bra again;"""
    plain, atomic = words(body, threads=64, count=2)
    assert plain < atomic == 64 * 20
