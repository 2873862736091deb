/*
 * Floating point that is as exact as its flags say, no less and no more. Left alone, libNVVM fuses
 * every product and sum and never approximates, and PTX's neg and abs do not keep a NaN's bits.
 */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

#define MAX_USE_DEPTH 4

bool flushes_denormals(Unit *unit, Value instruction) {
    Value function = function_of(instruction);
    const char *mode = string_attribute(unit, function, "denormal-fp-math-f32")
                           ?: string_attribute(unit, function, "denormal-fp-math");

    return has_nvvm_option(unit, "-ftz=1") || (mode && startswith(mode, "preserve-sign"));
}

/* One of NVVM's intrinsics on float or double, such as "add.rn". */
static Value emit_nvvm(Unit *unit, const Operation *op, const char *name, Value *arguments,
                       unsigned count) {
    const char *type = type_is(op->type, LLVMDoubleTypeKind)      ? "d"
                       : flushes_denormals(unit, op->instruction) ? "ftz.f"
                                                                  : "f";

    return emit_call(unit, arena_printf(unit->arena, "llvm.nvvm.%s.%s", name, type), op->type,
                     arguments, count);
}

/* LLVM's back end honours the flag itself, and with -fma=0 libNVVM fuses nothing. */
static bool must_not_fuse(Unit *unit, Value instruction) {
    return unit->backend == BACKEND_NVVM && !has_flag(instruction, LLVMFastMathAllowContract) &&
           !has_nvvm_option(unit, "-fma=0") && core_has(unit, instruction);
}

/* Inline PTX on half or bfloat, or on a pair of them. Without a rounding, ptxas may fuse it. */
static Value emit_short_arithmetic(Unit *unit, const Operation *op) {
    bool fuses =
        has_flag(op->instruction, LLVMFastMathAllowContract) && !has_nvvm_option(unit, "-fma=0");
    Type bits = integer_type(unit, type_bits(unit, op->type));
    Value x = emit_cast(unit, LLVMBitCast, op->x, bits);
    Value y = emit_cast(unit, LLVMBitCast, op->y, bits);
    const char *text = arena_printf(unit->arena, "%s%s.%s%s $0, $1, $2;", op->rule->other,
                                    fuses ? "" : ".rn", ptx_real_name(lane_type(op->type)),
                                    lane_type(op->type) == op->type ? "" : "x2");

    return emit_cast(unit, LLVMBitCast, emit_ptx(unit, PTX_PURE, text, bits, VALUES(x, y)),
                     op->type);
}

static Value hide_constant(Unit *unit, Value x) {
    return LLVMIsAConstant(x) ? emit_hidden(unit, x) : x;
}

/* Unlike NVVM's intrinsics, this leaves it to the link's -ftz whether subnormals are flushed. */
static Value emit_as_fma(Unit *unit, Value x, Value y, bool multiplies) {
    Value neutral = hide_constant(unit, LLVMConstReal(LLVMTypeOf(x), multiplies ? -0.0 : 1));

    return emit_intrinsic(unit, "fma",
                          VALUES(x, multiplies ? y : neutral, multiplies ? neutral : y));
}

/* Neither libNVVM nor ptxas fuses an instruction that names its rounding. */
static Value round_to_nearest(Unit *unit, const Operation *op) {
    if (is_short_float(lane_type(op->type)))
        return emit_short_arithmetic(unit, op);

    Value y = op->rule->opcode == LLVMFSub ? LLVMBuildFNeg(unit->builder, op->y, "") : op->y;
    bool multiplies = op->rule->opcode == LLVMFMul;

    if (unit->job->spec.lto && type_is(op->type, LLVMFloatTypeKind) &&
        !flushes_denormals(unit, op->instruction))
        return emit_as_fma(unit, op->x, y, multiplies);
    return emit_nvvm(unit, op, multiplies ? "mul.rn" : "add.rn", VALUES(op->x, y));
}

