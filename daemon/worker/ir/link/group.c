/*
 * A part takes a copy of the functions and literals that its kernels use. Some symbols must exist
 * only once: these are tied to all that reaches them, and each set of tied symbols is a group.
 *
 * A tie by state is firm. One by the mere address of a function or a constant is loose, since
 * unoptimised IR is full of addresses that fold away. It counts if it survives in an optimised
 * copy.
 */

#include "daemon/worker/ir/link/group.h"

#include <llvm-c/Target.h>

#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/symbols.h"

/* A constant that is larger, with all that it points at, is not copied into several parts. */
#define MOST_BYTES_TO_COPY (2 * (int64_t)KIB)

typedef enum Tie { TIE_NONE, TIE_LOOSE, TIE_FIRM } Tie;

typedef struct Group {
    struct Group *parent; /* NULL for the one that stands for its set */
    Values roots;
} Group;

typedef struct Grouper {
    Unit *unit;
    Map groups; /* tied symbol -> Group */
    Map followed;
    Values pending; /* followed symbols, whose users must be tied to them */
} Grouper;

static Group *group_of(Grouper *g, LLVMValueRef symbol) {
    MapValue *slot = map_slot(g->unit->arena, &g->groups, symbol);
    Group *group = slot->pointer = slot->pointer ?: arena_new(g->unit->arena, Group, 1);

    for (; group->parent; group = group->parent)
        group->parent = group->parent->parent ?: group->parent;
    return group;
}

static void unite(Grouper *g, LLVMValueRef a, LLVMValueRef b) {
    Group *first = group_of(g, a), *second = group_of(g, b);

    if (first != second)
        second->parent = first;
}

static void follow(Grouper *g, LLVMValueRef symbol) {
    if (set_add(g->unit->arena, &g->followed, symbol))
        *array_push(g->unit->arena, &g->pending) = symbol;
}

static void tie(Grouper *g, LLVMValueRef a, LLVMValueRef b) {
    unite(g, a, b);
    follow(g, a);
    follow(g, b);
}

/* A constant on the way is tied like a symbol, so each is walked once. */
static void tie_users(Grouper *g, LLVMValueRef value) {
    use_foreach (use, value) {
        LLVMValueRef user = LLVMGetUser(use);

        if (LLVMIsAInstruction(user))
            tie(g, value, function_of(user));
        else if (is_live_constant(user))
            tie(g, value, user);
    }
}

