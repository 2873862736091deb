"""Kernels as LLVM 7 text, which libNVVM takes as it is on every architecture."""

import itertools

_serial = itertools.count(1_000_000)


def module(body, name="kernel", declarations=""):
    """A module with one kernel. `body` computes the float %y from the float %x."""
    return f"""\
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-\
f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

{declarations}

define void @{name}(float* %data) {{
entry:
  %x = load float, float* %data, align 4
{body}
  store float %y, float* %data, align 4
  ret void
}}

!nvvm.annotations = !{{!0}}
!nvvmir.version = !{{!1}}
!0 = !{{void (float*)* @{name}, !"kernel", i32 1}}
!1 = !{{i32 2, i32 0, i32 3, i32 1}}
"""


def small(number=2, name="kernel"):
    """Multiplies by `number`, an integer below 2^24."""
    return module(f"  %y = fmul float %x, {number}.0", name)


def unique(name="kernel"):
    """A small kernel that this process has not made before."""
    return small(next(_serial), name)


def with_libdevice(name="kernel"):
    body = "  %y = call float @__nv_sinf(float %x)"
    return module(body, name, "declare float @__nv_sinf(float)")


def slow(calls=20, name="kernel"):
    """A new kernel with that many calls of sinf: 0.15 s in libNVVM for 20, and 2 s for 100."""
    lines = [f"  %v0 = fmul float %x, {next(_serial)}.0"]
    lines += [f"  %v{i + 1} = call float @__nv_sinf(float %v{i})" for i in range(calls)]
    lines += [f"  %y = fadd float %v{calls}, %x"]
    return module("\n".join(lines), name, "declare float @__nv_sinf(float)")


def endless():
    """A new module on which libNVVM never returns. Send it with `raw`, for sm_80."""
    return module(f"  %n = add i32 %n, {next(_serial)}\n  %y = sitofp i32 %n to float")


def crashing():
    """A new module on which libNVVM crashes. Send it with `raw`, for sm_80."""
    body = f"  %v = fmul float %x, {next(_serial)}.0\n  %y = call float @llvm.exp.f32(float %v)"
    return module(body, declarations="declare float @llvm.exp.f32(float)")
