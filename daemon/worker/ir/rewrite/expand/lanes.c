/* Operations on vectors and aggregates become operations on their parts. */

#include "daemon/worker/ir/core.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

static bool is_vector(Value value) {
    return type_is(LLVMTypeOf(value), LLVMVectorTypeKind);
}

/* Any vector or aggregate that is outside the core, or whose operation is. */
static Value by_lanes(Unit *unit, const Operation *op) {
    if (!is_vector(op->instruction))
        return NULL;

    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(op->type));
    Operation lane = *op;

    lane.type = lane_type(op->type);
    for (unsigned i = 0; i < LLVMGetVectorSize(op->type); i++) {
        for (unsigned j = 0; j < MAX_RULE_OPERANDS && op->operands[j]; j++)
            if (is_vector(op->operands[j]))
                lane.operands[j] = emit_any_lane(unit, op->operands[j], i);
        lanes[i] = emit_again(unit, &lane);
    }
    return emit_any_vector(unit, op->type, lanes);
}

/* For what works on any part, such as a pair of halves, when the operands have the result's type.
 */
static Value by_parts(Unit *unit, const Operation *op) {
    bool chooses = op->rule->opcode == LLVMSelect;

    if (!(is_aggregate(op->type) || has_parts(unit, op->type)) || (chooses && is_vector(op->x)))
        return NULL;

    Value *parts = arena_new(unit->arena, Value, part_count(unit, op->type) + 1);
    Operation part = *op;

    for (unsigned i = 0; i < part_count(unit, op->type); i++) {
        part.type = part_type(unit, op->type, i);
        for (unsigned j = chooses; j < MAX_RULE_OPERANDS && op->operands[j]; j++)
            part.operands[j] = emit_part(unit, op->operands[j], i);
        parts[i] = emit_again(unit, &part);
    }
    return emit_join(unit, op->type, parts);
}

static Value *emit_halves(Unit *unit, Value wide) {
    Value *halves = arena_new(unit->arena, Value, 2);

    for (unsigned i = 0; i < 2; i++)
        halves[i] = emit_resize(unit, i ? emit_lshr_by(unit, wide, 64) : wide, 64, false);
    return halves;
}

/* An i128 has no parts, but CUDA 12.4 can hang on one that goes round a loop with two entries. */
static Value split_phi(Unit *unit, const Operation *op) {
    bool is_wide = op->type == integer_type(unit, 128);

    if (!is_wide && !is_aggregate(op->type) && !has_parts(unit, op->type))
        return NULL;

    unsigned count = is_wide ? 2 : part_count(unit, op->type);
    Value *phis = arena_new(unit->arena, Value, count + 1), after = op->instruction;
    Map given = {0}; /* a block with several edges must give the same values on each */

    for (unsigned i = 0; i < count; i++)
        phis[i] = LLVMBuildPhi(unit->builder,
                               is_wide ? integer_type(unit, 64) : part_type(unit, op->type, i), "");
    for (unsigned edge = 0; edge < LLVMCountIncoming(op->instruction); edge++) {
        LLVMBasicBlockRef from = LLVMGetIncomingBlock(op->instruction, edge);
        MapValue *parts = map_slot(unit->arena, &given, from);

        LLVMPositionBuilderBefore(unit->builder, LLVMGetBasicBlockTerminator(from));
        parts->pointer = parts->pointer
                             ?: (is_wide ? emit_halves : emit_parts)(
                                    unit, LLVMGetIncomingValue(op->instruction, edge));
        for (unsigned i = 0; i < count; i++)
            LLVMAddIncoming(phis[i], (Value *)parts->pointer + i, &from, 1);
    }
    while (LLVMIsAPHINode(after))
        after = LLVMGetNextInstruction(after);
    LLVMPositionBuilderBefore(unit->builder, after);
    return is_wide ? emit_slice(unit, (Values){phis, 2, 2}, 0, 128)
                   : emit_join(unit, op->type, phis);
}

static Value extract_member(Unit *unit, const Operation *op) {
    Value member = op->x;

    for (unsigned i = 0; i < LLVMGetNumIndices(op->instruction); i++)
        member = (has_parts(unit, LLVMTypeOf(member)) ? emit_part : emit_member)(
            unit, member, LLVMGetIndices(op->instruction)[i]);
    return member;
}

