/*
 * Of the llvm.nvvm.* intrinsics, only those are listed that libNVVM's optimiser gains from knowing.
 * The others become inline PTX: see rewrite/intrinsic_to_asm.c. A test compares both with LLVM's
 * own back end.
 */

#include "daemon/worker/ir/intrinsics.h"

#include "daemon/worker/job.h"

#define SAME(name) {.pattern = (name), .spelling = SPELL_SAME}
#define RENAMED(name, old) {.pattern = (name), .spelling = SPELL_RENAMED, .old_name = (old)}

static const Intrinsic intrinsics[] = {
    SAME("@(sqrt|fma|fmuladd|fabs|copysign|minnum|maxnum).f@(32|64)"),
    SAME("@(floor|ceil|trunc|rint|nearbyint).f@(32|64)"),
    SAME("@(fma|fmuladd).?(v2)f16"),
    SAME("@(ctpop|ctlz|cttz|bswap|bitreverse).i@(8|16|32|64)"),
    SAME("[su]@(add|sub|mul).with.overflow.i@(8|16|32|64)"),
    SAME("mem@(cpy|move|set).p*"),
    SAME("@(trap|assume|sideeffect)"),
    {.pattern = "lifetime.*", .spelling = SPELL_LIFETIME},
    {.pattern = "@(experimental.noalias.scope.decl|donothing)", .spelling = SPELL_NOTHING},

    SAME("nvvm.read.ptx.sreg.@(?(n)@(tid|ctaid).[xyz]|laneid|warpsize|clock|clock64)"),
    SAME("nvvm.@(bar.warp.sync|membar.@(cta|gl|sys)|isspacep.@(const|global|local|shared))"),
    SAME("nvvm.shfl.sync.@(bfly|down|idx|up).[fi]32"),
    SAME("nvvm.vote.@(all|any|uni|ballot).sync"),
    {.pattern = "nvvm.barrier.cta.sync.aligned.all", .spelling = SPELL_BARRIER},
    RENAMED("nvvm.barrier.cta.sync.all", "nvvm.barrier.sync"),
    RENAMED("nvvm.barrier.cta.sync.count", "nvvm.barrier.sync.cnt"),

    SAME("nvvm.@(add|mul|div|fma|rcp|sqrt).r[mnpz].@(d|f|ftz.f)"),
    SAME("nvvm.@(ceil|floor|trunc|round|saturate|fmin|fmax).@(d|f|ftz.f)"),
    SAME("nvvm.@(sin|cos|lg2|div|sqrt|rsqrt).approx.?(ftz.)f"),
    SAME("nvvm.@(sqrt.f|rsqrt.approx.d|rcp.approx.ftz.d|lohi.i2d|d2i.hi|d2i.lo|prmt)"),
    SAME("nvvm.@([df]2?(u)@(i|ll)|?(u)@(i|ll)2[df]|d2f).r[mnpz]?(.ftz)"),
    SAME("nvvm.@(mulhi.?(u)@(i|ll)|mul24.?(u)i|sad.?(u)i)"),
    RENAMED("nvvm.fabs.f32", "nvvm.fabs.f"),
    RENAMED("nvvm.fabs.f64", "nvvm.fabs.d"),
    RENAMED("nvvm.fabs.ftz.f32", "nvvm.fabs.ftz.f"),
    RENAMED("nvvm.ex2.approx.f32", "nvvm.ex2.approx.f"),
    RENAMED("nvvm.ex2.approx.ftz.f32", "nvvm.ex2.approx.ftz.f"),

    /* These take a symbol, which inline PTX cannot. */
    SAME("nvvm.reflect"),
    {.pattern = "nvvm.texsurf.handle.*", .spelling = SPELL_HANDLE},
};

const Intrinsic *intrinsic_find(const char *name) {
    for (const Intrinsic *row = intrinsics; row < intrinsics + ARRAY_SIZE(intrinsics); row++)
        if (matches(row->pattern, name + strlen("llvm.")))
            return row;
    return NULL;
}
