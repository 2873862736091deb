#include "daemon/worker/ir/flow.h"

#include "daemon/worker/ir/symbols.h"

struct GraphNode {
    const void *key;
    GraphNodes neighbours[DIRECTIONS];
    size_t remaining[DIRECTIONS]; /* of the neighbours, those that are not yet peeled off */
    bool loops;                   /* has an edge to itself, which is not among those */
};

static GraphNode *node_for(Graph *graph, const void *key) {
    MapValue *slot = map_slot(graph->arena, &graph->node_of, key);

    if (!slot->pointer) {
        GraphNode *node = slot->pointer = arena_new(graph->arena, GraphNode, 1);

        node->key = key;
        *array_push(graph->arena, &graph->nodes) = node;
    }
    return slot->pointer;
}

static void add_edge(Graph *graph, const void *from, const void *to) {
    GraphNode *source = node_for(graph, from), *target = node_for(graph, to);

    if (source == target) {
        source->loops = true;
        return;
    }
    *array_push(graph->arena, &source->neighbours[FORWARD]) = target;
    *array_push(graph->arena, &target->neighbours[BACKWARD]) = source;
}

/* The cycles are what is left once the leaves and the roots are peeled off, layer by layer. */
static void peel(Graph *graph, Direction direction) {
    GraphNodes peeled = {0};

    array_foreach (node, &graph->nodes) {
        (*node)->remaining[direction] = (*node)->neighbours[direction].count;
        if (!(*node)->remaining[direction])
            *array_push(graph->arena, &peeled) = *node;
    }
    for (size_t i = 0; i < peeled.count; i++) {
        const GraphNodes *others = &peeled.items[i]->neighbours[!direction];

        array_foreach (other, others)
            if (--(*other)->remaining[direction] == 0)
                *array_push(graph->arena, &peeled) = *other;
    }
}

static Graph with_cycles_found(Graph graph) {
    peel(&graph, BACKWARD);
    peel(&graph, FORWARD);
    return graph;
}

Graph call_graph(Unit *unit) {
    static const char any_pointer;
    Graph graph = {.arena = unit->arena};

    function_foreach (function, unit->module) {
        if (!is_kernel(function) && is_address_taken(function))
            add_edge(&graph, &any_pointer, function);
        instruction_foreach (instruction, function) {
            LLVMValueRef callee =
                LLVMIsACallInst(instruction) ? LLVMGetCalledValue(instruction) : NULL;

            if (callee && !LLVMIsAInlineAsm(callee))
                add_edge(&graph, function, (void *)LLVMIsAFunction(callee) ?: &any_pointer);
        }
    }
    return with_cycles_found(graph);
}

Graph control_flow_graph(Unit *unit, LLVMValueRef function) {
    Graph graph = {.arena = unit->arena};

    block_foreach (block, function) {
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(block);

        for (unsigned i = 0; i < LLVMGetNumSuccessors(terminator); i++)
            add_edge(&graph, block, LLVMGetSuccessor(terminator, i));
    }
    return with_cycles_found(graph);
}

bool graph_on_cycle_with_others(const Graph *graph, const void *key) {
    const GraphNode *node = map_get(&graph->node_of, key).pointer;

    return node && node->remaining[BACKWARD] && node->remaining[FORWARD];
}

bool graph_on_cycle(const Graph *graph, const void *key) {
    const GraphNode *node = map_get(&graph->node_of, key).pointer;

    return node && (node->loops || graph_on_cycle_with_others(graph, key));
}

void graph_reach(const Graph *graph, const void *key, Direction direction, Map *reached) {
    GraphNode *start = map_get(&graph->node_of, key).pointer;
    GraphNodes found = {0};

    if (set_add(graph->arena, reached, key) && start)
        *array_push(graph->arena, &found) = start;
    for (size_t i = 0; i < found.count; i++) {
        const GraphNodes *others = &found.items[i]->neighbours[direction];

        array_foreach (other, others)
            if (set_add(graph->arena, reached, (*other)->key))
                *array_push(graph->arena, &found) = *other;
    }
}

bool has_loop(Unit *unit, LLVMValueRef function) {
    Graph flow = control_flow_graph(unit, function);

    block_foreach (block, function)
        if (graph_on_cycle(&flow, block))
            return true;
    return false;
}
