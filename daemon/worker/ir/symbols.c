#include "daemon/worker/ir/symbols.h"

#include <ctype.h>
#include <llvm-c/Comdat.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"

static void add_symbol(Unit *unit, Values *symbols, LLVMValueRef symbol) {
    if (!startswith(value_name(symbol), "llvm."))
        *array_push(unit->arena, symbols) = symbol;
}

Values symbols_of(Unit *unit, LLVMModuleRef module) {
    Values symbols = {0};

    variable_foreach (variable, module)
        add_symbol(unit, &symbols, variable);
    function_foreach (function, module)
        add_symbol(unit, &symbols, function);
    alias_foreach (alias, module)
        add_symbol(unit, &symbols, alias);
    return symbols;
}

LLVMValueRef symbol_named(LLVMModuleRef module, const char *name) {
    return LLVMGetNamedFunction(module, name)
               ?: LLVMGetNamedGlobal(module, name)
                      ?: LLVMGetNamedGlobalAlias(module, name, strlen(name));
}

LLVMValueRef alias_target(LLVMValueRef symbol) {
    while (LLVMIsAGlobalAlias(symbol) ||
           (LLVMIsAConstantExpr(symbol) && LLVMGetConstOpcode(symbol) == LLVMAddrSpaceCast))
        symbol = LLVMGetOperand(symbol, 0);
    return LLVMIsAFunction(symbol) ?: LLVMIsAGlobalVariable(symbol);
}

bool is_live_constant(LLVMValueRef constant) {
    if (LLVMIsAGlobalValue(constant))
        return !startswith(value_name(constant), "llvm.");
    use_foreach (use, constant)
        if (LLVMIsAInstruction(LLVMGetUser(use)) || is_live_constant(LLVMGetUser(use)))
            return true;
    return false;
}

bool is_address_taken(LLVMValueRef function) {
    use_foreach (use, function) {
        LLVMValueRef user = LLVMGetUser(use);
        bool called = LLVMIsACallInst(user) &&
                      use == LLVMGetOperandUse(user, (unsigned)LLVMGetNumOperands(user) - 1);

        if (!called && (LLVMIsAInstruction(user) || is_live_constant(user)))
            return true;
    }
    return false;
}

bool is_ptx_name(const char *name) {
    static const char *const reserved[] = {"",           "_", "$", "A7", "WARP_SZ", "function_name",
                                           "inlined_at", NULL};

    return !name[strspn(name, NAME_CHARACTERS)] && !isdigit((uint8_t)*name) &&
           name_index(reserved, name) < 0;
}

/* Front ends number such constants across the module, as in .str.12. */
static bool is_anonymous(LLVMValueRef symbol) {
    return LLVMIsAGlobalVariable(symbol) && LLVMIsGlobalConstant(symbol) && is_internal(symbol) &&
           LLVMGetUnnamedAddress(symbol) == LLVMGlobalUnnamedAddr;
}

/* Without the numbers that LLVM appends to tell names apart, which move with other symbols. */
static char *legal_stem(Arena *arena, const char *name) {
    char *stem =
        arena_printf(arena, "%s%s", isalpha((uint8_t)*name) || *name == '_' ? "" : "_", name);

    for (char *dot; (dot = strrchr(stem, '.')) && !dot[1 + strspn(dot + 1, "0123456789")];)
        *dot = 0;
    for (char *at = stem; *(at += strspn(at, NAME_CHARACTERS));)
        *at = '_';
    return stem;
}

const char *symbol_ptx_name(Arena *arena, LLVMValueRef symbol, bool root, unsigned *count) {
    const char *name = value_name(symbol);
    bool anonymous = !root && is_anonymous(symbol);

    if (is_ptx_name(name) && !anonymous)
        return name;

    const char *stem = anonymous ? "constant" : legal_stem(arena, name);

    do
        name = arena_printf(arena, "%s$%u", stem, (*count)++);
    while (symbol_named(LLVMGetGlobalParent(symbol), name));
    return name;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(value_name(*(const LLVMValueRef *)a), value_name(*(const LLVMValueRef *)b));
}

void symbols_sort(Values symbols) {
    array_sort(&symbols, compare_names);
}

