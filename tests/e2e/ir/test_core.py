"""Executes every pair of operation and type that a back end is given."""

import re
import struct

import pytest

from harness import kernels
from harness.executor import Launch, Pointer, execute
from meaning.case import Case, module
from meaning.core import case_for, case_for_intrinsic, listed_intrinsics, listed_pairs
from meaning.routes import ROUTES, check

PAIRS = list(listed_pairs())


@pytest.mark.parametrize("casts", [False, True])
def test_each_listed_pair_computes_what_a_cpu_does(warm_daemon, casts):
    check(warm_daemon, [case_for(pair) for pair in PAIRS if bool(pair.result) == casts])


def test_short_floats_need_no_optimiser(warm_daemon):
    """libNVVM's optimiser can hide what its back end fails on."""
    cases = [case_for(pair) for pair in PAIRS if re.search("half|bfloat", str(pair))]
    routes = [route for route in ROUTES if route.backend == "nvvm"]
    check(warm_daemon, cases, routes, nvvm_options=["-opt=0"])


def test_each_listed_intrinsic_computes_what_a_cpu_does(warm_daemon):
    listed = [pair for pair in listed_intrinsics() if pair != ("bswap", "i8")]
    assert {("fma", "<2 x half>"), ("umul.with.overflow", "i8")} <= set(listed)
    check(warm_daemon, [case_for_intrinsic(*pair) for pair in listed])


def test_the_cases_bring_their_pairs_to_the_back_end(warm_daemon):
    """Otherwise a rewrite would be what is tested."""
    assert len(PAIRS) > 300
    pairs = [pair for pair in PAIRS if pair.condition in ("ALWAYS", "MODERN")]
    reply = warm_daemon.compile(module(map(case_for, pairs)), arch="sm_100", emit="ir").ok()
    assert reply["backend"] == "nvvm"
    bodies = dict(re.findall(r"@k(\d+)\((.*?)\n}", reply.output.decode(), re.DOTALL))

    def is_written(i, pair):
        kinds = ".*".join(re.escape(kind.replace(" ", "")) for kind in pair[1:3] if kind)
        kinds = kinds.replace("bfloat", "i16")
        return re.search(f"{pair.opcode}.*{kinds}", bodies[str(i)].replace(" ", ""))

    assert [pair for i, pair in enumerate(pairs) if not is_written(i, pair)] == []


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_the_pairs_for_text_that_passes_through(warm_daemon, arch):
    passing = [pair.opcode for pair in PAIRS if pair.condition in ("PASSING", "ON_STACK")]
    assert passing == ["load", "store", "phi", "select"]
    ir = kernels.module("""%flag = alloca i1
        %large = fcmp ogt float %x, 7.0
        store volatile i1 %large, i1* %flag
        %kept = load volatile i1, i1* %flag
        %pair = insertvalue {i8, float} undef, float %x, 1
        %chosen = select i1 %kept, {i8, float} %pair, {i8, float} {i8 1, float 3.0}
        br i1 %kept, label %join, label %side
        side:
        store volatile float %x, float* %data
        br label %join
        join:
        %either = phi {i8, float} [%chosen, %entry], [zeroinitializer, %side]
        %y = extractvalue {i8, float} %either, 1""")
    assert warm_daemon.compile(ir, arch=arch, emit="ir").ok().output.decode() == ir
    ptx = warm_daemon.compile(ir, arch=arch, backend="nvvm").ok().output
    launches = [Launch("kernel", [Pointer(0, at)]) for at in (0, 4)]
    assert execute(ptx, launches, [struct.pack("2f", 7, 8)]).buffers == [struct.pack("2f", 0, 8)]


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_libnvvms_verifier_takes_what_hides_a_value(warm_daemon, arch):
    """Its complaint would otherwise be given as the cause of any failure."""
    pairs = [pair for pair in PAIRS if pair.opcode == "freeze" or "<2 x half>" in pair]
    warm_daemon.compile(module(map(case_for, pairs)), arch=arch, verify=True).ok()


def test_what_cannot_be_lowered_goes_to_llvm(warm_daemon):
    ir = module([Case("quad", ["i128"], [], "%q = load fp128, ptr %in\nstore fp128 %q, ptr %out")])
    assert "the instruction load on fp128" in warm_daemon.compile(ir).ok()["backend_reason"]
    assert warm_daemon.compile(ir, backend="nvvm").status == "compile_error"


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_accesses_are_as_wide_as_their_alignment(warm_daemon, backend):
    body = """%v = load <12 x half>, ptr %in, align 16
        %sum = fadd contract <12 x half> %v, %v
        store <12 x half> %sum, ptr %out, align 16"""
    ptx = warm_daemon.compile(module([Case("wide", ["i8"], [], body)]), backend=backend).ok().output
    assert len(re.findall(rb"ld.global.*(v4.[bu]32|v2.[bu]32|[bu]64)", ptx)) == 2
    assert ptx.count(b"ld.global") == ptx.count(b"st.global") == 2
    assert ptx.count(b"f16x2") == 6


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_inline_ptx_takes_small_vectors(warm_daemon, arch):
    body = """%pair = call {<2 x i16>, <1 x float>} asm "add.u32 $0, $2, 1; mov.b32 $1, $2;",
                                                     "=r,=f,r"(<4 x i8> %a)
        %r0 = extractvalue {<2 x i16>, <1 x float>} %pair, 0"""
    case = Case("assembly", ["<4 x i8>"], ["<2 x i16>"], body)
    warm_daemon.compile(module([case]), arch=arch, backend="nvvm", emit="cubin").ok()
