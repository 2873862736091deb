"""LLVM's back end: when it is chosen, libNVVM's options in it, and how it fails."""

import re

import pytest

from harness import clang, kernels
from harness.executor import Launch, Pointer, execute

ARITHMETIC = """
    declare float @__nv_sqrtf(float)
    define ptx_kernel void @k(ptr %p, float %a, float %b) {
      %product = fmul float %a, %b
      %sum = fadd float %product, %b
      %quotient = fdiv float %sum, %a
      %root = call float @__nv_sqrtf(float %quotient)
      store float %root, ptr %p
      ret void
    }"""
# libNVVM would drop the saving and restoring of the stack.
STACK = """define ptx_kernel void @k(ptr %p, i32 %n) {
      %top = call ptr @llvm.stacksave()
      %room = alloca i32, i32 %n
      store volatile i32 1, ptr %room
      call void @llvm.stackrestore(ptr %top)
      ret void
    }"""


def kernel(body):
    return f"define ptx_kernel void @k(ptr %p) {{\n{body}\nret void\n}}"


def ptx_of(daemon, ir, backend="llvm", **meta):
    reply = daemon.compile(ir, backend=backend, **meta).ok()
    assert reply["backend"] == backend
    return reply.output.decode()


def test_auto_takes_it_only_for_what_libnvvm_lacks(warm_daemon):
    assert warm_daemon.compile(ARITHMETIC).ok()["backend"] == "nvvm"

    reply = warm_daemon.compile(STACK, emit="cubin").ok()
    assert reply["backend"] == "llvm"
    assert "stacksave" in reply["backend_reason"]

    refusal = warm_daemon.compile(STACK, backend="nvvm")
    assert refusal.status == "compile_error"
    assert "stacksave" in refusal.message


def test_options_act_as_in_libnvvm_and_do_not_outlive_their_job(start_daemon):
    daemon = start_daemon("--workers", "1")
    for options in [["-fma=0"], ["-ftz=1"], ["-prec-div=0"], ["-prec-sqrt=0"], ["-opt=3"], []]:
        by_llvm, by_libnvvm = (
            re.findall(r"\b(?:fma|mul|add|div|sqrt)\.\S*f32", ptx)
            for ptx in (
                ptx_of(daemon, ARITHMETIC, backend, nvvm_options=options)
                for backend in ["llvm", "nvvm"]
            )
        )
        assert len(by_llvm) >= 3
        assert by_llvm == by_libnvvm, options


def test_the_optimiser_runs_unless_it_is_turned_off(warm_daemon):
    ir = kernel(
        "%slot = alloca i32\nstore i32 5, ptr %slot\n%x = load i32, ptr %slot\nstore i32 %x, ptr %p"
    )
    assert ".local" not in ptx_of(warm_daemon, ir)
    assert ".local" in ptx_of(warm_daemon, ir, nvvm_options=["-opt=0"])


def test_short_pointers_do_not_outlive_their_job(start_daemon):
    daemon = start_daemon("--workers", "1")
    ir = "@shared = external addrspace(3) global [0 x i32]\n" + kernel(
        """%i = load i32, ptr %p
        %s = getelementptr i32, ptr addrspace(3) @shared, i32 %i
        store volatile i32 1, ptr addrspace(3) %s"""
    )
    short = 'target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-i64:64-i128:128-n16:32:64"\n'
    assert re.search(r"shared\S* \s*\[%r\d", ptx_of(daemon, short + ir))
    assert re.search(r"shared\S* \s*\[%rd\d", ptx_of(daemon, ir))


def test_debug_info_assembles_with_and_without_g(warm_daemon):
    source = "double exp(double); __attribute__((nvptx_kernel)) void k(double *p) { *p = exp(*p); }"
    bitcode = clang(source, "-g", "-O0", language="c")
    for options in [[], ["-g", "-opt=0"]]:
        ptx = ptx_of(warm_daemon, bitcode, nvvm_options=options)
        assert ".loc" in ptx
        assert (", debug" in ptx) == bool(options)
        warm_daemon.compile(bitcode, backend="llvm", nvvm_options=options, emit="cubin").ok()


def test_the_ptx_version_is_libnvvms_or_older(warm_daemon):
    by_llvm, by_libnvvm = (
        float(re.search(r"\.version (\S+)", ptx_of(warm_daemon, kernels.small(), backend))[1])
        for backend in ["llvm", "nvvm"]
    )
    assert by_llvm == min(by_libnvvm, 9.0)


@pytest.mark.parametrize(
    ("meta", "status", "complaint"),
    [
        ({"nvvm_options": ["-opt=2"]}, "invalid_option", "-opt=2"),
        ({"nvvm_options": ["-nonsense"]}, "invalid_option", "-nonsense"),
        ({"arch": "sm_81"}, "invalid_option", "sm_81"),
        ({"emit": "ltoir"}, "invalid_option", "LTO"),
        ({"no_libdevice": True, "emit": "cubin"}, "compile_error", "__nv_sqrtf"),
    ],
)
def test_wrong_requests_are_refused(warm_daemon, meta, status, complaint):
    reply = warm_daemon.compile(ARITHMETIC, backend="llvm", **meta)
    assert reply.status == status
    assert complaint in reply.message


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (
            "call void @llvm.nvvm.barrier.cluster.wait()",
            r"Cannot select.*barrier\.cluster\.wait .* than sm_",
        ),
        ("call void @llvm.x86.sse2.pause()", r"llvm\.x86\.sse2\.pause"),
        ('call void asm sideeffect "", "{bad}"(i32 1)', "constraint"),
        ("%x = load fp128, ptr %p\n%y = fmul fp128 %x, %x\nstore fp128 %y, ptr %p", "in k.*fp128"),
    ],
)
def test_its_failures_are_errors_not_crashes(daemon, body, complaint):
    reply = daemon.compile(kernel(body), backend="llvm")
    assert reply.status == "compile_error"
    assert re.search(complaint, reply.message)
    assert "0x" not in reply.message
    assert ".entry" in ptx_of(daemon, kernels.small())
    assert not daemon.stats().get("crashes")


@pytest.mark.parametrize("backend", ["nvvm", "llvm"])
def test_bfloats_are_compared_where_denormals_are_flushed(warm_daemon, backend):
    module = """
        define ptx_kernel void @k(ptr %p) "denormal-fp-math-f32"="preserve-sign" {
          %x = load bfloat, ptr %p
          %less = fcmp olt bfloat %x, 2.0
          %v = select i1 %less, i16 7, i16 9
          store i16 %v, ptr %p
          ret void
        }
    """
    meta = {"backend": backend, "arch": "sm_100", "nvvm_options": ["-ftz=1"]}
    ptx = warm_daemon.compile(module, **meta).ok().output
    for given, expected in ((b"\x80\x3f", 7), (b"\x40\x40", 9)):  # 1 and 3
        assert execute(ptx, [Launch("k", [Pointer(0)])], [given]).buffers == [bytes([expected, 0])]
