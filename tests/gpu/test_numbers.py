"""IR from several front ends computes the right numbers through both back ends."""

import ctypes
import math
import operator
import random
import re
from functools import reduce
from itertools import product

import pytest

from harness.executor import Launch, Pointer
from harness.values import pack, unpack
from inputs import KERNELS, available, features_by_nvcc, module, oracle

OPERATIONS = re.findall(r"^OP\((\w+),", (KERNELS / "arithmetic.cu").read_text(), re.MULTILINE)
EDGES = [0, 1, 0x7F, 0x80, 0x7FFF, 0x8000, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1]


def agree(name, got, expected):
    if not name.startswith("near_"):
        return got == expected
    tolerance = 1e-5 if name in ("near_sin", "near_exp", "near_log", "near_pow") else 1e-12
    return math.isclose(*unpack("d", pack("Q", got, expected)), rel_tol=tolerance)


@pytest.mark.parametrize("split", [False, True], ids=["whole", "split"])
@pytest.mark.parametrize("front_end", available("arithmetic"))
def test_arithmetic_equals_the_cpus(gpu, build, front_end, backend, split):
    seeded = random.Random(1)
    pairs = [(a, b) for a in EDGES for b in EDGES]
    pairs += [(seeded.getrandbits(64), seeded.getrandbits(64)) for _ in range(1024 - len(pairs))]
    a, b = (pack("Q", *column) for column in zip(*pairs, strict=True))
    cubin = build(module(front_end), backend=backend, split=split, nvvm_options=["-fma=0"])
    count, shape = pack("i", len(pairs)), {"grid": (8, 1, 1), "block": (128, 1, 1)}
    launches = [
        Launch(name, [Pointer(0), Pointer(1), Pointer(2 + i), count], **shape)
        for i, name in enumerate(OPERATIONS)
    ]
    outputs = gpu.run(cubin, launches, [a, b] + [bytes(len(a))] * len(launches)).buffers[2:]

    cpu, wrong = ctypes.CDLL(oracle()), []
    for name, output in zip(OPERATIONS, outputs, strict=True):
        cpu[name](a, b, expected := ctypes.create_string_buffer(len(a)), len(pairs))
        rows = zip(pairs, unpack("Q", output), unpack("Q", expected.raw), strict=True)
        if bad := [row for row in rows if not agree(name, *row[1:])]:
            (x, y), got, right = bad[0]
            wrong.append(f"{name}({x:#x}, {y:#x}) = {got:#x}, not {right:#x} ({len(bad)} wrong)")
    assert not wrong, "\n".join(wrong)


VARIANTS = ["features", "features-lines", "features-debug", "features-split"]


@pytest.fixture(params=["nvcc", *product(VARIANTS, ["nvvm", "llvm"])], ids=str)
def features(request, build):
    """nvcc's code owes nothing to nvvmd, so it checks the tests and what runs them."""
    if request.param == "nvcc":
        return build(features_by_nvcc())
    variant, backend = request.param
    name, split = variant.removesuffix("-split"), variant.endswith("-split")
    options = ["-g", "-opt=0"] if name == "features-debug" else []
    return build(module(name), backend=backend, split=split, nvvm_options=options)


def test_warps_and_shared_memory(gpu, features):
    numbers = random.Random(2).choices(range(-1000, 5000), k=10000)
    arguments = [Pointer(0), pack("i", len(numbers)), Pointer(1)]
    launch = Launch("sum", arguments, (7, 1, 1), (256, 1, 1), shared=32)
    total = gpu.run(features, [launch], [pack("i", *numbers), bytes(8)]).buffers[1]
    assert unpack("q", total) == [sum(numbers)]


def test_cub_sorts(gpu, features):
    keys = random.Random(3).sample(range(-(2**31), 2**31), 512)
    launch = Launch("sort", [Pointer(0)], block=(128, 1, 1))
    assert unpack("i", gpu.run(features, [launch], [pack("i", *keys)]).buffers[0]) == sorted(keys)


def test_structs_and_variables(gpu, features):
    struct = [pack("b7xd", -3, 0.5), Pointer(0), pack("3h2x", 100, 200, 300)]
    launch = Launch("filter", [pack("?", True), struct, pack("h", -1000)], block=(4, 1, 1))
    variables = {"weights": pack("f", 10, 20), "launches": None}
    outcome = gpu.run(features, [launch] * 2, [bytes(16)], variables)
    assert unpack("f", outcome.buffers[0]) == [898, 793, 701.5, 901]
    assert unpack("I", outcome.variables["launches"]) == [42]


def test_virtual_calls_and_the_heap(gpu, features):
    outcome = gpu.run(features, [Launch("areas", [Pointer(0)], block=(6, 1, 1))], [bytes(24)])
    assert unpack("i", outcome.buffers[0]) == [0, 1, 4, 6, 16, 15]


def test_half_precision(gpu, features):
    launch = Launch("halves", [Pointer(0)], block=(2, 1, 1))
    outcome = gpu.run(features, [launch], [pack("e", 0.25, 3, -7, 100)])
    assert unpack("e", outcome.buffers[0]) == [1.5, 5, -13, 199]


def test_a_libcudacxx_lock_holds(gpu, features):
    launch = Launch("locked_count", [Pointer(0), Pointer(1)], grid=(100, 1, 1))
    assert unpack("i", gpu.run(features, [launch], [bytes(4)] * 2).buffers[1]) == [1000]


def test_cuda_printf(gpu, features):
    outcome = gpu.run(features, [Launch("greet", [pack("f", 1.5)], block=(2, 1, 1))])
    assert sorted(outcome.printed.splitlines()) == ["thread 0 has 1.50", "thread 1 has 1.50"]


