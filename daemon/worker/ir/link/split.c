/*
 * A part takes a copy of the functions and constants that its kernels use. Some symbols must exist
 * only once: these are tied to all that reaches them, and each set of tied symbols is a group.
 * A group is a part, except that tiny ones are bundled, since a part has a fixed cost.
 */

#include "daemon/worker/ir/link/split.h"

#include <xxhash.h>

#include "daemon/worker/formats/join.h"
#include "daemon/worker/ir/symbols.h"

/* libNVVM and ptxas take about as long to start as to compile this many instructions. */
#define TINY_WEIGHT 200
#define LIBRARY_CALL_WEIGHT 25
/* Up to this many tiny groups are left alone. More are bundled, so many to a part on average. */
#define FEW_GROUPS 16
#define BUNDLE_SIZE 8

typedef struct Group {
    struct Group *parent; /* NULL for the one that stands for its set */
    Values roots;
} Group;

typedef struct Splitter {
    Unit *unit;
    Map groups;     /* tied symbol -> Group */
    Values pending; /* tied symbols, whose users must follow */
} Splitter;

static Group *group_of(Splitter *s, LLVMValueRef symbol) {
    MapValue *slot = map_slot(s->unit->arena, &s->groups, symbol);

    if (!slot->pointer) {
        slot->pointer = arena_new(s->unit->arena, Group, 1);
        *array_push(s->unit->arena, &s->pending) = symbol;
    }

    Group *group = slot->pointer;

    for (; group->parent; group = group->parent)
        group->parent = group->parent->parent ?: group->parent;
    return group;
}

static void tie(Splitter *s, LLVMValueRef a, LLVMValueRef b) {
    Group *first = group_of(s, a), *second = group_of(s, b);

    if (first != second)
        second->parent = first;
}

/* A constant outlives its last use, and llvm.used is no use. */
/* A constant on the way is tied like a symbol, so each is walked once. */
static void tie_users(Splitter *s, LLVMValueRef value) {
    use_foreach (use, value) {
        LLVMValueRef user = LLVMGetUser(use);

        if (LLVMIsAInstruction(user))
            tie(s, value, function_of(user));
        else if (is_live_constant(user))
            tie(s, value, user);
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
static void tie_function_addresses(Splitter *s) {
    LLVMValueRef first = NULL;

    function_foreach (function, s->unit->module)
        if (is_address_taken(function))
            tie(s, first = first ?: function, function);
    function_foreach (function, s->unit->module)
        if (first && calls_indirectly(function))
            tie(s, first, function);
}

/* Each block has its own shared memory, and copies in constant memory could overflow its 64 KB. */
static bool can_be_copied(LLVMValueRef variable) {
    unsigned space = LLVMGetPointerAddressSpace(LLVMTypeOf(variable));

    if (space == SPACE_SHARED)
        return true;
    return space != SPACE_CONSTANT && LLVMIsGlobalConstant(variable) &&
           !LLVMIsExternallyInitialized(variable) &&
           LLVMGetUnnamedAddress(variable) == LLVMGlobalUnnamedAddr;
}

/* Where cubins are joined without nvlink, only one of them can have constant memory. */
static void tie_constant_memory(Splitter *s) {
    LLVMValueRef first = NULL;

    variable_foreach (variable, s->unit->module)
        if (LLVMGetPointerAddressSpace(LLVMTypeOf(variable)) == SPACE_CONSTANT) {
            first = first ?: variable;
            tie(s, first, variable);
        }
}

static Parts groups_of(Unit *unit, Values roots) {
    Splitter s = {.unit = unit};
    ARRAY(Group *) found = {0};
    Parts groups = {0};

    array_foreach (root, &roots)
        group_of(&s, *root);
    variable_foreach (variable, unit->module)
        if (is_live_constant(variable) && !can_be_copied(variable))
            group_of(&s, variable);
    tie_function_addresses(&s);
    if (joins_without_nvlink(unit->arch.name))
        tie_constant_memory(&s);
    for (size_t i = 0; i < s.pending.count; i++)
        tie_users(&s, s.pending.items[i]);

    array_foreach (root, &roots) {
        Group *group = group_of(&s, *root);

        if (!group->roots.count)
            *array_push(unit->arena, &found) = group;
        *array_push(unit->arena, &group->roots) = *root;
    }
    array_foreach (group, &found)
        *array_push(unit->arena, &groups) = (*group)->roots;
    return groups;
}

/* What is left of the budget after the function, as if all its calls were inlined. */
static int spend(LLVMValueRef function, int budget) {
    if (LLVMIsDeclaration(function))
        return budget - (LLVMGetIntrinsicID(function) ? 0 : LIBRARY_CALL_WEIGHT);
    instruction_foreach (instruction, function) {
        if (--budget <= 0)
            break;
        if (LLVMIsACallInst(instruction) && LLVMIsAFunction(LLVMGetCalledValue(instruction)))
            budget = spend(LLVMGetCalledValue(instruction), budget);
    }
    return budget;
}

static bool is_tiny(const Values *group) {
    int budget = TINY_WEIGHT;

    array_foreach (root, group)
        if (LLVMIsAFunction(*root))
            budget = spend(*root, budget);
    return budget > 0;
}

static bool has_code(const Values *group) {
    array_foreach (root, group)
        if (LLVMIsAFunction(*root))
            return true;
    return false;
}

/* Where a bundle ends depends on one name, so a change moves no other bundle's bounds. */
static bool ends_bundle(const Values *group) {
    const char *name = value_name(group->items[0]);

    return XXH3_64bits(name, strlen(name)) % BUNDLE_SIZE == 0;
}

static void add_roots(Arena *arena, Values *part, const Values *group) {
    array_foreach (root, group)
        *array_push(arena, part) = *root;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(value_name(*(const LLVMValueRef *)a), value_name(*(const LLVMValueRef *)b));
}

Parts split_roots(Unit *unit, Values roots) {
    Parts parts = {0}, tiny = {0};
    Values bundle = {0}, data = {0};

    qsort(roots.items, roots.count, sizeof roots.items[0], compare_names);

    Parts groups = groups_of(unit, roots);

    array_foreach (group, &groups)
        if (has_code(group))
            *array_push(unit->arena, is_tiny(group) ? &tiny : &parts) = *group;
        else
            add_roots(unit->arena, &data, group);
    array_foreach (group, &tiny) {
        add_roots(unit->arena, &bundle, group);
        if (tiny.count <= FEW_GROUPS || ends_bundle(group) || group == tiny.items + tiny.count - 1)
            *array_push(unit->arena, &parts) = TAKE(bundle, (Values){0});
    }
    if (parts.count == 1)
        add_roots(unit->arena, parts.items, &data);
    else if (data.count)
        *array_push(unit->arena, &parts) = data;
    return parts;
}
