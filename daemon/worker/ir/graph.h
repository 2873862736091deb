#pragma once

/* Depth-first search without recursion, for graphs that an input can make as deep as it likes. */

#include "daemon/worker/ir/map.h"

typedef struct SearchStep {
    void *node;
    unsigned next; /* the index of the successor to visit */
    size_t height; /* of the highest successor so far */
} SearchStep;

typedef struct Search {
    Arena *arena;
    /* NULL past the last one. */
    void *(*successor)(void *node, unsigned index);
    bool stops_at_cycle;
    size_t longest_path; /* in nodes; 0: any length */

    Map heights;
    ARRAY(SearchStep) path;
} Search;

/*
 * Visits what earlier calls have not. False if it met a path that is too long, or a cycle that it
 * stops at. `path` is then that cycle.
 */
bool search_from(Search *search, void *root);
