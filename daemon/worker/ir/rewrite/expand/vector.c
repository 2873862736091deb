/* Intrinsics that work across a vector's lanes. A GPU keeps each lane in a register of its own. */

#include "daemon/worker/ir/rewrite/expand/expand.h"

static unsigned lane_count(Value vector) {
    return LLVMGetVectorSize(LLVMTypeOf(vector));
}

/* Says where lane `i` of a result comes from. */
typedef Value LaneSource(Unit *unit, const Operation *op, unsigned i);

static Value gather(Unit *unit, const Operation *op, LaneSource *source) {
    unsigned count = LLVMGetVectorSize(op->type);
    Value *lanes = arena_new(unit->arena, Value, count);

    for (unsigned i = 0; i < count; i++)
        lanes[i] = source(unit, op, i);
    return emit_compose(unit, op->type, lanes);
}

#define DEFINE_GATHER(name)                                                                        \
    static LaneSource name##_lane;                                                                 \
    static Value name(Unit *unit, const Operation *op) {                                           \
        return gather(unit, op, name##_lane);                                                      \
    }                                                                                              \
    static Value name##_lane(Unit *unit, const Operation *op, unsigned i)

DEFINE_GATHER(reverse) {
    return emit_lane(unit, op->x, lane_count(op->x) - 1 - i);
}

DEFINE_GATHER(splice) {
    unsigned count = lane_count(op->x);

    i += op->rule->variant == LLVMShl ? immediate(op->z) : count - immediate(op->z);
    return emit_lane(unit, i < count ? op->x : op->y, i % count);
}

DEFINE_GATHER(extract) {
    return emit_lane(unit, op->x, immediate(op->y) + i);
}

DEFINE_GATHER(insert) {
    uint64_t within = i - immediate(op->z);

    return within < lane_count(op->y) ? emit_lane(unit, op->y, within) : emit_lane(unit, op->x, i);
}

DEFINE_GATHER(interleave) {
    unsigned ways = LLVMGetNumArgOperands(op->instruction);

    return emit_lane(unit, LLVMGetOperand(op->instruction, i % ways), i / ways);
}

DEFINE_GATHER(steps) {
    (void)unit;
    return number(lane_type(op->type), i);
}

/* base + i < end, where the sum must not wrap */
DEFINE_GATHER(active_lanes) {
    Value room = emit_intrinsic(unit, "usub.sat", VALUES(op->y, op->x));
    unsigned bits = MAX(width_of(room), 32);

    room = emit_resize(unit, room, bits, false);
    return emit_icmp(unit, number_like(room, i), LLVMIntULT, room);
}

DEFINE_GATHER(partial_sums) {
    Value sum = emit_lane(unit, op->x, i);

    for (; i < lane_count(op->y); i += lane_count(op->x))
        sum = LLVMBuildBinOp(unit->builder, op->rule->variant, sum, emit_lane(unit, op->y, i), "");
    return sum;
}

DEFINE_GATHER(matching_lanes) {
    Value lane = emit_lane(unit, op->x, i), found = number(lane_type(op->type), false);

    for (unsigned j = 0; j < lane_count(op->y); j++)
        found = emit_or(unit, found, emit_icmp(unit, lane, LLVMIntEQ, emit_lane(unit, op->y, j)));
    return emit_and(unit, found, emit_lane(unit, op->z, i));
}

static Value deinterleave(Unit *unit, const Operation *op) {
    unsigned ways = member_count(op->type), count = lane_count(op->x) / ways;
    Value *vectors = arena_new(unit->arena, Value, ways);
    Value *lanes = arena_new(unit->arena, Value, count);

    for (unsigned way = 0; way < ways; way++) {
        for (unsigned i = 0; i < count; i++)
            lanes[i] = emit_lane(unit, op->x, i * ways + way);
        vectors[way] = emit_compose(unit, member_type(op->type, way), lanes);
    }
    return emit_compose(unit, op->type, vectors);
}

/* In order, which is the only right way for floating point. Some begin with a value of their own.
 */
static Value reduce(Unit *unit, const Operation *op) {
    Value vector = op->y ?: op->x, result = op->y ? op->x : emit_lane(unit, vector, 0);

    for (unsigned i = op->y ? 0 : 1; i < lane_count(vector); i++) {
        Value lane = emit_lane(unit, vector, i);

        result = op->rule->other
                     ? emit_intrinsic(unit, op->rule->other, VALUES(result, lane))
                     : LLVMBuildBinOp(unit->builder, op->rule->variant, result, lane, "");
    }
    return result;
}

static Value first_nonzero_lane(Unit *unit, const Operation *op) {
    Value index = number(op->type, lane_count(op->x));

    for (unsigned i = lane_count(op->x); i-- > 0;)
        index = emit_select(unit, emit_is_nonzero(unit, emit_lane(unit, op->x, i)),
                            number(op->type, i), index);
    return index;
}

static Value last_active_lane(Unit *unit, const Operation *op) {
    Value result = op->z;

    for (unsigned i = 0; i < lane_count(op->x); i++) {
        Value active = emit_lane(unit, op->y, i);

        result = emit_select(unit, active, emit_lane(unit, op->x, i), result);
    }
    return result;
}

const Rule vector_rules[] = {
    {"vector.reduce.add", reduce, .variant = LLVMAdd},
    {"vector.reduce.mul", reduce, .variant = LLVMMul},
    {"vector.reduce.and", reduce, .variant = LLVMAnd},
    {"vector.reduce.or", reduce, .variant = LLVMOr},
    {"vector.reduce.xor", reduce, .variant = LLVMXor},
    {"vector.reduce.fadd", reduce, .variant = LLVMFAdd},
    {"vector.reduce.fmul", reduce, .variant = LLVMFMul},
    {"vector.reduce.smax", reduce, .other = "smax"},
    {"vector.reduce.smin", reduce, .other = "smin"},
    {"vector.reduce.umax", reduce, .other = "umax"},
    {"vector.reduce.umin", reduce, .other = "umin"},
    {"vector.reduce.fmax", reduce, .other = "maxnum"},
    {"vector.reduce.fmin", reduce, .other = "minnum"},
    {"vector.reduce.fmaximum", reduce, .other = "maximum"},
    {"vector.reduce.fminimum", reduce, .other = "minimum"},
    {"vector.partial.reduce.add", partial_sums, RULE_ALWAYS, LLVMAdd},
    {"vector.partial.reduce.fadd", partial_sums, RULE_ALWAYS, LLVMFAdd},
    {"vector.splice.left", splice, .variant = LLVMShl},
    {"vector.splice.right", splice, .variant = LLVMLShr},
    {"vector.reverse", reverse},
    {"vector.extract", extract},
    {"vector.insert", insert},
    {"stepvector", steps},
    {"get.active.lane.mask", active_lanes},
    {"experimental.vector.match", matching_lanes, RULE_ALWAYS},
    {"experimental.cttz.elts", first_nonzero_lane},
    {"experimental.vector.extract.last.active", last_active_lane, RULE_ALWAYS},
    {"vector.interleave2", interleave},
    {"vector.deinterleave2", deinterleave},
    {"vector.interleave3", interleave},
    {"vector.deinterleave3", deinterleave},
    {"vector.interleave4", interleave},
    {"vector.deinterleave4", deinterleave},
    {"vector.interleave5", interleave},
    {"vector.deinterleave5", deinterleave},
    {"vector.interleave6", interleave},
    {"vector.deinterleave6", deinterleave},
    {"vector.interleave7", interleave},
    {"vector.deinterleave7", deinterleave},
    {"vector.interleave8", interleave},
    {"vector.deinterleave8", deinterleave},
    {0},
};
