"""
The kernels of the corpus in $CORPUS give the same results by every route. Nothing tells what their
arguments mean, so each runs as one block, with 64 for every integer. Its buffers get the first
filling on which, by the first route, it ends without a fault and has an effect.
"""

import hashlib
import math
import operator
import os
import random
import re
from itertools import chain

import pytest

from driver import GpuError
from harness import corpus_programs
from harness.executor import Launch, Pointer
from harness.launches import BUFFER_SIZE, MARGIN, fillings, plan
from harness.values import pack, unpack
from inputs import llc_ptx

PROGRAMS = corpus_programs(os.environ["CORPUS"]) if os.environ.get("CORPUS") else []
KERNELS_PER_TEST = 4
SECONDS = 8
REPEATS = 12


def close(letter, tolerance, a, b):
    """Denormal numbers are more likely integers, and must be equal."""
    smallest = {"e": 6e-8, "f": 1e-30, "d": 1e-200}[letter]
    return all(
        x == y
        or (math.isnan(x) and math.isnan(y))
        or (min(abs(x), abs(y)) >= smallest and math.isclose(x, y, rel_tol=tolerance))
        for x, y in zip(unpack(letter, a), unpack(letter, b), strict=True)
    )


def differences(first, second):
    """The words, as (buffer, offset), that rounding in no float format explains."""
    found = set()
    for index, (a, b) in enumerate(zip(first.buffers, second.buffers, strict=True)):
        for at in range(0, len(a) if a != b else 0, 4):
            word, pair = slice(at, at + 4), slice(at & ~7, (at & ~7) + 8)
            halves = min(*unpack("H", a[word])) > 0x400
            if not (
                a[word] == b[word]
                or close("f", 1e-3, a[word], b[word])
                or (at % 8 == 0 and close("d", 1e-7, a[pair], b[pair]))
                or (halves and close("e", 1e-2, a[word], b[word]))
            ):
                found.add((index, at))
    if sorted(first.printed.splitlines()) != sorted(second.printed.splitlines()):
        found.add((-1, 0))
    return found


def describe(words, first, second):
    index, at = max(words)
    if index < 0:
        return f"printed {second.printed[:200]!r}, not {first.printed[:200]!r}"
    right, got = (outcome.buffers[index][at : at + 4] for outcome in (first, second))
    values = [f"{unpack('I', word)[0]:#x} ({unpack('f', word)[0]:g})" for word in (got, right)]
    return f"{len(words)} words differ; buffer {index}{at - MARGIN:+} has {', not '.join(values)}"


class Inconclusive(Exception):
    pass


def compare(gpu, cubins, launch, buffers):
    """The disagreements with the first route. Raises Inconclusive if this filling shows nothing."""

    def outcome(cubin):
        return gpu.run(cubin, [launch], buffers, seconds=SECONDS)

    reference, *others = cubins
    try:
        first = outcome(cubins[reference])
    except GpuError as error:
        raise Inconclusive(error) from None
    problems = []
    for route in others:
        try:
            words = differences(first, second := outcome(cubins[route]))
            # Clocks, heap addresses and races differ between two runs of one cubin as well. But
            # a word that the first route always gets is one that the other must get at some time.
            for _ in range(REPEATS):
                if words:
                    words -= differences(first, outcome(cubins[reference]))
                    words &= differences(first, outcome(cubins[route]))
            if words:
                problems.append(f"{route} against {reference}: {describe(words, first, second)}")
        except GpuError as error:
            problems.append(f"{route} but not {reference}: {error}")
    if not (problems or first.printed or first.buffers != buffers):
        raise Inconclusive("it wrote nothing")
    return problems


def request_for(program, arch):
    number = int(re.search(r"\d+", program.arch)[0])
    if number > int(arch[3:]) or (program.arch.endswith("a") and program.arch[:-1] != arch):
        pytest.skip(f"made for {program.arch}")
    own = program.arch if program.arch.endswith("a") else arch
    return {"arch": own, "nvvm_options": program.options}


SHARDS = [(p, first) for p in PROGRAMS for first in range(0, p.kernels, KERNELS_PER_TEST)]


@pytest.mark.parametrize(("program", "first"), SHARDS, ids=str)
def test_routes_agree(gpu, compiler, build, arch, record_property, program, first):
    meta = request_for(program, arch)
    routes = {"llvm": {"backend": "llvm"}, "auto": {}, "split": {"split": True}}
    cubins = {name: build(*program.files, **meta, **route) for name, route in routes.items()}
    # llc's PTX owes nothing to nvvmd's rewrites, but it was made without the program's options.
    if "-ftz=1" not in program.options and (llc := llc_ptx(program)):
        reply = compiler.compile(llc, emit="cubin", arch=meta["arch"])
        cubins |= {"llc": build(llc, arch=meta["arch"])} if reply.status == "ok" else {}
    ptx = build(*program.files, emit="ptx", backend="llvm", **meta).decode()
    header = compiler.compile(*program.files, emit="object", header=True, **meta).ok().header

    problems, kernels = [], sorted(re.findall(r"\.entry (\w+)\(", ptx))
    assert len(kernels) == program.kernels
    for kernel in kernels[first : first + KERNELS_PER_TEST]:
        launch, count = plan(kernel, header.decode(), ptx)
        for name, data in fillings().items():
            buffers = [data[i * 52 :][:BUFFER_SIZE] for i in range(count)]
            try:
                found = compare(gpu, cubins, launch, buffers)
            except Inconclusive as reason:
                verdict = "not compared", f"{program}: {kernel[:60]}: {reason}"
                continue
            problems += [f"{kernel[:100]} on {name}: {problem}" for problem in found]
            verdict = "compared with llc" if "llc" in cubins else "compared", kernel
            break
        record_property(*verdict)
    assert not problems, "\n".join(problems)


