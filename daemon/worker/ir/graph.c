#include "daemon/worker/ir/graph.h"

/* In place of a height, for a node on the path. */
#define OPEN SIZE_MAX

static void keep_only_cycle(Search *search, const void *first) {
    while (search->path.items->node != first) {
        search->path.items++;
        search->path.count--;
        search->path.capacity--;
    }
}

static bool visit(Search *search, void *node) {
    MapValue *known = map_slot(search->arena, &search->heights, node);
    size_t height = known->number;

    if (height == OPEN && search->stops_at_cycle) {
        keep_only_cycle(search, node);
        return false;
    }
    if (height == OPEN)
        return true;
    if (height == 0) {
        known->number = OPEN;
        *array_push(search->arena, &search->path) = (SearchStep){.node = node};
    } else if (search->path.count) {
        SearchStep *parent = &search->path.items[search->path.count - 1];

        parent->height = MAX(parent->height, height);
    }
    return !search->longest_path || search->path.count + height <= search->longest_path;
}

bool search_from(Search *search, void *root) {
    bool going = visit(search, root);

    while (going && search->path.count) {
        SearchStep *step = &search->path.items[search->path.count - 1];
        void *next = search->successor(step->node, step->next++);

        if (!next) {
            map_slot(search->arena, &search->heights, step->node)->number = step->height + 1;
            search->path.count--;
        }
        going = visit(search, next ?: step->node);
    }
    return going;
}