Map set_of(Arena *arena, Values values) {
    Map set = {0};

    array_foreach (value, &values)
        set_add(arena, &set, *value);
    return set;
}

static void add_members(Unit *unit, LLVMValueRef list, Values *members) {
    LLVMValueRef member;

    if (!list || LLVMIsDeclaration(list))
        return;
    for (unsigned i = 0; (member = LLVMGetAggregateElement(LLVMGetInitializer(list), i)); i++) {
        while (LLVMIsAConstantExpr(member))
            member = LLVMGetOperand(member, 0);
        if (LLVMIsAGlobalValue(member))
            *array_push(unit->arena, members) = member;
    }
}

Values symbols_take_used(Unit *unit, LLVMModuleRef module) {
    static const char *const lists[] = {"llvm.used", "llvm.compiler.used"};
    Values used = {0};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        LLVMValueRef list = LLVMGetNamedGlobal(module, lists[i]);

        add_members(unit, list, &used);
        if (list)
            LLVMDeleteGlobal(list);
    }
    return used;
}

void symbols_add_list(Unit *unit, LLVMModuleRef module, const char *name, Values used) {
    LLVMTypeRef pointer = LLVMPointerTypeInContext(unit->context, SPACE_GENERIC);

    if (!used.count)
        return;
    array_foreach (member, &used)
        *member = LLVMConstPointerCast(*member, pointer);

    LLVMValueRef members = LLVMConstArray2(pointer, used.items, used.count);
    LLVMValueRef list = LLVMAddGlobal(module, LLVMTypeOf(members), name);

    LLVMSetInitializer(list, members);
    LLVMSetLinkage(list, LLVMAppendingLinkage);
    LLVMSetSection(list, "llvm.metadata");
}

static bool is_defined_here(LLVMValueRef symbol) {
    return !LLVMIsDeclaration(symbol) && LLVMGetLinkage(symbol) != LLVMAvailableExternallyLinkage;
}

static bool is_discardable(LLVMValueRef symbol) {
    LLVMLinkage linkage = LLVMGetLinkage(symbol);

    return is_internal(symbol) || linkage == LLVMLinkOnceAnyLinkage ||
           linkage == LLVMLinkOnceODRLinkage;
}

static bool is_entry(LLVMValueRef symbol) {
    LLVMValueRef target = is_internal(symbol) ? symbol : alias_target(symbol);

    return target && LLVMIsAFunction(target) && is_kernel(target);
}

static bool is_host_variable(LLVMValueRef symbol) {
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(symbol));

    return LLVMIsAGlobalVariable(symbol) && !is_internal(symbol) &&
           (space == SPACE_GENERIC || space == SPACE_GLOBAL || space == SPACE_CONSTANT);
}

/* A root of any module, library or not. */
static bool is_wanted(const Unit *unit, LLVMValueRef symbol) {
    return is_defined_here(symbol) &&
           (is_entry(symbol) || is_host_variable(symbol) || is_kept(unit, symbol));
}

void symbols_protect(Unit *unit, LLVMModuleRef module) {
    Values symbols = symbols_of(unit, module), used = symbols_take_used(unit, module);

    array_foreach (item, &symbols) {
        LLVMValueRef symbol = *item;

        if (LLVMIsAFunction(symbol) && LLVMGetFunctionCallConv(symbol) == LLVMSPIRKERNELCallConv)
            LLVMSetFunctionCallConv(symbol, LLVMPTXKernelCallConv);
        /* PTX has none, and linkage alone decides which definition stays. */
        if (!LLVMIsAGlobalAlias(symbol))
            LLVMSetComdat(symbol, NULL);
        if (is_wanted(unit, symbol) && is_discardable(symbol)) {
            *array_push(unit->arena, &used) = symbol;
            unit->differs = true;
        }
    }
    symbols_add_list(unit, module, "llvm.used", used);
}

bool is_library(const Unit *unit) {
    if (unit->job->spec.relocatable || unit->job->spec.lto)
        return true;
    function_foreach (function, unit->module)
        if (is_kernel(function) && !LLVMIsDeclaration(function))
            return false;
    return true;
}