/* PTX has these on bfloat, but libNVVM is not given the type. */
static bool has_bfloat_instruction(Unit *unit, Value instruction) {
    Type type = LLVMTypeOf(instruction);

    return unit->backend == BACKEND_NVVM && unit->arch.number >= ARCH_HOPPER &&
           type_is(lane_type(type), LLVMBFloatTypeKind) && !has_parts(unit, type);
}

/* Adding -0 changes no number, and ptxas fuses nothing across it, as it would across a move. */
static Value fence(Unit *unit, const Operation *op) {
    Type wide = is_short_float(op->type) ? LLVMFloatTypeInContext(unit->context) : op->type;
    const char *text = type_is(wide, LLVMFloatTypeKind) ? "add.rn.f32 $0, $1, 0f80000000;"
                                                        : "add.rn.f64 $0, $1, 0d8000000000000000;";
    Value sum =
        emit_ptx(unit, PTX_PURE, text, wide, VALUES(emit_cast(unit, LLVMFPExt, op->x, wide)));

    sum = emit_cast(unit, LLVMFPTrunc, sum, op->type);
    return emit_select(unit, emit_is_nan(unit, sum), op->x, sum);
}

/* As LLVM's back end does. With -prec-div=0 or -prec-sqrt=0, libNVVM approximates by itself. */
static bool may_approximate(Unit *unit, Value instruction) {
    bool divides = !LLVMIsACallInst(instruction);

    return unit->backend == BACKEND_NVVM && type_is(LLVMTypeOf(instruction), LLVMFloatTypeKind) &&
           has_flag(instruction, LLVMFastMathApproxFunc) &&
           !has_nvvm_option(unit, divides ? "-prec-div=0" : "-prec-sqrt=0") &&
           !(divides && LLVMIsAConstant(LLVMGetOperand(instruction, 1)) &&
             has_flag(instruction, LLVMFastMathAllowReciprocal));
}

static Value approximate_root(Unit *unit, const Operation *op) {
    return emit_nvvm(unit, op, "sqrt.approx", VALUES(op->x));
}

static Value approximate_quotient(Unit *unit, const Operation *op) {
    if (op->x == LLVMConstReal(op->type, 1) && LLVMIsACallInst(op->y) &&
        startswith(value_name(LLVMGetCalledValue(op->y)), "llvm.nvvm.sqrt.approx."))
        return emit_nvvm(unit, op, "rsqrt.approx", VALUES(LLVMGetOperand(op->y, 0)));
    return emit_nvvm(unit, op, "div.approx", VALUES(op->x, op->y));
}

/* Whether some use can tell one NaN from another. Arithmetic cannot. */
static bool shows_bits(Value value, unsigned depth);

static bool user_shows_bits(Value user, unsigned depth) {
    static const char arithmetic[] =
        "@(llvm.@(fma|fmuladd|sqrt|minnum|maxnum|floor|ceil|trunc|rint|nearbyint).|"
        "llvm.nvvm.@(add|mul|div|fma|rcp|?(r)sqrt|ex2|lg2|sin|cos|fmin|fmax|[df]2?(u)@(i|ll)).|"
        "__nv_?(fast_)@(exp|log|sin|cos|tan|pow|?(r)sqrt|erf|fma|fmin|fdiv))*";

    switch (LLVMGetInstructionOpcode(user)) {
    case LLVMFAdd:
    case LLVMFSub:
    case LLVMFMul:
    case LLVMFDiv:
    case LLVMFCmp:
    case LLVMFPExt:
    case LLVMFPTrunc:
    case LLVMFPToSI:
    case LLVMFPToUI:
        return false;
    case LLVMFNeg:
    case LLVMSelect:
    case LLVMPHI:
        return depth == MAX_USE_DEPTH || shows_bits(user, depth + 1);
    case LLVMCall:
        return !matches(arithmetic, value_name(LLVMGetCalledValue(user)));
    default:
        return true;
    }
}

