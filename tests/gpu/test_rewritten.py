"""What the rewrites emit computes on a GPU what the original computes on the CPU."""

import io
import zlib

import pytest

from harness.executor import Launch, Pointer
from harness.faults import assert_it_computes, fault, faults_with, is_excused
from harness.values import pack, unpack
from inputs import GROUPS, INPUTS
from meaning.routes import launch

THREADS = 2048
SHAPE = {"grid": (8, 1, 1), "block": (256, 1, 1)}
ON_THE_EXECUTOR = pytest.mark.thorough("the end-to-end tests run these on the executor")


@ON_THE_EXECUTOR
@pytest.mark.parametrize("name", faults_with("expect"))
def test_a_fault_of_the_back_ends_is_avoided(gpu, compiler, build, arch, backend, name):
    text = fault(name)
    if not is_excused(text, compiler.compile(text, arch=arch, backend=backend)):
        ptx = build.output(text, backend=backend, emit="ptx").decode()
        cubin = build(text, backend=backend)
        assert_it_computes(text, ptx, execute=lambda _, *work: gpu.run(cubin, *work))


def outputs_of(gpu, cubin, cases):
    for first in range(0, len(cases), 50):  # the driver's arena holds only so many buffers
        some = cases[first : first + 50]
        launches = [launch(first + i, case, 2 * i) for i, case in enumerate(some)]
        buffers = [buffer for case in some for buffer in (case.input, bytes(case.output_size))]
        yield from gpu.run(cubin, launches, buffers).buffers[1::2]


@ON_THE_EXECUTOR
@pytest.mark.parametrize("group", GROUPS)
def test_operations_equal_the_cpus(gpu, build, arch, backend, group):
    if int(arch[3:]) < GROUPS[group].oldest_arch:
        pytest.skip(f"needs sm_{GROUPS[group].oldest_arch}")
    cases = list(GROUPS[group].cases())
    cubin = build(INPUTS / f"meaning-{group}.ll", backend=backend)
    references = io.BytesIO(zlib.decompress((INPUTS / f"meaning-{group}.out").read_bytes()))
    found = [
        case.difference(output, references.read(case.output_size))
        for case, output in zip(cases, outputs_of(gpu, cubin, cases), strict=True)
    ]
    assert not any(found), "\n".join(filter(None, found))


def run_everywhere(gpu, build, backend, body, variables=""):
    """Every thread runs the body. Returns the 64 bytes at %p, which start as zeros."""
    ir = f"""{variables}
        define ptx_kernel void @k(ptr %p) {{
        entry:
          %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
          {body}
          ret void
        }}"""
    launch = Launch("k", [Pointer(0)], **SHAPE)
    return gpu.run(build(ir, backend=backend), [launch], [bytes(64)]).buffers[0]


@pytest.mark.parametrize(
    ("kind", "update", "expected"),
    [
        ("i8", "uinc_wrap ptr %q, i8 99", pack("B", THREADS // 8 % 100)),
        ("i16", "sub ptr %q, i16 1", pack("h", -THREADS // 8)),
        ("i64", "uinc_wrap ptr %q, i64 -1", pack("Q", THREADS // 8)),
        ("half", "fsub ptr %q, half -1.0", pack("e", THREADS // 8)),
        ("bfloat", "fadd ptr %q, bfloat 1.0", pack("f", THREADS // 8)[2:]),
        ("<2 x float>", "fadd ptr %q, <2 x float> <float 1.0, float 2.0>", pack("f", 256, 512)),
    ],
)
def test_contended_updates_are_not_lost(gpu, build, backend, kind, update, expected):
    body = f"""%lane = and i32 %id, 7
        %q = getelementptr {kind}, ptr %p, i32 %lane
        atomicrmw {update} monotonic"""
    assert run_everywhere(gpu, build, backend, body) == (expected * 8).ljust(64, b"\0")


@pytest.mark.parametrize(
    ("lock", "unlock"),
    [
        (
            "%old = atomicrmw xchg ptr %p, i8 1 acquire",
            "store atomic i8 0, ptr %p release, align 1",
        ),
        (
            '%old = atomicrmw or ptr %p, i8 1 syncscope("device") monotonic\nfence acquire',
            'fence syncscope("device") release\natomicrmw and ptr %p, i8 0 monotonic',
        ),
        (
            "%pair = cmpxchg ptr %p, i8 0, i8 1 seq_cst seq_cst\n"
            "%old = extractvalue {i8, i1} %pair, 0",
            "store atomic i8 0, ptr %p seq_cst, align 1",
        ),
    ],
    ids=["acquire", "fences", "seq_cst"],
)
def test_a_lock_protects_plain_memory(gpu, build, backend, lock, unlock):
    body = f"""%lane = and i32 %id, 31
        %leads = icmp eq i32 %lane, 0
        br i1 %leads, label %spin, label %done
        spin:
        {lock}
        %free = icmp eq i8 %old, 0
        br i1 %free, label %locked, label %spin
        locked:
        %counter = getelementptr i32, ptr %p, i32 8
        %before = load i32, ptr %counter
        %after = add i32 %before, 1
        store i32 %after, ptr %counter
        {unlock}
        br label %done
        done:"""
    assert unpack("I", run_everywhere(gpu, build, backend, body))[8] == THREADS // 32


def test_narrow_atomics_work_in_shared_memory(gpu, build, backend):
    barrier = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
    body = f"""store atomic i32 0, ptr addrspace(3) @bytes syncscope("block") monotonic, align 4
        {barrier}
        %lane = and i32 %id, 3
        %q = getelementptr i8, ptr addrspacecast (ptr addrspace(3) @bytes to ptr), i32 %lane
        atomicrmw add ptr %q, i8 1 syncscope("block") acq_rel
        {barrier}
        %all = load atomic i32, ptr addrspace(3) @bytes acquire, align 4
        atomicrmw umax ptr %p, i32 %all monotonic"""
    variable = "@bytes = internal addrspace(3) global i32 undef"
    assert run_everywhere(gpu, build, backend, body, variable)[:4] == bytes([64] * 4)
