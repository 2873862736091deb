#pragma once

/* Counted bytes, immutable once shared. Any thread may hold and drop references. */

#include <stdatomic.h>

#include "protocol/base/bytes.h"

typedef struct Blob {
    atomic_size_t references;
    size_t size;
    uint8_t data[];
} Blob;

/* The bytes are unset. NULL without memory. */
Blob *blob_new(size_t size);
Blob *blob_copy(Bytes bytes);
/* Both take NULL. */
Blob *blob_ref(Blob *blob);
void blob_unref(Blob *blob);

static inline Bytes blob_bytes(const Blob *blob) {
    return BYTES(blob->data, blob->size);
}

DEFINE_CLEANUP(Blob *, blob_unref)