static Value with_member(Unit *unit, const Operation *op, Value whole, unsigned depth) {
    if (depth == LLVMGetNumIndices(op->instruction))
        return op->y;

    unsigned index = LLVMGetIndices(op->instruction)[depth];
    bool split = has_parts(unit, LLVMTypeOf(whole));
    Value member =
        with_member(unit, op, (split ? emit_part : emit_member)(unit, whole, index), depth + 1);

    if (!split)
        return LLVMBuildInsertValue(unit->builder, whole, member, index, "");
    if (depth == 0)
        return emit_with_part(unit, op->instruction, whole, index, member);

    Value *parts = emit_parts(unit, whole);

    parts[index] = member;
    return emit_join(unit, LLVMTypeOf(whole), parts);
}

static Value insert_member(Unit *unit, const Operation *op) {
    return with_member(unit, op, op->x, 0);
}

static bool is_lane_of(Value index, Value vector) {
    return LLVMIsAConstantInt(index) && width_of(index) <= 64 &&
           immediate(index) < LLVMGetVectorSize(LLVMTypeOf(vector));
}

/* A lane that is chosen at run time is selected: a back end would index a copy on the stack. */
static Value extract_lane(Unit *unit, const Operation *op) {
    if (is_lane_of(op->y, op->x))
        return emit_any_lane(unit, op->x, immediate(op->y));

    Value index = emit_resize(unit, op->y, 32, false), result = emit_any_lane(unit, op->x, 0);

    for (unsigned i = 1; i < LLVMGetVectorSize(LLVMTypeOf(op->x)); i++) {
        Value lane = emit_any_lane(unit, op->x, i);

        result =
            emit_select(unit, emit_icmp(unit, index, LLVMIntEQ, number32(unit, i)), lane, result);
    }
    return result;
}

/* LLVM 7 cannot take the bits of a pair that it has put together itself. */
static Value insert_into_pair(Unit *unit, const Operation *op, unsigned index) {
    Value lanes[2];

    lanes[index] = emit_bits_of(unit, op->y);
    lanes[!index] =
        LLVMIsUndef(op->x) ? lanes[index] : emit_bits_of(unit, emit_lane(unit, op->x, !index));

    Value bits = emit_ptx(unit, PTX_PURE, "mov.b32 $0, {$1, $2};", integer_type(unit, 32), lanes,
                          ARRAY_SIZE(lanes));

    return emit_cast(unit, LLVMBitCast, bits, op->type);
}

static Value insert_known_lane(Unit *unit, const Operation *op, unsigned index) {
    if (!has_parts(unit, op->type))
        return insert_into_pair(unit, op, index);
    if (part_type(unit, op->type, 0) == lane_type(op->type))
        return emit_with_part(unit, op->instruction, op->x, index, op->y);

    Value pair = LLVMBuildInsertElement(unit->builder, emit_part(unit, op->x, index / 2), op->y,
                                        number32(unit, index % 2), "");

    return emit_with_part(unit, op->instruction, op->x, index / 2, pair);
}

static Value insert_lane(Unit *unit, const Operation *op) {
    if (is_lane_of(op->z, op->x))
        return insert_known_lane(unit, op, immediate(op->z));

    Value index = emit_resize(unit, op->z, 32, false);
    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(op->type));

    for (unsigned i = 0; i < LLVMGetVectorSize(op->type); i++) {
        Value lane = emit_any_lane(unit, op->x, i);

        lanes[i] =
            emit_select(unit, emit_icmp(unit, index, LLVMIntEQ, number32(unit, i)), op->y, lane);
    }
    return emit_any_vector(unit, op->type, lanes);
}

static Value shuffle(Unit *unit, const Operation *op) {
    unsigned count = LLVMGetVectorSize(LLVMTypeOf(op->x));
    Value *lanes = arena_new(unit->arena, Value, LLVMGetVectorSize(op->type));

    for (unsigned i = 0; i < LLVMGetVectorSize(op->type); i++) {
        int lane = LLVMGetMaskValue(op->instruction, i);

        lanes[i] = lane == LLVMGetUndefMaskElem()
                       ? LLVMGetUndef(lane_type(op->type))
                       : emit_any_lane(unit, (unsigned)lane < count ? op->x : op->y, lane % count);
    }
    return emit_any_vector(unit, op->type, lanes);
}

static Value reinterpret(Unit *unit, const Operation *op) {
    if (LLVMTypeOf(op->x) == op->type)
        return op->x;
    if (type_is(lane_type(op->type), LLVMPointerTypeKind)) /* between ptr and <1 x ptr> */
        return is_vector(op->x) ? emit_part(unit, op->x, 0)
                                : emit_join(unit, op->type, (Value[]){op->x});
    return emit_from_pieces(unit, emit_pieces(unit, op->x), op->type);
}

