#pragma once

/* Directed graphs over LLVM's objects: which function calls which, and which block follows which.
 */

#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/unit.h"

typedef enum Direction { BACKWARD, FORWARD, DIRECTIONS } Direction;

typedef struct GraphNode GraphNode;
typedef ARRAY(GraphNode *) GraphNodes;

typedef struct Graph {
    Arena *arena;
    GraphNodes nodes;
    Map node_of;
} Graph;

/* A call through a pointer counts as a call to every function whose address is taken. */
Graph call_graph(Unit *unit);
Graph control_flow_graph(Unit *unit, LLVMValueRef function);

/* Both also hold for what lies on a path from one cycle to another. */
bool graph_on_cycle(const Graph *graph, const void *key);
bool graph_on_cycle_with_others(const Graph *graph, const void *key);

bool has_loop(Unit *unit, LLVMValueRef function);

/* Adds the key to a set, and all that can be reached from it. */
void graph_reach(const Graph *graph, const void *key, Direction direction, Map *reached);
