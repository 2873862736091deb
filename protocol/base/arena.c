#include "protocol/base/arena.h"

#include <stdalign.h>

/* The first chunk is small enough for malloc's per-thread cache: a hit needs no other. */
#define FIRST_CHUNK_SIZE 960
#define LARGEST_CHUNK_SIZE (256 * KIB)

typedef struct ArenaChunk {
    struct ArenaChunk *next;
    size_t used, size;
    alignas(max_align_t) uint8_t data[];
} ArenaChunk;

static void *arena_fail(const Arena *arena) {
    if (arena->exhausted)
        arena->exhausted();
    return NULL;
}

void arena_deinit(Arena *arena) {
    while (arena->chunks)
        free(TAKE(arena->chunks, arena->chunks->next));
}

static ArenaChunk *arena_add_chunk(Arena *arena, size_t needed) {
    ArenaChunk *current = arena->chunks;
    size_t usual = current ? MIN(2 * current->size, LARGEST_CHUNK_SIZE) : FIRST_CHUNK_SIZE;
    ArenaChunk *chunk = malloc(sizeof *chunk + MAX(needed, usual));

    if (!chunk)
        return NULL;

    /* A large block goes second, so that what is left of the current chunk stays in use. */
    ArenaChunk **place = current && needed > usual ? &current->next : &arena->chunks;
    *chunk = (ArenaChunk){.next = *place, .size = MAX(needed, usual)};
    *place = chunk;
    return chunk;
}

static void *arena_alloc_unset(Arena *arena, size_t size) {
    if (size > SIZE_MAX / 4)
        return arena_fail(arena);

    ArenaChunk *chunk = arena->chunks;
    size = roundup(size, alignof(max_align_t));
    if (!chunk || size > chunk->size - chunk->used)
        chunk = arena_add_chunk(arena, size);
    if (!chunk)
        return arena_fail(arena);

    chunk->used += size;
    return chunk->data + chunk->used - size;
}

void *arena_alloc(Arena *arena, size_t size) {
    void *memory = arena_alloc_unset(arena, size);

    return memory ? memset(memory, 0, size) : NULL;
}

char *arena_copy(Arena *arena, Bytes bytes) {
    char *copy = arena_alloc_unset(arena, bytes.size + 1);

    if (!copy)
        return NULL;
    if (bytes.size > 0)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return copy;
}

char *arena_strdup(Arena *arena, const char *text) {
    return arena_copy(arena, bytes_of_string(text));
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    buffer_vprintf(&text, format, arguments);
    return text.failed ? arena_fail(arena) : arena_copy(arena, buffer_bytes(&text));
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *array_grow(Arena *arena, void *array, size_t item_size) {
    AnyArray any;

    /* Every ARRAY() is a type of its own, so it is copied rather than aliased. */
    memcpy(&any, array, sizeof any);
    if (any.count >= any.capacity) {
        any.capacity = MAX(2 * any.count, 2);

        uint8_t *items = arena_alloc_unset(arena, any.capacity * item_size);
        if (!items)
            return NULL;
        if (any.count > 0)
            memcpy(items, any.items, any.count * item_size);
        any.items = items;
    }

    void *item = memset(any.items + any.count++ * item_size, 0, item_size);
    memcpy(array, &any, sizeof any);
    return item;
}

bool strings_contain(const Strings *strings, const char *text) {
    array_foreach (string, strings)
        if (streq(*string, text))
            return true;
    return false;
}

bool strings_equal(const Strings *a, const Strings *b) {
    bool equal = a->count == b->count;

    for (size_t i = 0; equal && i < a->count; i++)
        equal = streq(a->items[i], b->items[i]);
    return equal;
}
