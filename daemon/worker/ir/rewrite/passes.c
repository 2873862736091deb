/* The expansions for which LLVM has a pass. A pass runs only if the module has work for it. */

#include "daemon/worker/ir/rewrite/rewrite.h"

static const struct {
    const char *intrinsic_prefix, *pass;
} passes[] = {
    {"llvm.matrix.", "lower-matrix-intrinsics"},
    {"llvm.masked.", "scalarize-masked-mem-intrin"},
    {"llvm.is.constant.", "lower-constant-intrinsics"},
    {"llvm.objectsize.", "lower-constant-intrinsics"},
    {"llvm.expect.", "lower-expect"},
};

/* Nothing can throw on a GPU, so an invoke is a call and its landing pad is dead. */
static const char exceptions_pass[] = "lower-invoke,unreachableblockelim";

static const char *pass_for(LLVMValueRef function) {
    if (LLVMHasPersonalityFn(function))
        return exceptions_pass;
    for (size_t i = 0; i < ARRAY_SIZE(passes); i++)
        if (LLVMGetFirstUse(function) &&
            startswith(value_name(function), passes[i].intrinsic_prefix))
            return passes[i].pass;
    return NULL;
}

/* Passes skip a function that is marked optnone, so the mark comes off while they run. */
int run_on_every_function(Unit *unit, const char *pipeline) {
    ARRAY(LLVMValueRef) marked = {0};
    LLVMAttributeRef optnone = NULL;

    function_foreach (function, unit->module) {
        LLVMAttributeRef mark = attribute_at(function, LLVMAttributeFunctionIndex, "optnone");

        if (!mark)
            continue;
        optnone = mark;
        *array_push(unit->arena, &marked) = function;
        LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                       LLVMGetEnumAttributeKind(mark));
    }

    int r = unit_run_passes(unit, pipeline);

    array_foreach (function, &marked)
        LLVMAddAttributeAtIndex(*function, LLVMAttributeFunctionIndex, optnone);
    return r;
}

int rewrite_with_passes(Unit *unit) {
    Strings needed = {0};

    function_foreach (function, unit->module) {
        const char *pass = pass_for(function);

        if (pass && !strings_contain(&needed, pass))
            *array_push(unit->arena, &needed) = pass;
    }
    if (needed.count == 0)
        return 0;

    int r = 0;

    for (size_t i = 0; i < needed.count && r == 0; i++)
        r = run_on_every_function(unit, needed.items[i]);
    function_foreach (function, unit->module)
        if (LLVMHasPersonalityFn(function))
            LLVMSetPersonalityFn(function, NULL);
    return r < 0 ? r : 1;
}
