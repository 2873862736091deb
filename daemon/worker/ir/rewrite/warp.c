/*
 * NVVM IR has warp intrinsics that LLVM lacks, some with the operation as an argument. libNVVM's
 * old reader waits for inlining to make that a constant, and Numba relies on it; the modern one
 * does not. For it and for LLVM's back end, a call becomes a switch over LLVM's intrinsics.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/rewrite/rewrite.h"

#define MODE_COUNT 4
#define BALLOT 3

typedef Value Mode(Unit *unit, Type result, unsigned mode, Value *parameters);

static Value shuffle(Unit *unit, Type result, unsigned mode, Value *p) {
    static const char *const modes[MODE_COUNT] = {"idx", "up", "down", "bfly"};

    return emit_call(unit, arena_printf(unit->arena, "llvm.nvvm.shfl.sync.%s.i32p", modes[mode]),
                     result, VALUES(p[0], p[2], p[3], p[4]));
}

/* A ballot is the first member of the result, and any other vote the second. */
static Value vote(Unit *unit, Type result, unsigned mode, Value *p) {
    static const char *const modes[MODE_COUNT] = {"all", "any", "uni", "ballot"};
    unsigned member = mode != BALLOT;
    Value outcome =
        emit_call(unit, arena_printf(unit->arena, "llvm.nvvm.vote.%s.sync", modes[mode]),
                  member_type(result, member), VALUES(p[0], p[2]));

    return LLVMBuildInsertValue(unit->builder, LLVMConstNull(result), outcome, member, "");
}

typedef struct Family {
    const char *name, *signature;
    Mode *mode; /* NULL: LLVM has it with a "p" at the end of its name */
} Family;

static const Family families[] = {
    {"llvm.nvvm.shfl.sync.i32", "{ i32, i1 } (i32, i32, i32, i32, i32)", shuffle},
    {"llvm.nvvm.vote.sync", "{ i32, i1 } (i32, i32, i1)", vote},
    {"llvm.nvvm.match.all.sync.i32", "{ i32, i1 } (i32, i32)", NULL},
    {"llvm.nvvm.match.all.sync.i64", "{ i32, i1 } (i32, i64)", NULL},
};

static Value emit_modes(Unit *unit, Value *parameters, const void *context) {
    const Family *family = context;
    Value helper = LLVMGetBasicBlockParent(LLVMGetInsertBlock(unit->builder));
    Type result = LLVMGetReturnType(LLVMGlobalGetValueType(helper));
    LLVMBasicBlockRef last = emit_block(unit);
    Value choice = LLVMBuildSwitch(unit->builder, parameters[1], last, MODE_COUNT - 1);

    LLVMAddAttributeAtIndex(helper, LLVMAttributeFunctionIndex, new_attribute(unit, "convergent"));
    for (unsigned mode = 0; mode < MODE_COUNT - 1; mode++) {
        LLVMBasicBlockRef block = emit_block(unit);

        LLVMAddCase(choice, number32(unit, mode), block);
        LLVMPositionBuilderAtEnd(unit->builder, block);
        emit_return(unit, family->mode(unit, result, mode, parameters));
    }
    LLVMPositionBuilderAtEnd(unit->builder, last);
    return family->mode(unit, result, MODE_COUNT - 1, parameters);
}

static void rewrite_call(Unit *unit, const Family *family, Value call) {
    unsigned count = LLVMGetNumArgOperands(call);
    Value *arguments = arena_new(unit->arena, Value, count);
    Type result = LLVMTypeOf(call);

    for (unsigned i = 0; i < count; i++)
        arguments[i] = LLVMGetOperand(call, i);
    LLVMPositionBuilderBefore(unit->builder, call);
    replace_instruction(call, family->mode
                                  ? emit_helper_call(unit, family->name, emit_modes, family, result,
                                                     arguments, count)
                                  : emit_call(unit, arena_printf(unit->arena, "%sp", family->name),
                                              result, arguments, count));
}

int rewrite_warp_modes(Unit *unit) {
    bool changed = false;

    if (is_old_reader(unit))
        return 0;
    for (const Family *family = families; family < families + ARRAY_SIZE(families); family++) {
        Value function = LLVMGetNamedFunction(unit->module, family->name);

        if (!function ||
            !streq(type_text(unit, LLVMGlobalGetValueType(function)), family->signature))
            continue;
        use_foreach (use, function)
            rewrite_call(unit, family, LLVMGetUser(use));
        changed = true;
    }
    return changed;
}
