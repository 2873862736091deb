#pragma once

/*
 * An arena owns all that one message, request or job allocates, and frees it at once. Memory comes
 * zeroed. When there is none, an arena calls `exhausted`, which must not return; without that
 * function it returns NULL, which is what a library needs.
 */

#include "protocol/base/bytes.h"

typedef struct Arena {
    struct ArenaChunk *chunks;
    void (*exhausted)(void);
} Arena;

void arena_deinit(Arena *arena);
void *arena_alloc(Arena *arena, size_t size);
/* The copy is followed by a NUL. */
char *arena_copy(Arena *arena, Bytes bytes);
char *arena_strdup(Arena *arena, const char *text);
_printf_(2, 3) char *arena_printf(Arena *arena, const char *format, ...);
_printf_(2, 0) char *arena_vprintf(Arena *arena, const char *format, va_list arguments);

#define arena_new(arena, type, count) ((type *)arena_alloc((arena), sizeof(type) * (count)))

/* A growing array in an arena. Zero is empty. A push may move the items. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

typedef ARRAY(const char *) Strings;
typedef ARRAY(Bytes) BytesList;
/* The layout of every ARRAY(), for code that knows only the size of an item. */
typedef ARRAY(uint8_t) AnyArray;

void *array_grow(Arena *arena, void *array, size_t item_size);

/* Returns the new, zeroed last item. */
#define array_push(arena, array)                                                                   \
    ((__typeof__((array)->items))array_grow((arena), (array), sizeof((array)->items[0])))

#define array_foreach(item, array)                                                                 \
    for (__typeof__((array)->items[0]) *item = (array)->items;                                     \
         (item) && (item) < (array)->items + (array)->count; (item)++)

/* qsort() and bsearch() must not be given the NULL of an empty array. */
#define array_sort(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof((array)->items[0]), compare)    \
                    : (void)0)
#define array_search(array, key, compare)                                                          \
    ((array)->count                                                                                \
         ? bsearch(key, (array)->items, (array)->count, sizeof((array)->items[0]), compare)        \
         : NULL)

bool strings_equal(const Strings *a, const Strings *b);
bool strings_contain(const Strings *strings, const char *text);
