/*
 * tests/e2e/ir/test_core.py reads the two enumerations and the table from this file, and executes
 * every pair. So a pair cannot be listed without being tested.
 */

#include "daemon/worker/ir/core.h"

#include "daemon/worker/ir/emit.h"

#define MAX_OFFSETS 8

typedef enum TypeSet {
    I1 = 1 << 0,
    I8 = 1 << 1,
    I16 = 1 << 2,
    I32 = 1 << 3,
    I64 = 1 << 4,
    I128 = 1 << 5,
    HALF = 1 << 6,
    BFLOAT = 1 << 7,
    FLOAT = 1 << 8,
    DOUBLE = 1 << 9,
    PTR = 1 << 10,
    HALF_X2 = 1 << 11,
    BFLOAT_X2 = 1 << 12,
    I32_X2 = 1 << 13,
    I32_X4 = 1 << 14,
    I64_X2 = 1 << 15,
    FLOAT_X2 = 1 << 16,
    FLOAT_X4 = 1 << 17,
    DOUBLE_X2 = 1 << 18,
    AGGREGATE = 1 << 19, /* of scalars */

    WORD = I8 | I16 | I32 | I64,
    INTEGER = WORD | I128,
    REAL = HALF | FLOAT | DOUBLE,
    SCALAR = I1 | INTEGER | REAL | BFLOAT | PTR,
    /* PTX has these only in loads, stores and parameters. */
    MEMORY_VECTOR = I32_X2 | I32_X4 | I64_X2 | FLOAT_X2 | FLOAT_X4 | DOUBLE_X2,
} TypeSet;

typedef enum Condition {
    ALWAYS,
    MODERN,    /* not for libNVVM's LLVM 7 */
    LLVM_ONLY, /* nvcc gives libNVVM no bfloat, and it fails on some */
    PASSING,   /* only in text that passes through: LLVM 7 can hang on these in odd loops */
    ON_STACK,  /* the same, and in a variable: ld.global.nc has no form for i1 */
} Condition;