static bool calls_indirectly(LLVMValueRef function) {
    instruction_foreach (instruction, function)
        if (LLVMIsACallInst(instruction) && !LLVMIsAFunction(LLVMGetCalledValue(instruction)) &&
            !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
            return true;
    return false;
}

/* One kernel may store the address of a function, and any other call through it. */
static void tie_function_addresses(Grouper *g) {
    LLVMValueRef first = NULL;

    function_foreach (function, g->unit->module)
        if (is_address_taken(function))
            tie(g, first = first ?: function, function);
    function_foreach (function, g->unit->module)
        if (first && calls_indirectly(function))
            tie(g, first, function);
}

/* What is left of the budget after a constant and the variables that it points at. */
static int64_t spend_bytes(const Unit *unit, LLVMValueRef constant, int64_t budget) {
    if (LLVMIsAFunction(constant) || !LLVMIsAConstant(constant))
        return budget;
    if (LLVMIsAGlobalVariable(constant) && !LLVMIsDeclaration(constant))
        budget -= (int64_t)MIN(LLVMABISizeOfType(LLVMGetModuleDataLayout(unit->module),
                                                 LLVMGlobalGetValueType(constant)),
                               INT32_MAX);
    for (int i = 0; budget >= 0 && i < LLVMGetNumOperands(constant); i++)
        budget = spend_bytes(unit, LLVMGetOperand(constant, (unsigned)i), budget);
    return budget;
}

static Tie tie_of(const Unit *unit, LLVMValueRef variable, bool is_root) {
    /* Each block has its own shared memory. */
    if (space_of(variable) == SPACE_SHARED)
        return is_root ? TIE_FIRM : TIE_NONE;
    /* Reads of what the host may set do not fold. But clang marks empty tag objects so too. */
    bool is_set_by_host = LLVMIsExternallyInitialized(variable);

    if (!LLVMIsGlobalConstant(variable) ||
        spend_bytes(unit, variable, is_set_by_host ? 1 : MOST_BYTES_TO_COPY) < 0)
        return TIE_FIRM;
    return is_root || is_set_by_host || space_of(variable) == SPACE_CONSTANT ||
                   LLVMGetUnnamedAddress(variable) != LLVMGlobalUnnamedAddr
               ? TIE_LOOSE
               : TIE_NONE;
}

/* Code has fixed offsets into the one bank of constant memory, so only one part can use that. */
static void tie_variables(Grouper *g, const Map *roots, Tie least) {
    LLVMValueRef in_bank = NULL;

    variable_foreach (variable, g->unit->module) {
        bool is_root = set_has(roots, variable);
        bool is_tied = is_live_constant(variable) && tie_of(g->unit, variable, is_root) >= least;

        if (is_tied)
            follow(g, variable);
        if ((is_tied || is_root) && space_of(variable) == SPACE_CONSTANT)
            unite(g, in_bank = in_bank ?: variable, variable);
    }
}

static void tie_pending(Grouper *g) {
    while (g->pending.count)
        tie_users(g, g->pending.items[--g->pending.count]);
}

static Grouper find_ties(Unit *unit, Values roots, Tie least) {
    Grouper g = {.unit = unit};
    Map root_set = set_of(unit->arena, roots);

    array_foreach (root, &roots)
        if (!LLVMIsAGlobalVariable(*root))
            follow(&g, *root);
    tie_variables(&g, &root_set, least);
    if (least == TIE_LOOSE)
        tie_function_addresses(&g);
    tie_pending(&g);
    return g;
}

/* The symbols of the module that an inline assembly names in its text. */
static Values *named_in(Unit *unit, LLVMValueRef assembly) {
    Values *symbols = arena_new(unit->arena, Values, 1);
    size_t size;
    const char *text = LLVMGetInlineAsmAsmString(assembly, &size);

    for (Bytes rest = BYTES(text, size), word; (word = ptx_next_token(&rest)).size;) {
        LLVMValueRef symbol = symbol_named(unit->module, arena_copy(unit->arena, word));

        if (symbol && !LLVMIsDeclaration(symbol))
            *array_push(unit->arena, symbols) = symbol;
    }
    return symbols;
}

/* Such a symbol must be there, and under its own name, so it becomes a root. */
static void tie_to_assembly(Grouper *g, Values *roots) {
    Arena *arena = g->unit->arena;
    Map root_set = set_of(arena, *roots), names = {0};

    function_foreach (function, g->unit->module)
        instruction_foreach (instruction, function) {
            if (!LLVMIsACallInst(instruction) || !LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
                continue;

            MapValue *slot = map_slot(arena, &names, LLVMGetCalledValue(instruction));
            Values *symbols = slot->pointer =
                slot->pointer ?: named_in(g->unit, LLVMGetCalledValue(instruction));

            array_foreach (symbol, symbols) {
                tie(g, function, *symbol);
                if (set_add(arena, &root_set, *symbol))
                    *array_push(arena, roots) = *symbol;
            }
        }
    tie_pending(g);
}

static ValueLists list_groups(Grouper g, Values roots) {
    ARRAY(Group *) found = {0};
    ValueLists groups = {0};

    array_foreach (root, &roots) {
        Group *group = group_of(&g, *root);

        if (!group->roots.count)
            *array_push(g.unit->arena, &found) = group;
        *array_push(g.unit->arena, &group->roots) = *root;
    }
    array_foreach (group, &found)
        *array_push(g.unit->arena, &groups) = (*group)->roots;
    return groups;
}

/* The roots of the groups that only loose ties hold together. */
static Values loosely_tied(Unit *unit, Values roots) {
    ValueLists groups = list_groups(find_ties(unit, roots, TIE_LOOSE), roots);
    Grouper firm = find_ties(unit, roots, TIE_FIRM);
    Values tied = {0};

    array_foreach (group, &groups) {
        bool is_loose = false;

        array_foreach (root, group)
            is_loose |= group_of(&firm, *root) != group_of(&firm, group->items[0]);
        for (size_t i = 0; is_loose && i < group->count; i++)
            *array_push(unit->arena, &tied) = group->items[i];
    }
    return tied;
}

/* Only the roots will stay, and nothing stops the passes from folding a call through a pointer. */
static void open_to_passes(Unit *copy, Values roots) {
    const LLVMAttributeIndex index = LLVMAttributeFunctionIndex;
    Values symbols = symbols_of(copy, copy->module);

    symbols_take_used(copy, copy->module);
    array_foreach (symbol, &symbols)
        if (!LLVMIsDeclaration(*symbol))
            LLVMSetLinkage(*symbol, LLVMInternalLinkage);
    array_foreach (root, &roots)
        LLVMSetLinkage(*root, LLVMExternalLinkage);
    function_foreach (function, copy->module) {
        LLVMRemoveEnumAttributeAtIndex(function, index, attribute_kind("optnone"));
        LLVMRemoveEnumAttributeAtIndex(function, index, attribute_kind("noinline"));
        if (calls_indirectly(function))
            LLVMAddAttributeAtIndex(
                function, index,
                LLVMCreateEnumAttribute(copy->context, attribute_kind("alwaysinline"), 0));
    }
}

/* The quick pipeline settles most roots, and only the others pay for inlining. */
static int fold_addresses(Unit *copy, Values *roots) {
    static const char *const pipelines[] = {
        "globaldce,function(sroa,early-cse),globalopt,globaldce",
        "globaldce,cgscc(devirt<4>(inline,function(sroa,early-cse,simplifycfg))),globalopt,"
        "globaldce",
    };

    for (size_t i = 0; i < ARRAY_SIZE(pipelines) && roots->count; i++) {
        open_to_passes(copy, *roots);
        if (unit_run_passes(copy, pipelines[i]) < 0)
            return -EINVAL;
        *roots = loosely_tied(copy, *roots);
    }
    return 0;
}

DEFINE_CLEANUP(LLVMModuleRef, LLVMDisposeModule)

static int tie_what_survives(Grouper *g, Values doubtful) {
    _cleanup_(LLVMDisposeModulep) LLVMModuleRef module = LLVMCloneModule(g->unit->module);
    Unit copy = *g->unit;
    Values originals = symbols_of(g->unit, g->unit->module), copies = symbols_of(&copy, module);
    Map wanted = set_of(copy.arena, doubtful), original_of = {0};
    Values roots = {0};

    copy.module = module;
    for (size_t i = 0; i < originals.count; i++)
        if (set_has(&wanted, originals.items[i])) {
            *array_push(copy.arena, &roots) = copies.items[i];
            map_slot(copy.arena, &original_of, copies.items[i])->pointer = originals.items[i];
        }
    if (fold_addresses(&copy, &roots) < 0)
        return -EINVAL;

    ValueLists groups = list_groups(find_ties(&copy, roots, TIE_LOOSE), roots);

    array_foreach (group, &groups)
        array_foreach (root, group)
            unite(g, map_get(&original_of, group->items[0]).pointer,
                  map_get(&original_of, *root).pointer);
    return 0;
}

int group_roots(Unit *unit, Values roots, ValueLists *groups) {
    Grouper g = find_ties(unit, roots, TIE_FIRM);
    Values doubtful = loosely_tied(unit, roots);

    if (doubtful.count && tie_what_survives(&g, doubtful) < 0)
        return -EINVAL;
    tie_to_assembly(&g, &roots);
    *groups = list_groups(g, roots);
    return 0;
}
