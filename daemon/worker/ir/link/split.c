/*
 * The groups are put in the order of their names' hashes, which makes them the leaves of a binary
 * trie. All start as one bundle. Then bundles are cut at their forks, those first that divide the
 * most work for their price, until the cuts cost a set share of compiling the module. An edit
 * changes the weights along one path of the trie, so the other bundles stay as they are.
 */

#include "daemon/worker/ir/link/split.h"

#include <xxhash.h>

#include "daemon/worker/ir/link/cost.h"

/* The cuts may add one part in so many to the work. */
#define OVERHEAD_SHARE 8

typedef struct Leaf {
    uint64_t hash;
    const Values *roots;
    uint64_t work;
} Leaf;

/* A range of leaves. */
typedef struct Bundle {
    size_t first, fork, end;
    uint64_t work, price; /* of a cut at the fork: a part, and the code that both halves need */
} Bundle;

typedef struct Bundler {
    Arena *arena;
    CostModel costs;
    uint64_t part_cost;
    ARRAY(Leaf) leaves;
    ARRAY(Bundle) open, closed;
} Bundler;

/* The instances of a template share much code, so their hashes start alike and they part last. */
static uint64_t hash_of_name(const char *name) {
    uint64_t family = XXH3_64bits(name, strcspn(name, "I"));

    return family << 32 | (uint32_t)XXH3_64bits(name, strlen(name));
}

/* By a kernel if it has one, since a variable's name may change from one compile to the next. */
static uint64_t hash_of(const Values *roots) {
    uint64_t least = UINT64_MAX;

    array_foreach (root, roots)
        if (LLVMIsAFunction(*root))
            least = MIN(least, hash_of_name(value_name(*root)));
    return least;
}

static int compare_leaves(const void *a, const void *b) {
    const Leaf *x = a, *y = b;

    return COMPARE(x->hash, y->hash) ?: COMPARE(x->roots, y->roots);
}

static int compare_bundles(const void *a, const void *b) {
    return COMPARE(((const Bundle *)a)->first, ((const Bundle *)b)->first);
}

static Cost cost_of_leaves(Bundler *b, size_t first, size_t end) {
    cost_start(&b->costs);
    for (size_t i = first; i < end; i++)
        cost_add(&b->costs, b->leaves.items[i].roots);
    return b->costs.sum;
}

/* The first leaf with a one in the first bit that the hashes do not share, or else `first`. */
static size_t fork_of(const Leaf *leaves, size_t first, size_t end) {
    uint64_t differences = leaves[first].hash ^ leaves[end - 1].hash;

    while (differences && !(leaves[first].hash << __builtin_clzll(differences) >> 63))
        first++;
    return first;
}

static Bundle add_bundle(Bundler *b, size_t first, size_t end) {
    Bundle bundle = {.first = first, .fork = fork_of(b->leaves.items, first, end), .end = end};

    for (size_t i = first; i < end; i++)
        bundle.work += b->leaves.items[i].work;
    if (bundle.fork == first)
        return *array_push(b->arena, &b->closed) = bundle;
    bundle.price = b->part_cost + cost_of_leaves(b, first, bundle.fork).reading +
                   cost_of_leaves(b, bundle.fork, end).reading -
                   cost_of_leaves(b, first, end).reading;
    return *array_push(b->arena, &b->open) = bundle;
}

static Bundle take_best(Bundler *b) {
    Bundle *best = b->open.items;

    array_foreach (bundle, &b->open)
        if ((double)bundle->work / (double)bundle->price > (double)best->work / (double)best->price)
            best = bundle;
    b->open.count--;
    return TAKE(*best, b->open.items[b->open.count]);
}

static void make_bundles(Bundler *b, uint64_t other_work) {
    uint64_t work = add_bundle(b, 0, b->leaves.count).work;
    uint64_t reading = cost_of_leaves(b, 0, b->leaves.count).reading;
    uint64_t budget = (b->part_cost + reading + work + other_work) / OVERHEAD_SHARE;

    while (b->open.count) {
        Bundle bundle = take_best(b);

        if (bundle.price > MIN(budget, bundle.work)) {
            *array_push(b->arena, &b->closed) = bundle;
            continue;
        }
        budget -= bundle.price;
        add_bundle(b, bundle.first, bundle.fork);
        add_bundle(b, bundle.fork, bundle.end);
    }
    array_sort(&b->closed, compare_bundles);
}

ValueLists bundle_groups(Unit *unit, ValueLists groups, uint64_t part_cost, uint64_t other_work) {
    Bundler b = {.arena = unit->arena, .part_cost = part_cost};
    ValueLists parts = {0};

    if (groups.count < 2)
        return groups;
    cost_model_init(&b.costs, unit);
    for (size_t i = 0; i < groups.count; i++) {
        *array_push(b.arena, &b.leaves) = (Leaf){hash_of(&groups.items[i]), &groups.items[i]};
        b.leaves.items[i].work = cost_of_leaves(&b, i, i + 1).work;
    }
    array_sort(&b.leaves, compare_leaves);
    make_bundles(&b, other_work);

    array_foreach (bundle, &b.closed) {
        Values *part = array_push(b.arena, &parts);

        for (size_t i = bundle->first; i < bundle->end; i++)
            array_foreach (root, b.leaves.items[i].roots)
                *array_push(b.arena, part) = *root;
    }
    return parts;
}
