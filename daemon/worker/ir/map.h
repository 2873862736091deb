#pragma once

/*
 * A hash table from LLVM's objects to a word each. It cannot be walked, so the addresses of objects
 * never decide the order of anything.
 */

#include "protocol/base/arena.h"

typedef union MapValue {
    size_t number;
    const char *text;
    void *pointer;
} MapValue;

/* Zero is empty. */
typedef struct Map {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

/* Zero for a key that is absent. */
MapValue map_get(const Map *map, const void *key);
/* Adds the key with a value of zero if need be. Valid until the next addition. */
MapValue *map_slot(Arena *arena, Map *map, const void *key);

/* True if the key was not yet in the set. */
static inline bool set_add(Arena *arena, Map *set, const void *key) {
    return !map_slot(arena, set, key)->number++;
}

static inline bool set_has(const Map *set, const void *key) {
    return map_get(set, key).number != 0;
}