/* The type is that of the first operand, or of the value that is loaded, chosen or made. */
static const struct {
    LLVMOpcode opcode;
    TypeSet types, results; /* results only of a cast */
    Condition condition;
} core[] = {
    {LLVMLoad, INTEGER | REAL | BFLOAT | PTR | MEMORY_VECTOR},
    {LLVMLoad, I1, .condition = ON_STACK},
    {LLVMStore, INTEGER | REAL | BFLOAT | PTR | MEMORY_VECTOR},
    {LLVMStore, I1, .condition = ON_STACK},
    {LLVMGetElementPtr, WORD}, /* of each index */
    {LLVMPHI, (SCALAR & ~I128) | HALF_X2},
    {LLVMPHI, AGGREGATE, .condition = PASSING},
    {LLVMPHI, I128 | BFLOAT_X2, .condition = MODERN},
    {LLVMSelect, SCALAR | HALF_X2},
    {LLVMSelect, AGGREGATE, .condition = PASSING},
    {LLVMSelect, BFLOAT_X2, .condition = MODERN},
    {LLVMSwitch, WORD},
    {LLVMFreeze, SCALAR | HALF_X2 | BFLOAT_X2, .condition = MODERN},
    {LLVMExtractValue, AGGREGATE},
    {LLVMInsertValue, AGGREGATE},
    {LLVMExtractElement, HALF_X2 | MEMORY_VECTOR}, /* all at a constant index */
    {LLVMExtractElement, BFLOAT_X2, .condition = MODERN},
    {LLVMInsertElement, MEMORY_VECTOR},
    {LLVMInsertElement, HALF_X2 | BFLOAT_X2, .condition = MODERN},

    {LLVMAdd, INTEGER},
    {LLVMSub, INTEGER},
    {LLVMMul, INTEGER},
    {LLVMUDiv, INTEGER},
    {LLVMSDiv, INTEGER},
    {LLVMURem, INTEGER},
    {LLVMSRem, INTEGER},
    {LLVMShl, INTEGER},
    {LLVMLShr, INTEGER},
    {LLVMAShr, INTEGER},
    {LLVMAnd, I1 | INTEGER},
    {LLVMOr, I1 | INTEGER},
    {LLVMXor, I1 | INTEGER},
    {LLVMICmp, I1 | INTEGER | PTR},

    {LLVMFAdd, REAL | HALF_X2},
    {LLVMFSub, REAL | HALF_X2},
    {LLVMFMul, REAL | HALF_X2},
    {LLVMFDiv, REAL},
    {LLVMFNeg, REAL | HALF_X2},
    {LLVMFCmp, REAL},
    {LLVMFAdd, BFLOAT | BFLOAT_X2, .condition = LLVM_ONLY},
    {LLVMFSub, BFLOAT | BFLOAT_X2, .condition = LLVM_ONLY},
    {LLVMFMul, BFLOAT | BFLOAT_X2, .condition = LLVM_ONLY},
    {LLVMFCmp, BFLOAT, .condition = LLVM_ONLY},

    {LLVMTrunc, INTEGER, I1 | WORD},
    {LLVMZExt, I1 | WORD, INTEGER},
    {LLVMSExt, I1 | WORD, INTEGER},
    {LLVMFPTrunc, FLOAT | DOUBLE, HALF | FLOAT},
    {LLVMFPTrunc, FLOAT | DOUBLE, BFLOAT, LLVM_ONLY},
    {LLVMFPExt, HALF | FLOAT, FLOAT | DOUBLE},
    {LLVMFPExt, BFLOAT, FLOAT | DOUBLE, LLVM_ONLY},
    {LLVMFPToSI, REAL, WORD},
    {LLVMFPToUI, REAL, WORD},
    {LLVMSIToFP, WORD, REAL},
    {LLVMUIToFP, WORD, REAL},
    {LLVMPtrToInt, PTR, WORD},
    {LLVMIntToPtr, WORD, PTR},
    {LLVMAddrSpaceCast, PTR, PTR},
    {LLVMBitCast, PTR, PTR},
    {LLVMBitCast, I16 | I32 | I64, REAL | BFLOAT | HALF_X2},
    {LLVMBitCast, REAL | BFLOAT | HALF_X2, I16 | I32 | I64},
    {LLVMBitCast, I32, BFLOAT_X2, MODERN},
    {LLVMBitCast, BFLOAT_X2, I32, MODERN},
};

static TypeSet classify(Type type);

static TypeSet classify_vector(Type type) {
    static const struct {
        TypeSet lane, two, four;
    } vectors[] = {
        {HALF, HALF_X2}, {BFLOAT, BFLOAT_X2},         {I32, I32_X2, I32_X4},
        {I64, I64_X2},   {FLOAT, FLOAT_X2, FLOAT_X4}, {DOUBLE, DOUBLE_X2},
    };
    unsigned count = LLVMGetVectorSize(type);

    for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
        if (vectors[i].lane == classify(lane_type(type)))
            return count == 2 ? vectors[i].two : count == 4 ? vectors[i].four : 0;
    return 0;
}

/* An array that is empty has no members, but can still align what holds it. */
static bool is_made_of_scalars(Type type, bool even_if_empty) {
    if (type_is(type, LLVMArrayTypeKind))
        return (!even_if_empty && !member_count(type)) ||
               is_made_of_scalars(member_type(type, 0), even_if_empty);
    if (!type_is(type, LLVMStructTypeKind))
        return classify(type) & SCALAR;
    for (unsigned i = 0; i < member_count(type); i++)
        if (!is_made_of_scalars(member_type(type, i), even_if_empty))
            return false;
    return true;
}

/* One bit of the set, or none. */
static TypeSet classify(Type type) {
    unsigned bits;

    switch (LLVMGetTypeKind(type)) {
    case LLVMIntegerTypeKind:
        bits = LLVMGetIntTypeWidth(type);
        return bits == 1 ? I1 : is_machine_width(bits) || bits == 128 ? I8 * bits / 8 : 0;
    case LLVMHalfTypeKind:
        return HALF;
    case LLVMBFloatTypeKind:
        return BFLOAT;
    case LLVMFloatTypeKind:
        return FLOAT;
    case LLVMDoubleTypeKind:
        return DOUBLE;
    case LLVMPointerTypeKind:
        return PTR;
    case LLVMVectorTypeKind:
        return classify_vector(type);
    case LLVMStructTypeKind:
    case LLVMArrayTypeKind:
        return is_made_of_scalars(type, false) ? AGGREGATE : 0;
    default:
        return 0;
    }
}

