"""
The rewrites and the back ends keep meaning: a kernel's PTX, when it is executed, computes what its
IR computes on the CPU.
"""

import re

import pytest

from meaning.case import Case, module
from meaning.cpu import run_on_cpu
from meaning.groups import GROUPS
from meaning.places import PLACES
from meaning.routes import ROUTES, Route, check, judge_ptx

# sm_75 lacks instructions that some expansions use from sm_80 on, and sm_90 has more.
OTHER_ROUTES = [Route("nvvm", "sm_75"), Route("nvvm", "sm_90")]


def assert_assembles(daemon, ir, backend, arch):
    daemon.compile(ir, arch=arch, backend=backend, emit="cubin", ptxas_options=["-O0"]).ok()


@pytest.mark.parametrize("name", GROUPS)
def test_ptx_computes_what_the_cpu_does(warm_daemon, name):
    make, write, oldest_arch = GROUPS[name]
    routes = ROUTES if name in PLACES else ROUTES + OTHER_ROUTES
    routes = [route for route in routes if int(route.arch[3:]) >= oldest_arch]
    check(warm_daemon, cases := list(make()), routes, write)
    # That request only has ptxas read the PTX. Assembling takes longer, so the routes share it.
    for turn, route in enumerate(routes):
        assert_assembles(warm_daemon, write(cases[turn :: len(routes)]), *route)


@pytest.mark.parametrize(
    ("group", "case", "right", "wrong"),
    [
        ("integers", "smax i32", r"max\.s32", "max.u32"),
        ("overflows", "umul.with.overflow i128", r"mul\.hi\.u64", "mul.hi.s64"),
        ("reals", "fadd float", r"add\.rn", "add.rz"),
        ("atomics", "add i32", r"\.add\.[us]32", ".or.b32"),
        ("argument", "half", r"st\.param\S+\s+\[param1\b.*", ""),
        ("indirect_result", "{i8, i32}", r"(\[retval0)\+4\]", r"\1]"),
        ("initialiser", "<3 x float>", r"(\.const .* = \{)\d+, (.*)\}", r"\1\2, 0}"),
        ("kernel_parameter", "i16", r"\[k0_param_4\]", "[k0_param_2]"),
        ("copy_of_pointer", "ptr to shared", r"\bld\.([bu]32)", r"ld.global.\1"),
        ("conversion", "i24", r"cvt\.rn\.f32\.s", "cvt.rn.f32.u"),
    ],
)
@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_a_planted_fault_is_caught(warm_daemon, backend, group, case, right, wrong):
    pattern = re.compile(rf"(^|: ){re.escape(case)}( |$)")
    cases = [next(each for each in GROUPS[group].cases() if pattern.search(each.name))]
    references = run_on_cpu(module(cases), cases)
    ptx = warm_daemon.compile(module(cases), backend=backend).ok().output.decode()
    assert judge_ptx(ptx, cases, references) == [None]
    assert judge_ptx(re.sub(right, wrong, ptx), cases, references) != [None]


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_fma_on_bfloat_rounds_once_without_the_instruction(warm_daemon, backend):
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
    check(warm_daemon, [case], [Route(backend, "sm_75")])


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
    for backend, arch in ROUTES + OTHER_ROUTES:
        ptx = warm_daemon.compile(ir, arch=arch, backend=backend).ok().output.decode()
        for word in ["sin.approx", "cvt.rp.f16.f32", "%clock64", "%globaltimer", "brkpt", "trap;"]:
            assert word in ptx, (backend, arch)
        assert_assembles(warm_daemon, ir, backend, arch)


@pytest.mark.parametrize(("backend", "arch"), ROUTES)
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