@pytest.fixture(params=["nvvm", "llvm", "llc"])
def run_program(request, gpu, build, arch):
    """Runs the one kernel of a program, and returns the buffers."""

    def run(name, arguments, buffers, threads):
        program = next((p for p in PROGRAMS if p.name.startswith(name)), None)
        if not program:
            pytest.skip(f"the corpus has no {name}")
        inputs, meta = program.files, {"backend": request.param, **request_for(program, arch)}
        kernel = re.search(r"\.entry (\w+)", llc_ptx(program).read_text())[1]
        if request.param == "llc":
            inputs, meta = [llc_ptx(program)], {"arch": meta["arch"]}
        launch = Launch(kernel, arguments, block=(threads, 1, 1), shared=32 << 10)
        return gpu.run(build(*inputs, **meta), [launch], buffers).buffers

    return run


def test_zig_hashes(run_program):
    data = random.Random(6).randbytes(64 * 8)
    _, digests = run_program("zig/sha256", [Pointer(0), Pointer(1)], [data, bytes(32 * 8)], 8)
    assert digests == b"".join(hashlib.sha256(data[i:][:64]).digest() for i in range(0, 512, 64))


def test_rust_exponentiates(run_program):
    bases, exponent, modulus = (
        unpack("Q", random.Random(7).randbytes(256)),
        2**61 + 12345,
        2**64 - 59,
    )
    arguments = [Pointer(0), pack("Q", exponent), pack("Q", modulus)]
    (results,) = run_program("rustc/powmod", arguments, [pack("Q", *bases)], 32)
    powers = [pow(base, exponent, modulus) for base in bases]
    assert unpack("Q", results) == [(power << 7 | power >> 57) % 2**64 for power in powers]


def test_numba_adds(run_program):
    def array(buffer):
        return [
            bytes(8),
            bytes(8),
            pack("q", 100),
            pack("q", 4),
            Pointer(buffer),
            pack("q", 100),
            pack("q", 4),
        ]

    buffers = [pack("f", *range(100)), pack("f", *range(100, 200))]
    _, y = run_program(
        "numba/axpby", [pack("f", 2), *array(0), pack("f", 3), *array(1)], buffers, 32
    )
    assert unpack("f", y) == [2 * i + 3 * (100 + i) for i in range(100)]


def test_triton_normalises(run_program):
    scores = [i % 17 / 4 for i in range(1024)]
    arguments = [Pointer(0), Pointer(1), pack("i", 1024), pack("f", 0.5), bytes(8), bytes(8)]
    _, output = run_program("triton/softmax", arguments, [pack("e", *scores), bytes(4096)], 128)
    weights = [math.exp(score / 2) for score in scores]
    assert unpack("f", output) == pytest.approx([w / sum(weights) for w in weights], rel=1e-4)


def small_matrix(seed, rows, columns):
    """Whole numbers, so that every product is exact however a GPU sums it."""
    seeded = random.Random(seed)
    return [seeded.choices(range(-4, 5), k=columns) for _ in range(rows)]


def halves(matrix):
    return pack("e", *chain(*matrix))


def products(rows, columns):
    return [sum(map(operator.mul, row, column)) for row in rows for column in columns]


@pytest.mark.parametrize("name", ["triton/matmul.sm_80", "triton/matmul.sm_90a"])
def test_triton_multiplies_on_tensor_cores(run_program, name):
    a, b = small_matrix(8, 64, 96), small_matrix(9, 96, 64)
    arguments = [*map(Pointer, range(3)), pack("i", 64), pack("i", 96), bytes(8), bytes(8)]
    *_, c = run_program(name, arguments, [halves(a), halves(b), bytes(2 * 64 * 64)], 128)
    assert unpack("e", c) == products(a, list(zip(*b, strict=True)))


def test_wmma_multiplies(run_program):
    x, w = small_matrix(10, 64, 48), small_matrix(11, 32, 48)
    arguments = [*map(Pointer, range(3)), pack("i", 32), pack("i", 48)]
    *_, y = run_program("clang22/wmma", arguments, [halves(x), halves(w), bytes(4 * 64 * 32)], 128)
    assert unpack("f", y) == [max(value, 0) for value in products(x, w)]