static void export(Unit *unit, LLVMValueRef root, bool library, unsigned *renamed) {
    if (is_internal(root) && !library && is_entry(root)) {
        const char *name = symbol_ptx_name(unit->arena, root, true, renamed);

        LLVMSetValueName2(root, arena_strdup(unit->arena, name), strlen(name));
    } else if (is_internal(root)) {
        return;
    }
    if (!library)
        LLVMSetLinkage(root, LLVMExternalLinkage);
    else if (is_discardable(root))
        LLVMSetLinkage(root, LLVMGetLinkage(root) == LLVMLinkOnceODRLinkage ? LLVMWeakODRLinkage
                                                                            : LLVMWeakAnyLinkage);
}

static void hide(Unit *unit, LLVMValueRef symbol, bool library) {
    if (!LLVMIsDeclaration(symbol) && (!library || !is_defined_here(symbol))) {
        unit->differs |= LLVMIsAFunction(symbol) && !is_discardable(symbol);
        LLVMSetLinkage(symbol, LLVMInternalLinkage);
    }
}

static int check_reserved_variables(Unit *unit) {
    static const char *const lists[] = {"llvm.global_ctors", "llvm.global_dtors"};
    LLVMValueRef annotations = LLVMGetNamedGlobal(unit->module, "llvm.global.annotations");

    if (annotations)
        LLVMDeleteGlobal(annotations);
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        LLVMValueRef list = LLVMGetNamedGlobal(unit->module, lists[i]);

        if (list && LLVMGetArrayLength2(LLVMGlobalGetValueType(list)))
            return unit_fail(unit, NULL,
                             "the module has global constructors or destructors (%s), which "
                             "nothing runs on a GPU",
                             lists[i]);
    }
    return 0;
}

static void warn_of_unknown_names(Unit *unit) {
    array_foreach (name, &unit->job->spec.keep) {
        LLVMValueRef symbol = symbol_named(unit->module, *name);

        if (!symbol || LLVMIsDeclaration(symbol))
            unit_warn(unit, NULL, "no module defines %s, which was to be kept", *name);
    }
}

static size_t count_definitions(LLVMModuleRef module) {
    size_t count = 0;

    function_foreach (function, module)
        count += !LLVMIsDeclaration(function);
    return count;
}

static int drop_dead_code(Unit *unit) {
    size_t before = count_definitions(unit->module);
    int r = unit_run_passes(unit, "globaldce");

    /* Nothing has looked at what the dead code calls. */
    unit->differs |= count_definitions(unit->module) < before;
    return r;
}

int symbols_prune(Unit *unit) {
    Values symbols = symbols_of(unit, unit->module), pinned = {0};
    Map used = set_of(unit->arena, symbols_take_used(unit, unit->module));
    bool library = is_library(unit);
    unsigned renamed = 0;

    warn_of_unknown_names(unit);
    array_foreach (item, &symbols) {
        LLVMValueRef symbol = *item;
        bool wanted =
            is_wanted(unit, symbol) || (set_has(&used, symbol) && is_defined_here(symbol));

        if (LLVMIsAGlobalAlias(symbol))
            LLVMReplaceAllUsesWith(symbol, LLVMAliasGetAliasee(symbol));
        if (wanted)
            export(unit, symbol, library, &renamed);
        else
            hide(unit, symbol, library);
        /* Link-time optimisation takes even a kernel for unused, and a variable for constant. */
        if (wanted && (is_internal(symbol) || unit->job->spec.lto)) {
            *array_push(unit->arena, &pinned) = symbol;
            unit->differs |= !set_has(&used, symbol);
        }
    }
    symbols_add_list(unit, unit->module, "llvm.used", pinned);

    int r = check_reserved_variables(unit);

    return r < 0 ? r : drop_dead_code(unit);
}

Map symbols_used(Unit *unit) {
    Values members = {0};

    add_members(unit, LLVMGetNamedGlobal(unit->module, "llvm.used"), &members);
    return set_of(unit->arena, members);
}

Values symbols_roots(Unit *unit) {
    Values symbols = symbols_of(unit, unit->module), roots = {0};
    Map used = symbols_used(unit);

    array_foreach (symbol, &symbols)
        if (!LLVMIsDeclaration(*symbol) && (!is_discardable(*symbol) || set_has(&used, *symbol)))
            *array_push(unit->arena, &roots) = *symbol;
    return roots;
}
