/*
 * PTX has an alias only for an ordinary function, and only if neither name is weak. Zig exports
 * everything through one. So the module's own uses go straight to the target, and a name that
 * others need is kept in the first of these ways that works:
 *
 * - an internal target takes the name;
 * - a forwarder does, for a kernel and for a weak name;
 * - the alias stays, and the module goes to LLVM's back end.
 */

#include "daemon/worker/ir/link/alias.h"

#include "daemon/worker/ir/forwarder.h"
#include "daemon/worker/ir/read/kernel_calls.h"
#include "daemon/worker/ir/symbols.h"

static void succeed_alias(Unit *unit, LLVMValueRef alias, LLVMValueRef heir) {
    const char *name = arena_strdup(unit->arena, value_name(alias));

    LLVMSetValueName2(alias, "", 0);
    LLVMSetValueName2(heir, name, strlen(name));
    LLVMSetLinkage(heir, LLVMGetLinkage(alias));
    LLVMSetUnnamedAddress(heir, LLVMGetUnnamedAddress(alias));
    LLVMSetLinkage(alias, LLVMPrivateLinkage);
}

/* An exported alias of a variable that has a name of its own, or of a place within one. */
static int lose_name(Unit *unit, LLVMValueRef alias, bool needed) {
    const char *message = arena_printf(
        unit->arena, "%s is a second name for a variable or a part of one, which PTX cannot export",
        job_demangle(unit->job, value_name(alias)));

    if (needed)
        return unit_fail(unit, NULL, "%s", message);
    unit_warn(unit, NULL, "%s: the host will not find it", message);
    LLVMSetLinkage(alias, LLVMPrivateLinkage);
    return 0;
}

static bool can_forward(LLVMValueRef function) {
    return !LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function)) && !is_replaceable(function);
}

static bool ptx_has_alias(const Unit *unit, LLVMValueRef alias, LLVMValueRef function) {
    return !unit->job->spec.lto && LLVMGetLinkage(alias) == LLVMExternalLinkage &&
           (is_internal(function) || LLVMGetLinkage(function) == LLVMExternalLinkage);
}

static int keep_name(Unit *unit, LLVMValueRef alias, bool library, bool needed) {
    LLVMValueRef target = alias_target(alias), function = target ? LLVMIsAFunction(target) : NULL;
    bool replaceable = library && is_replaceable(alias), kernel = function && is_kernel(function);

    if (target && is_internal(target) && (!replaceable || has_one_use(target)) &&
        !is_kept(unit, target)) {
        succeed_alias(unit, alias, target);
    } else if (!function) {
        return lose_name(unit, alias, needed);
    } else if (kernel ||
               (needed && can_forward(function) && !ptx_has_alias(unit, alias, function))) {
        LLVMValueRef forwarder = add_forwarder(unit, function);

        succeed_alias(unit, alias, forwarder);
        LLVMAliasSetAliasee(alias, LLVMConstPointerCast(forwarder, LLVMTypeOf(alias)));
    }
    return 0;
}

int resolve_aliases(Unit *unit) {
    if (!LLVMGetFirstGlobalAlias(unit->module))
        return 0;

    Map used = symbols_used(unit);
    bool library = is_library(unit);

    alias_foreach (alias, unit->module) {
        bool kept = is_kept(unit, alias);

        if (kept && is_internal(alias))
            LLVMSetLinkage(alias, LLVMExternalLinkage);
        if (!is_internal(alias) &&
            keep_name(unit, alias, library, library || kept || set_has(&used, alias)) < 0)
            return -EINVAL;
        if (is_internal(alias))
            LLVMReplaceAllUsesWith(alias, LLVMAliasGetAliasee(alias));
    }
    separate_called_kernels(unit, unit->module);
    return 0;
}
