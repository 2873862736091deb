"""
The rewrites keep meaning: functions compute the same on the CPU before and after them, and after
the writer. What they leave also passes the real back ends and ptxas.
"""

import os
import re

import pytest

from meaning.case import Case, differences, module
from meaning.catalogue import FAMILIES
from meaning.cpu import run_on_cpu
from meaning.programs import functions, original, programs

# sm_75 lacks the instructions that some expansions use from sm_80 on.
ROUTES = [("nvvm", "sm_75"), ("nvvm", "sm_90"), ("nvvm", "sm_100"), ("llvm", "sm_90")]
# By default a case takes one of the routes, and the types of an operation spread over all of them.
EVERY_ROUTE = bool(os.environ.get("NVVMD_EVERY_ROUTE"))


def lowered(daemon, ir, backend="nvvm", arch="sm_80"):
    return daemon.compile(ir, arch=arch, backend=backend, emit="ir").ok().output.decode()


def run_cases(ir, cases, folder):
    return run_on_cpu(ir, [case.input for case in cases], folder)


def assert_assembles(daemon, ir, backend, arch):
    daemon.compile(ir, arch=arch, backend=backend, emit="cubin", ptxas_options=["-O0"]).ok()


def check_routes(daemon, cases, folder, routes=ROUTES):
    references = run_cases(module(cases), cases, folder)
    for turn, (backend, arch) in enumerate(routes):
        chosen = [i for i in range(len(cases)) if EVERY_ROUTE or (i + i // 4) % len(routes) == turn]
        some = [cases[i] for i in chosen]
        outputs = run_cases(lowered(daemon, module(some), backend, arch), some, folder)
        assert not differences(some, outputs, [references[i] for i in chosen]), (backend, arch)
        assert_assembles(daemon, module(some), backend, arch)


@pytest.mark.parametrize("family", FAMILIES)
def test_operations_keep_their_meaning(warm_daemon, folder, family):
    routes = ROUTES[1:] if family == "wide_atomics" else ROUTES
    check_routes(warm_daemon, list(FAMILIES[family]()), folder, routes)


def test_generated_functions_keep_their_meaning(warm_daemon, folder):
    check_routes(warm_daemon, programs(200 if EVERY_ROUTE else 16), folder)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_clangs_functions_keep_their_meaning(warm_daemon, folder, level):
    cases, ir = functions(), original(f"clang{level}")
    references = run_cases(ir, cases, folder)
    assert all(any(reference) for reference in references)
    for backend, arch in ROUTES if EVERY_ROUTE else [("nvvm", "sm_80")]:
        outputs = run_cases(lowered(warm_daemon, ir, backend, arch), cases, folder)
        assert not differences(cases, outputs, references)
        assert_assembles(warm_daemon, ir, backend, arch)


@pytest.mark.parametrize(
    ("family", "case", "right", "wrong"),
    [
        ("integers", "smax i32", "icmp sgt", "icmp ugt"),
        ("overflows", "umul.with.overflow i128", r"or i1 ", "and i1 "),
        ("comparisons", "minimum double", "or i64", "and i64"),
        ("conversions", "fptrunc double to bfloat", "fcmp one", "fcmp false"),
        ("atomics", "add i8", r"(shl i32 %\w+), 3", r"\1, 2"),
    ],
)
def test_a_planted_wrong_rewrite_is_caught(warm_daemon, folder, family, case, right, wrong):
    cases = [next(each for each in FAMILIES[family]() if each.name.startswith(case))]
    references = run_cases(module(cases), cases, folder)
    spoilt, count = re.subn(right, wrong, lowered(warm_daemon, module(cases)))
    assert count
    assert differences(cases, run_cases(spoilt, cases, folder), references)


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_fma_on_bfloat_rounds_once_without_the_instruction(warm_daemon, folder, backend):
    """The product lies on a tie, and an addend far below decides it."""
    body = "%r0 = call bfloat @llvm.fma(bfloat %a, bfloat %b, bfloat %c)"
    case = Case(
        "tie",
        ["bfloat"] * 3,
        ["bfloat"],
        body,
        admit=lambda a, b, c: (0xBF72, 0x3FC0, 0x123D | c & 0x8000),
        oracle=lambda a, b, c: 0xBFB5 + (c >> 15),
    )
    outputs = run_cases(lowered(warm_daemon, module([case]), backend, "sm_75"), [case], folder)
    assert not differences([case], outputs, [None])


def test_what_cannot_run_on_a_cpu_compiles(warm_daemon):
    body = """%pair = call {float, float} @llvm.sincospi(float %a)
        %sine = extractvalue {float, float} %pair, 0
        %r0 = call afn float @llvm.sin(float %sine)
        %r1 = call i64 @llvm.readcyclecounter()
        %r2 = call i64 @llvm.readsteadycounter()
        store volatile float %r0, ptr %out
        store volatile i64 %r1, ptr %out
        store volatile i64 %r2, ptr %out
        %up = call half @llvm.fptrunc.round(float %a, metadata !"round.upward")
        store volatile half %up, ptr %out
        call void @llvm.debugtrap()
        call void @llvm.ubsantrap(i8 1)"""
    ir = module([Case("clocks", ["float"], ["float", "i64", "i64"], body)])
    for backend, arch in ROUTES:
        ptx = warm_daemon.compile(ir, arch=arch, backend=backend).ok().output.decode()
        for word in ["sin.approx", "cvt.rp.f16.f32", "%clock64", "%globaltimer", "brkpt", "trap;"]:
            assert word in ptx, (backend, arch)
        assert_assembles(warm_daemon, ir, backend, arch)


@pytest.mark.parametrize(("backend", "arch"), ROUTES[1:])
def test_kernels_and_variables_keep_their_bytes(warm_daemon, backend, arch):
    """Each back end on its own declares .u24, or writes other bytes."""
    ir = """
        @samples = addrspace(1) global [2 x i24] [i24 66051, i24 7]
        @one = addrspace(1) global half 1.0
        @lone = addrspace(1) global i48 5
        define ptx_kernel void @k(i24 %x, {} %nothing, i96 %y, ptr %p) {
          store i24 %x, ptr %p
          store volatile i96 %y, ptr %p
          ret void
        }"""
    ptx = warm_daemon.compile(ir, arch=arch, backend=backend).ok().output.decode()
    assert re.search(r"samples\[8\] = \{3, 2, 1, 0, 7\b", ptx)
    assert re.search(r"\.[ub]16 one = 15360;", ptx)
    assert re.search(r"\.[ub]32 k_param_0,.*\.[ub]8 k_param_1,.*k_param_2\[16\]", ptx, re.DOTALL)
    assert_assembles(warm_daemon, ir, backend, arch)


def test_exceptions_and_matrices_reach_libnvvm(warm_daemon):
    ir = """
        declare i32 @__gxx_personality_v0(...)
        declare void @_Unwind_Resume(ptr)
        define void @multiply(ptr %p) noinline optnone {
          %m = load <4 x float>, ptr %p
          %square = call <4 x float> @llvm.matrix.multiply(<4 x float> %m, <4 x float> %m,
                                                           i32 2, i32 2, i32 2)
          store <4 x float> %square, ptr %p
          ret void
        }
        define ptx_kernel void @k(ptr %p) personality ptr @__gxx_personality_v0 {
          invoke void @multiply(ptr %p) to label %done unwind label %thrown
        thrown:
          %exception = landingpad {ptr, i32} cleanup
          call void @_Unwind_Resume(ptr null)
          unreachable
        done:
          ret void
        }"""
    assert_assembles(warm_daemon, ir, "nvvm", "sm_80")


def test_a_programs_own_maths_and_other_signatures_are_left_alone(warm_daemon):
    kernel = """define ptx_kernel void @k(ptr %p, float %x) {
          %y = call float @sinf(float %x)
          store float %y, ptr %p
          ret void
        }"""
    own = "define float @sinf(float %x) { ret float 4.0 }"
    assert b"1082130432" in warm_daemon.compile(own + kernel).ok().output
    reply = warm_daemon.compile("declare float @sin(float)" + kernel.replace("sinf", "sin"))
    assert reply.status == "compile_error"
    assert "sin" in reply.message
