#include "cache/blob.h"

Blob *blob_new(size_t size) {
    Blob *blob = size <= SIZE_MAX - sizeof(Blob) ? malloc(sizeof(Blob) + size) : NULL;

    if (blob) {
        atomic_init(&blob->references, 1);
        blob->size = size;
    }
    return blob;
}

Blob *blob_copy(Bytes bytes) {
    Blob *blob = blob_new(bytes.size);

    if (blob && bytes.size > 0)
        memcpy(blob->data, bytes.data, bytes.size);
    return blob;
}

Blob *blob_ref(Blob *blob) {
    if (blob)
        atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

void blob_unref(Blob *blob) {
    if (blob && atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) == 1)
        free(blob);
}
