"""Grids, warps, matrices and linking on the executor, in CUDA C++ as nvcc compiles it."""

import itertools
import operator
import random
import struct
from pathlib import Path

import pytest
from forms import HEADER

from harness.executor import Fault, Launch, Pointer, Program, Refusal, execute
from harness.tools import nvcc_ptx


@pytest.fixture(scope="module")
def program():
    with Program(nvcc_ptx(Path(__file__).with_name("programs.cu"), "-arch=sm_90")) as loaded:
        yield loaded


def integers(program, kernel, count, *inputs, **shape):
    launch = Launch(kernel, list(map(Pointer, range(1 + len(inputs)))), **shape)
    return list(
        struct.unpack(f"<{count}i", program.run([launch], [bytes(4 * count), *inputs]).buffers[0])
    )


def test_a_grid_has_three_dimensions(program):
    places = itertools.product(*map(range, (2, 3, 4, 3, 2, 5)))
    expected = [int("".join(map(str, place))) for place in places]
    assert integers(program, "places", 720, grid=(4, 3, 2), block=(5, 2, 3)) == expected


def test_barriers_count_the_threads_that_have_not_exited(program):
    found = integers(program, "barriers", 4 * 70, block=(100, 1, 1))
    assert found == [value for t in range(70) for value in (69 - t, 24, 0, 1)]


def test_lanes_exchange_values(program):
    def expected(lane):
        return [
            (lane - 3 if lane % 8 >= 3 else lane) ** 2,
            (lane + 5 if lane % 16 < 11 else lane) ** 2,
            (lane ^ 9) ** 2,
            (lane // 4 * 4 + 2) ** 2,
            sum(1 << i for i in range(0, 32, 3)),
            sum(1 << i for i in range(lane % 5, 31, 5)),
            sum(range(lane % 2, 32, 2)),
            0x0F0F0F0F if lane & 4 == 0 else 0,
            1 + 4,
        ]

    assert integers(program, "lanes", 9 * 32, block=(32, 1, 1)) == [
        v for i in range(32) for v in expected(i)
    ]


def test_blocks_of_a_cooperative_grid_wait_for_each_other(program):
    assert integers(program, "meet", 1, grid=(20, 1, 1), cooperative=True) == [20]
    with pytest.raises(Fault, match="steps"):
        program.run([Launch("meet", [Pointer(0)], grid=(20, 1, 1))], [bytes(4)], steps=10**5)


@pytest.mark.parametrize(
    ("kernel", "letter"), [("wmma_f16", "e"), ("wmma_s8", "b"), ("mma_f16", "e")]
)
def test_matrices_multiply(program, kernel, letter):
    seeded = random.Random(1)
    rows, columns = ([seeded.choices(range(-9, 10), k=16) for _ in range(16)] for _ in "ab")
    a, b = (struct.pack(f"<256{letter}", *itertools.chain(*matrix)) for matrix in (rows, columns))
    expected = [sum(map(operator.mul, row, column)) for row in rows for column in columns]
    assert integers(program, kernel, 256, a, b, block=(32, 1, 1)) == expected


def test_printf_and_assert(program):
    with pytest.raises(Fault, match="assertion `value > 7` failed") as caught:
        program.run([Launch("complain", [struct.pack("<i", 7)])])
    assert caught.value.printed == "[   7|7   |0x7|-0.438|te|7000000000|%|A]\n"


CALLER = f"""{HEADER}
    .extern .global .align 4 .u32 table[];
    .weak .func (.reg .b32 r) choice() {{ mov.b32 r, 1; }}
    .func (.reg .b32 r) own() {{ mov.b32 r, 10; }}
    .global .align 8 .u64 pointers[2] = {{generic(table) + 4, own}};
    .global .align 8 .u8 bytes[8] = {{{", ".join(f"{0xFF << 8 * i:#x}(table)" for i in range(8))}}};
    .visible .global .align 16 .u32 out[4];
    .visible .entry kernel() {{
        .reg .b32 r<4>; .reg .b64 x;
        call (r0), choice;
        ld.global.u64 x, [pointers + 8];
        type: .callprototype (.reg .b32 _) _ ();
        call (r1), x, type;
        ld.global.u64 x, [pointers]; ld.u32 r2, [x];
        ld.global.u64 x, [bytes]; ld.global.u32 r3, [x];
        st.global.v4.u32 [out], {{r0, r1, r2, r3}};
    }}"""
CALLEE = f"""{HEADER}
    .visible .global .align 4 .u32 table[3] = {{5, 6}};
    .func (.reg .b32 r) own() {{ mov.b32 r, 20; }}
    .visible .func (.reg .b32 r) choice() {{ call (r), own; }}"""


def test_modules_link():
    for modules in ([CALLER, CALLEE], [CALLEE, CALLER]):
        outcome = execute(modules, [Launch("kernel", [])], variables={"out": None})
        assert struct.unpack("<4I", outcome.variables["out"]) == (20, 10, 6, 5)
    with pytest.raises(Refusal, match="table is defined twice"):
        Program([CALLER, CALLEE, CALLEE])