/* Inline PTX takes a small vector in one register, which an integer or its only lane names too. */
static Type register_for(Unit *unit, Type type) {
    if (type_is(type, LLVMStructTypeKind) && has_parts(unit, type)) {
        Type *members = arena_new(unit->arena, Type, member_count(type));

        for (unsigned i = 0; i < member_count(type); i++)
            members[i] = register_for(unit, member_type(type, i));
        return LLVMStructTypeInContext(unit->context, members, member_count(type), false);
    }
    if (!type_is(type, LLVMVectorTypeKind))
        return type;
    if (LLVMGetVectorSize(type) == 1)
        return lane_type(type);
    return is_machine_width(type_bits(unit, type)) && !type_is(lane_type(type), LLVMPointerTypeKind)
               ? integer_type(unit, type_bits(unit, type))
               : type;
}

static Value from_registers(Unit *unit, Value value, Type type) {
    if (LLVMTypeOf(value) == type || !type_is(type, LLVMStructTypeKind))
        return emit_cast(unit, LLVMBitCast, value, type);

    Value *members = arena_new(unit->arena, Value, member_count(type));

    for (unsigned i = 0; i < member_count(type); i++)
        members[i] = from_registers(unit, emit_member(unit, value, i), member_type(type, i));
    return emit_compose(unit, type, members);
}

static Value retype_assembly(Unit *unit, const Operation *op) {
    Value code = LLVMGetCalledValue(op->instruction);
    unsigned count = LLVMGetNumArgOperands(op->instruction);
    Value *arguments = arena_new(unit->arena, Value, count + 1);
    Type *types = arena_new(unit->arena, Type, count + 1);
    size_t size, constraints_size;

    for (unsigned i = 0; i < count; i++) {
        types[i] = register_for(unit, LLVMTypeOf(LLVMGetOperand(op->instruction, i)));
        arguments[i] = emit_cast(unit, LLVMBitCast, LLVMGetOperand(op->instruction, i), types[i]);
    }

    Type signature = LLVMFunctionType(register_for(unit, op->type), types, count, false);

    if (signature == LLVMGetCalledFunctionType(op->instruction))
        return NULL;

    const char *text = LLVMGetInlineAsmAsmString(code, &size);
    const char *constraints = LLVMGetInlineAsmConstraintString(code, &constraints_size);
    Attributes attributes = attributes_of(unit->arena, op->instruction, LLVMAttributeFunctionIndex);

    code = LLVMGetInlineAsm(signature, text, size, constraints, constraints_size,
                            LLVMGetInlineAsmHasSideEffects(code), false, LLVMInlineAsmDialectATT,
                            false);

    Value call = LLVMBuildCall2(unit->builder, signature, code, arguments, count, "");

    array_foreach (attribute, &attributes)
        LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, *attribute);
    return from_registers(unit, call, op->type);
}

static bool is_assembly_with_parts(Unit *unit, Value call) {
    return LLVMIsAInlineAsm(LLVMGetCalledValue(call)) && involves_parts(unit, call);
}

/* The list has these for the boundaries, where resolve_parts() needs them. */
static bool works_on_parts(Unit *unit, Value instruction) {
    return has_parts(unit, LLVMTypeOf(LLVMGetOperand(instruction, 0))) ||
           !core_has(unit, instruction);
}

const Rule lane_rules[] = {
    LOWER(LLVMPHI, split_phi),
    LOWER(LLVMSelect, by_parts),
    LOWER(LLVMFreeze, by_parts),
    LOWER(LLVMFNeg, by_parts),
    LOWER(LLVMFAdd, by_parts),
    LOWER(LLVMFSub, by_parts),
    LOWER(LLVMFMul, by_parts),
    LOWER(LLVMShuffleVector, shuffle),
    LOWER(LLVMBitCast, reinterpret),
    {NULL, extract_member, RULE_CORE, .opcode = LLVMExtractValue, .applies = works_on_parts},
    {NULL, insert_member, RULE_CORE, .opcode = LLVMInsertValue, .applies = works_on_parts},
    {NULL, extract_lane, RULE_CORE, .opcode = LLVMExtractElement, .applies = works_on_parts},
    {NULL, insert_lane, RULE_CORE, .opcode = LLVMInsertElement, .applies = works_on_parts},
    {NULL, retype_assembly, RULE_CORE, .opcode = LLVMCall, .applies = is_assembly_with_parts},
    {"fma", by_parts, RULE_CORE},
    {"fmuladd", by_parts, RULE_CORE},
    LOWER(ANY_ARITHMETIC, by_lanes),
    {0},
};
