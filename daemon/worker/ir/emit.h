#pragma once

/*
 * Shorthand for the rewrites, which are mostly formulas. Everything is emitted where the unit's
 * builder stands, and operations on constants fold.
 */

#include <llvm-c/Target.h>

#include "daemon/worker/ir/unit.h"

typedef LLVMValueRef Value;
typedef LLVMTypeRef Type;

/* Expands to two arguments: an array of the values, and their number. */
#define VALUES(...) (Value[]){__VA_ARGS__}, ARRAY_SIZE(((Value[]){__VA_ARGS__}))

/* The width of an integer, or of a vector's integers. Zero for other types. */
static inline unsigned integer_bits(Type type) {
    return type_is(lane_type(type), LLVMIntegerTypeKind) ? LLVMGetIntTypeWidth(lane_type(type)) : 0;
}

static inline unsigned width_of(Value integer) {
    return integer_bits(LLVMTypeOf(integer));
}

/* Whether PTX has integers of that width. */
static inline bool is_machine_width(unsigned bits) {
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

/* half or bfloat */
static inline bool is_short_float(Type type) {
    return type_is(type, LLVMHalfTypeKind) || type_is(type, LLVMBFloatTypeKind);
}

/* Wider than double, alone or in a vector. No GPU has these. */
static inline bool is_long_float(Type type) {
    return type_is(lane_type(type), LLVMFP128TypeKind) ||
           type_is(lane_type(type), LLVMX86_FP80TypeKind) ||
           type_is(lane_type(type), LLVMPPC_FP128TypeKind);
}

static inline LLVMTargetDataRef unit_layout(const Unit *unit) {
    return LLVMGetModuleDataLayout(unit->module);
}

static inline unsigned type_bits(const Unit *unit, Type type) {
    return LLVMSizeOfTypeInBits(unit_layout(unit), type);
}

static inline Type integer_type(const Unit *unit, unsigned bits) {
    return LLVMIntTypeInContext(unit->context, bits);
}

static inline Type pointer_type(const Unit *unit, unsigned space) {
    return LLVMPointerTypeInContext(unit->context, space);
}

static inline unsigned space_of(Value pointer) {
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

/* Which operand of a load, a store or an atomic instruction is the address. */
static inline unsigned address_index(Value access) {
    return LLVMIsAStoreInst(access) ? 1 : 0;
}

static inline const char *type_text(Unit *unit, Type type) {
    return unit_take_message(unit, LLVMPrintTypeToString(type));
}

static inline bool is_aggregate(Type type) {
    return type_is(type, LLVMStructTypeKind) || type_is(type, LLVMArrayTypeKind);
}

/* Of a structure or an array. */
unsigned member_count(Type aggregate);
Type member_type(Type aggregate, unsigned index);

/* An integer constant, cut or sign-extended to the type. */
Value number(Type type, int64_t value);

static inline Value number_like(Value model, int64_t value) {
    return number(LLVMTypeOf(model), value);
}

static inline Value number32(const Unit *unit, int64_t value) {
    return number(integer_type(unit, 32), value);
}

#define DEFINE_EMIT(name, opcode)                                                                  \
    static inline Value emit_##name(Unit *unit, Value x, Value y) {                                \
        return LLVMBuildBinOp(unit->builder, opcode, x, y, "");                                    \
    }

DEFINE_EMIT(add, LLVMAdd)
DEFINE_EMIT(sub, LLVMSub)
DEFINE_EMIT(mul, LLVMMul)
DEFINE_EMIT(and, LLVMAnd)
DEFINE_EMIT(or, LLVMOr)
DEFINE_EMIT(xor, LLVMXor)
DEFINE_EMIT(shl, LLVMShl)
DEFINE_EMIT(lshr, LLVMLShr)

static inline Value emit_shl_by(Unit *unit, Value x, unsigned bits) {
    return emit_shl(unit, x, number_like(x, bits));
}

static inline Value emit_lshr_by(Unit *unit, Value x, unsigned bits) {
    return emit_lshr(unit, x, number_like(x, bits));
}

static inline Value largest_integer(Unit *unit, Type type, bool is_signed) {
    Value sign = emit_shl_by(unit, number(type, is_signed), integer_bits(type) - 1);

    return emit_xor(unit, number(type, -1), sign);
}

static inline Value emit_not(Unit *unit, Value x) {
    return emit_xor(unit, x, number_like(x, -1));
}

static inline Value emit_negate(Unit *unit, Value x) {
    return emit_sub(unit, number_like(x, 0), x);
}

static inline Value emit_icmp(Unit *unit, Value x, LLVMIntPredicate predicate, Value y) {
    return LLVMBuildICmp(unit->builder, predicate, x, y, "");
}

static inline Value emit_fcmp(Unit *unit, Value x, LLVMRealPredicate predicate, Value y) {
    return LLVMBuildFCmp(unit->builder, predicate, x, y, "");
}

static inline Value emit_is_negative(Unit *unit, Value x) {
    return emit_icmp(unit, x, LLVMIntSLT, number_like(x, 0));
}

static inline Value emit_is_nonzero(Unit *unit, Value x) {
    return emit_icmp(unit, x, LLVMIntNE, number_like(x, 0));
}

static inline Value emit_is_nan(Unit *unit, Value x) {
    return emit_fcmp(unit, x, LLVMRealUNO, x);
}

static inline Value emit_select(Unit *unit, Value condition, Value then, Value otherwise) {
    return LLVMBuildSelect(unit->builder, condition, then, otherwise, "");
}

static inline Value emit_negate_if(Unit *unit, Value condition, Value x) {
    return emit_select(unit, condition, emit_negate(unit, x), x);
}

static inline Value emit_magnitude(Unit *unit, Value x) {
    return emit_negate_if(unit, emit_is_negative(unit, x), x);
}

/* x if the comparison holds, else y: a minimum or a maximum. */
static inline Value emit_extreme(Unit *unit, Value x, LLVMIntPredicate predicate, Value y) {
    return emit_select(unit, emit_icmp(unit, x, predicate, y), x, y);
}

static inline Value emit_cast(Unit *unit, LLVMOpcode opcode, Value x, Type type) {
    return LLVMBuildCast(unit->builder, opcode, x, type, "");
}

/* Extends or truncates an integer. */
static inline Value emit_resize(Unit *unit, Value x, unsigned bits, bool is_signed) {
    return LLVMBuildIntCast2(unit->builder, x, integer_type(unit, bits), is_signed, "");
}

static inline Value emit_to_space(Unit *unit, Value pointer, unsigned space) {
    return emit_cast(unit, LLVMAddrSpaceCast, pointer, pointer_type(unit, space));
}

static inline Value emit_offset(Unit *unit, Value pointer, Value bytes) {
    return LLVMBuildGEP2(unit->builder, integer_type(unit, 8), pointer, &bytes, 1, "");
}

static inline Value emit_member(Unit *unit, Value aggregate, unsigned index) {
    return LLVMBuildExtractValue(unit->builder, aggregate, index, "");
}

static inline Value emit_lane(Unit *unit, Value vector, unsigned index) {
    return LLVMBuildExtractElement(unit->builder, vector, number32(unit, index), "");
}

/* A vector, structure or array, from all of its parts. */
Value emit_compose(Unit *unit, Type type, Value *parts);
/* Between a scalar or a vector and the integer with the same bits. */
Value emit_bits_of(Unit *unit, Value x);
Value emit_from_bits(Unit *unit, Value bits, Type type);
/* Rounds a pointer down to a multiple of a power of two. */
Value emit_align_down(Unit *unit, Value pointer, unsigned alignment);

Value emit_load(Unit *unit, Type type, Value pointer, unsigned alignment);
Value emit_store(Unit *unit, Value x, Value pointer, unsigned alignment);
/* Puts the builder after the allocas that a function starts with. */
void position_at_start(Unit *unit, Value function);
/* In the entry block of the current function, so that a loop reuses it. */
Value emit_variable(Unit *unit, Type type);

LLVMAttributeRef new_attribute(const Unit *unit, const char *name);

/* Declares the function if the module lacks it. */
Value emit_call(Unit *unit, const char *name, Type result, Value *arguments, unsigned count);
/* For an intrinsic, named without "llvm.", that is overloaded on its first argument alone. */
Value emit_intrinsic(Unit *unit, const char *name, Value *arguments, unsigned count);

typedef enum PtxEffect {
    PTX_PURE,       /* may be moved, merged and dropped */
    PTX_ORDERED,    /* keeps its place among all accesses to memory */
    PTX_CONVERGENT, /* also stays where all of a warp's threads reach it */
} PtxEffect;

/* Inline PTX. $0 and up are the result, or its members, and then the arguments. */
Value emit_ptx(Unit *unit, PtxEffect effect, const char *text, Type result, Value *arguments,
               unsigned count);
/* The same integer of 16, 32 or 64 bits, about which an optimiser knows nothing. */
Value emit_opaque(Unit *unit, Value word);
/* Likewise for any scalar of up to 64 bits. */
Value emit_hidden(Unit *unit, Value x);

/*
 * LLVM-C cannot split a block, so what needs branches is emitted into a function that is always
 * inlined. `name` must tell all that the body depends on: each name's body is emitted once. The
 * body returns the function's result, or NULL.
 */
typedef Value HelperBody(Unit *unit, Value *parameters, const void *context);
Value emit_helper_call(Unit *unit, const char *name, HelperBody *body, const void *context,
                       Type result, Value *arguments, unsigned count);

/* For a helper's body: a new block at its end, and an early return. */
LLVMBasicBlockRef emit_block(Unit *unit);
void emit_return(Unit *unit, Value result);

/* A loop of one block, for a helper's body. Zero is a loop that has not begun. */
typedef struct Loop {
    LLVMBasicBlockRef before, body;
} Loop;

/* The first variable begins the loop. All of them come before anything else in it. */
Value loop_variable(Unit *unit, Loop *loop, Value initial);
void loop_update(Loop *loop, Value variable, Value next);
void loop_until(Unit *unit, Loop *loop, Value done);

/* Gives the uses of an instruction to a value, and erases it. */
void replace_instruction(Value instruction, Value replacement);
/* Gives a new function or variable the name, linkage, metadata and uses of an old one. */
void succeed_global(Unit *unit, Value old, Value new);
