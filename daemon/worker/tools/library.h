#pragma once

/* NVIDIA's libraries are loaded at run time, so that the workers build and start without them. */

#include "protocol/base/arena.h"

typedef struct LibrarySymbol {
    const char *name;
    void *slot; /* the address of a function pointer */
} LibrarySymbol;

/* They hand out bytes by a pair of calls, each of which returns 0 for success. */
typedef struct LibraryGetter {
    int (*size)(void *handle, size_t *size);
    int (*bytes)(void *handle, char *bytes);
} LibraryGetter;

/* A NUL follows the bytes. There are none if a call fails. */
Bytes library_get(LibraryGetter getter, void *handle, Arena *arena);
/* Loads for good, and fills the slots up to a NULL name. On failure dlerror() says why. */
bool library_open(const char *path, const LibrarySymbol *symbols);