def test_variadic_printf(gpu, build, backend):
    arguments = [pack("b", -5), pack("h", -300), pack("q", -(2**40)), pack("f", 2.5), Pointer(0)]
    cubin = build(module("printf"), backend=backend)
    outcome = gpu.run(cubin, [Launch("report", arguments)], [bytes(4)])
    first = "-5 x -1099511627776 -300 2.500 text 1e+100 4000000000"
    assert outcome.printed == f"{first}\nplain\n!positive\n"
    assert unpack("i", outcome.buffers[0]) == [8], "vprintf counts its arguments"


def test_opencl(gpu, build, backend):
    cubin = build(module("transpose"), backend=backend)
    launch = Launch("transpose", [Pointer(0)], block=(8, 8, 1))
    matrix = gpu.run(cubin, [launch], [pack("f", *range(256))]).buffers[0]
    expected = [2 * (x * 32 + y * 4 + i) for y in range(8) for x in range(8) for i in (3, 2, 1, 0)]
    assert unpack("f", matrix) == expected


THREADS, CELLS = 1024, 8
FOLDS = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "max": max,
    "min": min,
    "umax": max,
    "umin": min,
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmax": max,
    "fmin": min,
}
LETTERS = {"i8": "B", "i16": "H", "i32": "I", "i64": "Q", "half": "e", "float": "f", "double": "d"}
ORDERINGS = ["monotonic", "acquire", "release", "acq_rel", 'syncscope("device") seq_cst']


def atomic_kernel(name, operation, kind, ordering):
    """Thread i applies its value to cell i % CELLS, so narrow cells contend for words."""
    return f"""
        define ptx_kernel void @{name}(ptr %cells, ptr %values) {{
          %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
          %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          %first = mul i32 %block, 64
          %i = add i32 %first, %thread
          %from = getelementptr {kind}, ptr %values, i32 %i
          %value = load {kind}, ptr %from
          %index = urem i32 %i, {CELLS}
          %cell = getelementptr {kind}, ptr %cells, i32 %index
          %old = atomicrmw {operation} ptr %cell, {kind} %value {ordering}
          ret void
        }}"""


@pytest.mark.parametrize("kind", LETTERS)
def test_atomics_lose_no_update(gpu, build, backend, kind):
    seeded, is_integer = random.Random(4), kind.startswith("i")
    text, launches, buffers, expected = "", [], [], {}
    for i, operation in enumerate(name for name in FOLDS if name.startswith("f") != is_integer):
        if is_integer:
            values = unpack(
                letter := LETTERS[kind].lower() if operation in ("max", "min") else LETTERS[kind],
                seeded.randbytes((THREADS + CELLS) * int(kind[1:]) // 8),
            )
        else:
            letter, values = LETTERS[kind], seeded.choices(range(-15, 16), k=THREADS + CELLS)
        results = [reduce(FOLDS[operation], values[cell::CELLS]) for cell in range(CELLS)]
        if is_integer and letter.isupper():
            results = [result % 2 ** int(kind[1:]) for result in results]
        expected[operation] = (letter, results)
        text += atomic_kernel(f"apply_{operation}", operation, kind, ORDERINGS[i % len(ORDERINGS)])
        pointers = [Pointer(2 * i), Pointer(2 * i + 1)]
        launches.append(Launch(f"apply_{operation}", pointers, (THREADS // 64, 1, 1), (64, 1, 1)))
        buffers += [pack(letter, *values[:CELLS]), pack(letter, *values[CELLS:])]

    cells = gpu.run(build(text, backend=backend), launches, buffers).buffers[::2]
    found = zip(expected.items(), cells, strict=True)
    assert {name: (letter, unpack(letter, data)) for (name, (letter, _)), data in found} == expected


LOCKS = {
    "exchange": (
        "%old = atomicrmw xchg ptr %lock, i32 1 acquire",
        "%unused = atomicrmw xchg ptr %lock, i32 0 release",
    ),
    "compare": (
        "%pair = cmpxchg ptr %lock, i32 0, i32 1 acquire monotonic\n"
        "%old = extractvalue { i32, i1 } %pair, 0",
        "store atomic i32 0, ptr %lock release, align 4",
    ),
    "fences": (
        '%old = atomicrmw or ptr %lock, i32 1 monotonic\nfence syncscope("device") acquire',
        'fence syncscope("device") release\nstore atomic i32 0, ptr %lock monotonic, align 4',
    ),
    "sequential": (
        "%old = atomicrmw xchg ptr %lock, i32 1 seq_cst",
        "%unused = atomicrmw and ptr %lock, i32 0 seq_cst",
    ),
}


@pytest.mark.parametrize("lock", LOCKS)
def test_orderings_make_a_lock(gpu, build, backend, lock):
    """Without its ordering, a block would count on from a stale line of its own cache."""
    acquire, release = LOCKS[lock]
    text = f"""
        define ptx_kernel void @count(ptr %lock, ptr %count) {{
        entry:
          br label %spin
        spin:
          %round = phi i32 [0, %entry], [%round, %spin], [%next, %held]
          {acquire}
          %free = icmp eq i32 %old, 0
          br i1 %free, label %held, label %spin
        held:
          %before = load i32, ptr %count
          %after = add i32 %before, 1
          store i32 %after, ptr %count
          {release}
          %next = add i32 %round, 1
          %more = icmp ult i32 %next, 20
          br i1 %more, label %spin, label %done
        done:
          ret void
        }}"""
    launch = Launch("count", [Pointer(0), Pointer(1)], grid=(100, 1, 1))
    outcome = gpu.run(build(text, backend=backend), [launch], [bytes(4)] * 2)
    assert unpack("i", outcome.buffers[1]) == [2000]
