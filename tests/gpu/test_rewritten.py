"""What the rewrites emit computes on a GPU what the original computes on the CPU."""

import zlib

import pytest

from harness.executor import Launch, Pointer
from inputs import INPUTS
from meaning.case import ROWS, SIZE, differences
from meaning.programs import GROUPS
from values import pack, unpack

THREADS = 2048
SHAPE = {"grid": (8, 1, 1), "block": (256, 1, 1)}


def check(gpu, cubin, cases, references):
    outputs = []
    for first in range(0, len(cases), 50):  # the driver's arena holds only so many buffers
        some = cases[first : first + 50]
        launches = [
            Launch(f"k{first + i}", [Pointer(2 * i), Pointer(2 * i + 1)], block=(ROWS, 1, 1))
            for i in range(len(some))
        ]
        buffers = [buffer for case in some for buffer in (case.input, bytes(SIZE))]
        outputs += gpu.run(cubin, launches, buffers).buffers[1::2]
    wrong = differences(cases, outputs, references, approximate=True)
    assert not wrong, "\n".join(wrong)


@pytest.mark.real_gpu("the end-to-end tests run these on the executor")
@pytest.mark.parametrize("family", GROUPS)
def test_operations_equal_the_cpus(gpu, build, arch, backend, family):
    if family == "wide_atomics" and int(arch[3:]) < 90:
        pytest.skip("needs sm_90")
    cases = list(GROUPS[family]())
    cubin = build(INPUTS / f"meaning-{family}.ll", backend=backend, nvvm_options=["-fma=0"])
    expected = zlib.decompress((INPUTS / f"meaning-{family}.out").read_bytes())
    check(gpu, cubin, cases, [expected[at : at + SIZE] for at in range(0, len(expected), SIZE)])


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