bool is_core_type(const Unit *unit, Type type) {
    return classify(type) & (SCALAR | HALF_X2 | AGGREGATE | (is_old_reader(unit) ? 0 : BFLOAT_X2));
}

bool has_core_layout(Type type) {
    return is_made_of_scalars(type, true);
}

static bool is_on_stack(Value access) {
    Value address = LLVMGetOperand(access, address_index(access));

    for (unsigned i = 0; i < MAX_OFFSETS && LLVMIsAGetElementPtrInst(address); i++)
        address = LLVMGetOperand(address, 0);
    return LLVMIsAAllocaInst(address);
}

static bool holds(const Unit *unit, Condition condition, Value instruction) {
    switch (condition) {
    case MODERN:
        return !is_old_reader(unit);
    case LLVM_ONLY:
        return unit->backend == BACKEND_LLVM;
    case PASSING:
    case ON_STACK:
        return unit->backend == BACKEND_NVVM && !unit->differs &&
               (condition == PASSING || is_on_stack(instruction));
    default:
        return true;
    }
}

/* Every instruction is looked up several times, so the search starts where it can first end. */
static size_t first_row(LLVMOpcode opcode) {
    static uint8_t rows[UINT8_MAX];

    while (rows[opcode] < ARRAY_SIZE(core) && core[rows[opcode]].opcode != opcode)
        rows[opcode]++;
    return rows[opcode];
}

static bool is_listed(const Unit *unit, Value instruction, TypeSet type) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);

    for (size_t i = first_row(opcode); i < ARRAY_SIZE(core); i++)
        if (core[i].opcode == opcode && core[i].types & type &&
            (!core[i].results || core[i].results & classify(LLVMTypeOf(instruction))) &&
            holds(unit, core[i].condition, instruction))
            return true;
    return false;
}

static TypeSet operand_type(Value instruction, unsigned index) {
    return classify(LLVMTypeOf(LLVMGetOperand(instruction, index)));
}

static bool has_access(const Unit *unit, Value access, Type type) {
    if (type_is(type, LLVMVectorTypeKind) && 8 * LLVMGetAlignment(access) < type_bits(unit, type))
        return false;
    return is_listed(unit, access, classify(type));
}

static bool has_address(const Unit *unit, Value gep) {
    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++)
        if (!is_listed(unit, gep, operand_type(gep, i)))
            return false;
    return operand_type(gep, 0) == PTR && has_core_layout(LLVMGetGEPSourceElementType(gep));
}

static bool has_lane(const Unit *unit, Value instruction) {
    Value index = LLVMGetOperand(instruction, LLVMGetNumOperands(instruction) - 1);

    return LLVMIsAConstantInt(index) && width_of(index) <= 64 &&
           is_listed(unit, instruction, operand_type(instruction, 0));
}

bool core_has(const Unit *unit, Value instruction) {
    switch (LLVMGetInstructionOpcode(instruction)) {
    /* These compute nothing, or have rules of their own: see rewrite/memory and rewrite/atomic. */
    case LLVMBr:
    case LLVMUnreachable:
    case LLVMRet:
    case LLVMCall:
    case LLVMAlloca:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
        return true;
    case LLVMLoad:
        return has_access(unit, instruction, LLVMTypeOf(instruction));
    case LLVMStore:
        return has_access(unit, instruction, LLVMTypeOf(LLVMGetOperand(instruction, 0)));
    case LLVMGetElementPtr:
        return has_address(unit, instruction);
    case LLVMExtractElement:
    case LLVMInsertElement:
        return has_lane(unit, instruction);
    case LLVMPHI:
    case LLVMSelect:
        return is_listed(unit, instruction, classify(LLVMTypeOf(instruction))) &&
               (LLVMIsAPHINode(instruction) || operand_type(instruction, 0) == I1);
    default:
        return LLVMGetNumOperands(instruction) &&
               is_listed(unit, instruction, operand_type(instruction, 0));
    }
}
