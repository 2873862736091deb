/* Hints, traps, clocks, variadic arguments and the variants of memcpy. */

#include "daemon/worker/ir/rewrite/expand/expand.h"
#include "daemon/worker/ir/rewrite/value/parts.h"

static Value drop(Unit *unit, const Operation *op) {
    return type_is(op->type, LLVMVoidTypeKind) ? number32(unit, 0) : LLVMConstNull(op->type);
}

static Value first_operand(Unit *unit, const Operation *op) {
    (void)unit;
    return op->x;
}

static Value one(Unit *unit, const Operation *op) {
    (void)unit;
    return number(op->type, 1);
}

static Value call_other(Unit *unit, const Operation *op) {
    return emit_call(unit, op->rule->other, op->type, NULL, 0);
}

static Value breakpoint(Unit *unit, const Operation *op) {
    return emit_ptx(unit, PTX_ORDERED, "brkpt;", op->type, NULL, 0);
}

/* On a GPU these are always inline, so the call only changes its callee. */
static Value as_ordinary(Unit *unit, const Operation *op) {
    bool copies = type_is(LLVMTypeOf(op->y), LLVMPointerTypeKind);
    Type types[] = {LLVMTypeOf(op->x), LLVMTypeOf(copies ? op->y : op->z), LLVMTypeOf(op->z)};
    unsigned id = LLVMLookupIntrinsicID(op->rule->other, strlen(op->rule->other));
    Value call = LLVMInstructionClone(op->instruction);

    LLVMSetOperand(call, LLVMGetNumOperands(call) - 1,
                   LLVMGetIntrinsicDeclaration(unit->module, id, types, copies ? 3 : 2));
    LLVMInsertIntoBuilder(unit->builder, call);
    return call;
}

static bool fills_volatile(const Operation *op) {
    return immediate(LLVMGetOperand(op->instruction, 3));
}

static Value fill_body(Unit *unit, Value *parameters, const void *operation) {
    const Operation *op = operation;
    Value start = parameters[0], count = parameters[2];
    Value pattern = emit_from_words(unit, parameters[1], LLVMTypeOf(op->y));
    LLVMBasicBlockRef empty = emit_block(unit), filling = emit_block(unit);
    Loop loop = {0};

    LLVMBuildCondBr(unit->builder, emit_is_nonzero(unit, count), filling, empty);
    LLVMPositionBuilderAtEnd(unit->builder, empty);
    emit_return(unit, NULL);
    LLVMPositionBuilderAtEnd(unit->builder, filling);

    Value index = loop_variable(unit, &loop, number_like(count, 0));
    Value place = LLVMBuildGEP2(unit->builder, LLVMTypeOf(pattern), start, &index, 1, "");
    Value next = emit_add(unit, index, number_like(index, 1));

    LLVMSetVolatile(emit_store(unit, pattern, place, 1), fills_volatile(op));
    loop_update(&loop, index, next);
    loop_until(unit, &loop, emit_icmp(unit, next, LLVMIntEQ, count));
    return NULL;
}

static Value fill_with_pattern(Unit *unit, const Operation *op) {
    const char *name = arena_printf(unit->arena, "fill_%d_%u_%s", fills_volatile(op),
                                    space_of(op->x), type_text(unit, LLVMTypeOf(op->y)));

    return emit_helper_call(
        unit, name, fill_body, op, op->type,
        VALUES(op->x, emit_to_words(unit, op->y), emit_resize(unit, op->z, 64, false)));
}

static Value load_relative(Unit *unit, const Operation *op) {
    Value entry = emit_offset(unit, op->x, op->y);

    return emit_offset(unit, op->x, emit_load(unit, integer_type(unit, 32), entry, 4));
}

/* A va_list is a pointer into the buffer of variadic.h. */

static Value load_list(Unit *unit, Value list) {
    return LLVMBuildLoad2(unit->builder, pointer_type(unit, SPACE_GENERIC), list, "");
}

static Value copy_list(Unit *unit, const Operation *op) {
    return LLVMBuildStore(unit->builder, load_list(unit, op->y), op->x);
}

static Value next_argument(Unit *unit, const Operation *op) {
    unsigned alignment = LLVMABIAlignmentOfType(unit_layout(unit), op->type);
    Value size = number32(unit, LLVMABISizeOfType(unit_layout(unit), op->type));
    Value place = emit_offset(unit, load_list(unit, op->x), number32(unit, alignment - 1));

    place = emit_align_down(unit, place, alignment);
    LLVMBuildStore(unit->builder, emit_offset(unit, place, size), op->x);
    return emit_load(unit, op->type, place, alignment);
}

const Rule misc_rules[] = {
    {"annotation", first_operand},
    {"ptr.annotation", first_operand},
    {"launder.invariant.group", first_operand},
    {"strip.invariant.group", first_operand},
    {"ssa.copy", first_operand},
    {"preserve.static.offset", first_operand},
    {"var.annotation", drop},
    {"codeview.annotation", drop},
    {"invariant.start", drop},
    {"invariant.end", drop},
    {"prefetch", drop},
    {"pcmarker", drop},
    {"pseudoprobe", drop},
    {"fake.use", drop},
    {"clear_cache", drop, RULE_ALWAYS},
    /* Null says that the address cannot be known. */
    {"returnaddress", drop, RULE_ALWAYS},
    {"frameaddress", drop, RULE_ALWAYS},
    {"allow.runtime.check", one},
    {"allow.ubsan.check", one},
    {"experimental.widenable.condition", one},
    {"get.rounding", one, RULE_ALWAYS}, /* to nearest */
    {"ubsantrap", call_other, .other = "llvm.trap"},
    {"debugtrap", breakpoint},
    {"readcyclecounter", call_other, .other = "llvm.nvvm.read.ptx.sreg.clock64"},
    {"readsteadycounter", call_other, .other = "llvm.nvvm.read.ptx.sreg.globaltimer"},
    {"memcpy.inline", as_ordinary, .other = "llvm.memcpy"},
    {"memset.inline", as_ordinary, .other = "llvm.memset"},
    {"experimental.memset.pattern", fill_with_pattern},
    {"load.relative", load_relative},
    {"va_end", drop, RULE_ALWAYS},
    {"va_copy", copy_list, RULE_ALWAYS},
    {NULL, next_argument, RULE_ALWAYS, .opcode = LLVMVAArg},
    {0},
};
