/*
 * libNVVM's inliner may never finish on functions that call each other, such as Zig's panic
 * handler, which formats its message with code that can panic. So those are marked noinline. They
 * are what is left of the call graph once its leaves and its roots have been peeled off, layer by
 * layer.
 */

#include "daemon/worker/ir/emit.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/symbols.h"

enum { CALLERS, CALLEES, DIRECTIONS };

typedef struct Node Node;
typedef ARRAY(Node *) Nodes;

struct Node {
    Nodes neighbours[DIRECTIONS];
    size_t remaining[DIRECTIONS]; /* of the neighbours, those that are not yet peeled off */
};

static void add_call(Arena *arena, Node *caller, Node *callee) {
    *array_push(arena, &caller->neighbours[CALLEES]) = callee;
    *array_push(arena, &callee->neighbours[CALLERS]) = caller;
}

/* The optimiser may find out a pointer's target, so `pointers` calls all that it could be. */
static void add_calls(Arena *arena, const Map *node_of, Value function, Node *pointers) {
    Node *node = map_get(node_of, function).pointer;

    if (!is_kernel(function) && is_address_taken(function))
        add_call(arena, pointers, node);
    instruction_foreach (instruction, function) {
        Value callee = LLVMIsACallInst(instruction) ? LLVMGetCalledValue(instruction) : NULL;

        if (callee && callee != function && !LLVMIsAInlineAsm(callee))
            add_call(arena, node, map_get(node_of, callee).pointer ?: pointers);
    }
}

static void peel(Arena *arena, const Nodes *nodes, int direction) {
    Nodes peeled = {0};

    array_foreach (node, nodes) {
        (*node)->remaining[direction] = (*node)->neighbours[direction].count;
        if (!(*node)->remaining[direction])
            *array_push(arena, &peeled) = *node;
    }
    for (size_t i = 0; i < peeled.count; i++) {
        const Nodes *others = &peeled.items[i]->neighbours[!direction];

        array_foreach (other, others)
            if (--(*other)->remaining[direction] == 0)
                *array_push(arena, &peeled) = *other;
    }
}

static bool keep_out_of_line(Unit *unit, Value function) {
    if (attribute_at(function, LLVMAttributeFunctionIndex, "alwaysinline") ||
        attribute_at(function, LLVMAttributeFunctionIndex, "noinline"))
        return false;
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, new_attribute(unit, "noinline"));
    return true;
}

int rewrite_recursion(Unit *unit) {
    Arena *arena = unit->arena;
    Node pointers = {0};
    Nodes nodes = {0};
    Map node_of = {0};
    bool changed = false;

    if (unit->backend != BACKEND_NVVM)
        return 0;
    *array_push(arena, &nodes) = &pointers;
    function_foreach (function, unit->module) {
        Node *node = arena_new(arena, Node, 1);

        *array_push(arena, &nodes) = node;
        map_slot(arena, &node_of, function)->pointer = node;
    }
    function_foreach (function, unit->module)
        add_calls(arena, &node_of, function, &pointers);
    peel(arena, &nodes, CALLERS);
    peel(arena, &nodes, CALLEES);
    function_foreach (function, unit->module) {
        const Node *node = map_get(&node_of, function).pointer;

        if (node->remaining[CALLERS] && node->remaining[CALLEES])
            changed |= keep_out_of_line(unit, function);
    }
    return changed;
}