static bool shows_bits(Value value, unsigned depth) {
    if (has_flag(value, LLVMFastMathNoNaNs))
        return false;
    use_foreach (use, value)
        if (user_shows_bits(LLVMGetUser(use), depth))
            return true;
    return false;
}

static bool keeps_nan(Unit *unit, Value instruction) {
    return !has_parts(unit, LLVMTypeOf(instruction)) && shows_bits(instruction, 0);
}

/* In inline PTX, since an optimiser would turn the integer operation back. */
static Value change_sign_bit(Unit *unit, const Operation *op) {
    unsigned width = type_bits(unit, op->type);
    Type bits = integer_type(unit, width);
    Value sign = emit_bits_of(unit, LLVMConstReal(op->type, -0.0));
    Value mask = op->rule->intrinsic ? emit_not(unit, sign) : sign;
    const char *text = arena_printf(unit->arena, "%s.b%u $0, $1, %#jx;", op->rule->other, width,
                                    (uintmax_t)immediate(mask));
    Value x = emit_cast(unit, LLVMBitCast, op->x, bits);

    return emit_cast(unit, LLVMBitCast, emit_ptx(unit, PTX_PURE, text, bits, VALUES(x)), op->type);
}

/*
 * LLVM 7 folds a signalling NaN to an infinity if the narrower type has none of its payload. Any
 * operand may become that constant, but for the result of arithmetic or of a conversion.
 */
static bool may_lose_nan(Unit *unit, Value conversion) {
    Value x = LLVMGetOperand(conversion, 0);
    bool is_computed = LLVMIsABinaryOperator(x) || (LLVMIsACastInst(x) && !LLVMIsABitCastInst(x));

    return is_old_reader(unit) && !is_computed && !has_flag(conversion, LLVMFastMathNoNaNs) &&
           core_has(unit, conversion);
}

static Value narrow_unfolded(Unit *unit, const Operation *op) {
    bool is_half = is_short_float(op->type);
    bool flushes = !is_half && flushes_denormals(unit, op->instruction);
    const char *text = arena_printf(unit->arena, "cvt.rn%s.%s.%s $0, $1;", flushes ? ".ftz" : "",
                                    ptx_real_name(op->type), ptx_real_name(LLVMTypeOf(op->x)));
    Type held = is_half ? integer_type(unit, 16) : op->type;

    return emit_cast(unit, LLVMBitCast, emit_ptx(unit, PTX_PURE, text, held, VALUES(op->x)),
                     op->type);
}

#define ARITHMETIC(code, name)                                                                     \
    {NULL,                                                                                         \
     round_to_nearest,                                                                             \
     RULE_CORE,                                                                                    \
     .other = (name),                                                                              \
     .opcode = (code),                                                                             \
     .applies = must_not_fuse},                                                                    \
    {                                                                                              \
        NULL, emit_short_arithmetic, RULE_CORE, .other = (name), .opcode = (code),                 \
            .applies = has_bfloat_instruction                                                      \
    }

const Rule exactness_rules[] = {
    ARITHMETIC(LLVMFAdd, "add"),
    ARITHMETIC(LLVMFSub, "sub"),
    ARITHMETIC(LLVMFMul, "mul"),
    {"arithmetic.fence", fence, RULE_LANES | RULE_ALWAYS},
    {"sqrt", approximate_root, RULE_CORE, .applies = may_approximate},
    {"nvvm.sqrt.f", approximate_root, RULE_CORE, .applies = may_approximate},
    {NULL, approximate_quotient, RULE_CORE, .opcode = LLVMFDiv, .applies = may_approximate},
    {"fabs", change_sign_bit, RULE_CORE, .other = "and", .applies = keeps_nan},
    {NULL, change_sign_bit, RULE_CORE, .other = "xor", .opcode = LLVMFNeg, .applies = keeps_nan},
    {NULL, narrow_unfolded, RULE_CORE, .opcode = LLVMFPTrunc, .applies = may_lose_nan},
    {0},
};
