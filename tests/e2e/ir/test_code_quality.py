"""The rewrites that are only there for better code. `make corpus` measures their effect."""

import re
import struct
import sys

import pytest

from harness import ROOT, clang, run
from harness.executor import Launch, Pointer, execute

SUM = """extern "C" __global__ void sum(float *out, const float *in, int count) {
    float total = 0;
    %s
    for (int i = 0; i < count; i++)
        total += in[i];
    *out = total;
}"""
ARCHS = pytest.mark.parametrize("arch", ["sm_80", "sm_100"])


def loads_of_sum(daemon, arch, *flags, pragma=""):
    """How many loads clang's IR and the PTX have, and the PTX, once it has summed rightly."""
    ir = clang(SUM % pragma, "-S", *flags)
    ptx = daemon.compile(ir, arch=arch, backend="nvvm").ok().output
    launch = Launch("sum", [Pointer(0), Pointer(1), struct.pack("i", 21)])
    outcome = execute(ptx, [launch], [bytes(4), struct.pack("21f", *range(21))])
    assert outcome.buffers[0] == struct.pack("f", 210)
    return ir.count(b"load float"), ptx.count(b"ld.global"), ptx


@ARCHS
def test_an_optimised_loop_is_not_unrolled_again(warm_daemon, arch):
    before, after, ptx = loads_of_sum(warm_daemon, arch, "-O3")
    assert after == before > 4
    assert ptx.count(b'"nounroll"') == 2  # the loop, and the one for its remainder

    before, after, ptx = loads_of_sum(warm_daemon, arch, "-O3", "-Xclang", "-fno-unroll-loops")
    assert after == before == 1


@ARCHS
def test_a_loop_that_an_optimiser_left_despite_its_pragma_stays(warm_daemon, arch):
    ir = clang(SUM % "#pragma nounroll", "-S", "-O3")
    assert b"unroll.disable" in ir
    ir = ir.replace(b"unroll.disable", b"unroll.enable")
    assert warm_daemon.compile(ir, arch=arch, backend="nvvm").ok().output.count(b"ld.global") == 1


@ARCHS
@pytest.mark.parametrize(("pragma", "least"), [("", 2), ("#pragma unroll 16", 16)])
def test_a_loop_that_no_optimiser_saw_is_unrolled(warm_daemon, arch, pragma, least):
    flags = ["-Xclang", "-disable-llvm-passes"]
    assert loads_of_sum(warm_daemon, arch, *flags, pragma=pragma)[1] >= least


@ARCHS
def test_a_loop_over_a_ring_on_the_stack_is_unrolled_once(warm_daemon, arch):
    source = """extern "C" __global__ void delay(float *out, const float *in, unsigned long count) {
        float ring[4] = {};
        for (unsigned long i = 0; i < count; i++) {
            out[i] = ring[i % 4] + ring[(i + 1) % 4];
            ring[i % 4] = in[i];
        }
    }"""
    ir = clang(source, "-S", "-O3", "-Xclang", "-fno-unroll-loops")
    ir = ir.replace(b"unroll.disable", b"unroll.enable")  # as if it had found the loop too large
    ptx = warm_daemon.compile(ir, arch=arch, backend="nvvm").ok().output
    [body] = [block for block in ptx.split(b"\n$L__") if block.count(b"ld.global") == 4]
    assert b'"nounroll"' in body

    launch = Launch("delay", [Pointer(0), Pointer(1), struct.pack("Q", 9)])
    outcome = execute(ptx, [launch], [bytes(36), struct.pack("9f", *range(1, 10))])
    assert outcome.buffers[0] == struct.pack("9f", 0, 0, 0, 1, 3, 5, 7, 9, 11)


@ARCHS
@pytest.mark.parametrize("kind", ["i8", "half", "i64"])
def test_moves_do_not_keep_neighbouring_loads_apart(warm_daemon, arch, kind):
    ir = f"""define ptx_kernel void @k(ptr %p, ptr %first, ptr %second) {{
          %q = getelementptr inbounds {kind}, ptr %p, i64 1
          %x = load {kind}, ptr %p, align 16
          %y = load {kind}, ptr %q
          store {kind} %x, ptr %first
          store {kind} %y, ptr %second
          ret void
        }}"""
    assert warm_daemon.compile(ir, arch=arch, backend="nvvm").ok().output.count(b"ld.global") == 1


def test_a_disjoint_or_becomes_part_of_an_address(warm_daemon):
    ir = """define ptx_kernel void @k(ptr %p, i64 %i) {
          %j = or disjoint i64 %i, 1
          %q = getelementptr inbounds i32, ptr %p, i64 %j
          store i32 7, ptr %q
          ret void
        }"""
    assert re.search(rb"st.global.u32\s+\[%rd\d+\+4\]", warm_daemon.compile(ir).ok().output)


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_atomics_with_a_scope_learn_their_space(warm_daemon, backend):
    names = ["add", "exch", "and", "or", "xor", "max", "min", "inc", "dec", "cas"]
    body = "".join(
        f"""%p{i} = getelementptr i32, ptr %p, i32 {i}
        call i32 @llvm.nvvm.atomic.{name}.gen.i.{"cta" if i % 2 else "sys"}(
            ptr %p{i}, {"i32 -4, " * (name == "cas")}i32 6)
        """
        for i, name in enumerate(names)
    )
    ir = f"define ptx_kernel void @k(ptr %p) {{\n{body}ret void\n}}"
    ptx = warm_daemon.compile(ir, arch="sm_80", backend=backend).ok().output
    assert re.findall(rb"atom\.relaxed\.(\w+)\.global", ptx) == [b"sys", b"cta"] * 5
    outcome = execute(ptx, [Launch("k", [Pointer(0)])], [struct.pack("10i", *[-4] * 10)])
    assert struct.unpack("10i", outcome.buffers[0]) == (2, 6, 4, -2, -6, 6, -4, 0, 6, 6)


def test_the_comparison_with_nvcc_counts_and_executes(folder):
    source = folder / "sum.cu"
    source.write_text(SUM % "")
    script = ROOT / "tests/corpus/quality.py"
    report = run(sys.executable, script, source, "--kernels", status=None, timeout=None).stdout
    costs = re.search(r"sum.cu: sum nvcc (\d+)/0/(\d+) auto (\d+)/0/(\d+) llvm", report)
    theirs, their_steps, ours, our_steps = map(int, costs.groups())
    assert re.search(
        rf"auto +\| 1 +\| {ours / theirs:.3f} .* {our_steps / their_steps:.3f}", report
    )
