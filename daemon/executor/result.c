#include "daemon/executor/result.h"

#include <endian.h>

#include "daemon/util/log.h"
#include "protocol/arch.h"

bool status_is_lasting(Status status) {
    return status == STATUS_OK || status == STATUS_INVALID_INPUT ||
           status == STATUS_COMPILE_ERROR || status == STATUS_INVALID_OPTION;
}

/* These make a client wait and repeat, or give up quietly, and are the daemon's alone to say. */
static bool is_daemons_status(Status status) {
    return status == STATUS_BUSY || status == STATUS_SHUTTING_DOWN || status == STATUS_CANCELLED ||
           status == STATUS_SUPERSEDED || status == STATUS_UNAVAILABLE;
}

static bool is_canonical_arch(const char *name) {
    Arch arch;

    return name && arch_parse(&arch, name) >= 0 && streq(arch.name, name);
}

static bool success_fits_step(const JobResult *meta, size_t outputs, Step step) {
    switch (step) {
    case STEP_PREPARE:
        return is_canonical_arch(meta->arch) && meta->backend != BACKEND_AUTO &&
               meta->unchanged == (outputs == 0);
    case STEP_VERIFY:
        return outputs == 0;
    case STEP_PROBE:
        return is_canonical_arch(meta->arch) && meta->driver && outputs == 0;
    case STEP_EMBED:
        return outputs == 2;
    default:
        return outputs == 1;
    }
}

/* Cuts the frame off `bytes`. */
static int parse(Bytes *bytes, Step step, Frame *frame, JobResult *meta, Arena *arena) {
    if (frame_parse(frame, bytes, arena) < 0 || frame->type != FRAME_RESULT ||
        frame->blobs.count == 0)
        return -EBADMSG;
    if (schema_decode(&job_result_schema, frame->meta, SCHEMA_STRICT, meta, arena, NULL) < 0)
        return -EBADMSG;
    if (meta->status == STATUS_OK)
        return success_fits_step(meta, frame->blobs.count - 1, step) ? 0 : -EBADMSG;
    return is_daemons_status(meta->status) ? -EBADMSG : 0;
}

int result_check(Bytes frame, Step step, JobResult *meta, Arena *arena) {
    Frame parsed;

    return parse(&frame, step, &parsed, meta, arena);
}

Blob *result_seal(Bytes frame, uint64_t worker_usec) {
    _cleanup_(arena_deinit) Arena arena = {0};
    Bytes rest = frame;
    Frame parsed;

    if (frame_parse(&parsed, &rest, &arena) < 0)
        return NULL;

    Blob *sealed = blob_new(frame.size + parsed.blobs.count * DIGEST_SIZE + sizeof worker_usec);
    if (!sealed)
        return NULL;

    uint8_t *end = mempcpy(sealed->data, frame.data, frame.size);
    array_foreach (blob, &parsed.blobs) {
        Digest digest = digest_of(*blob);

        end = mempcpy(end, digest.bytes, DIGEST_SIZE);
    }
    worker_usec = htole64(worker_usec);
    memcpy(end, &worker_usec, sizeof worker_usec);
    return sealed;
}

Blob *result_seal_failure(const JobResult *meta, Bytes log) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    Frame frame = {.type = FRAME_RESULT, .blobs = {.items = &log, .count = 1}};

    if (frame_set_meta(&frame, &job_result_schema, meta, &arena) < 0 ||
        frame_write(&frame, &bytes) < 0)
        out_of_memory();
    return must(result_seal(buffer_bytes(&bytes), 0));
}

Result *result_open(Blob *sealed, Step step) {
    _cleanup_(result_unrefp) Result *result = must_new(Result);
    Reader reader = {.rest = blob_bytes(sealed)};
    Frame frame;

    *result = (Result){.references = 1, .arena = MUST_ARENA, .sealed = blob_ref(sealed)};
    if (parse(&reader.rest, step, &frame, &result->meta, &result->arena) < 0 ||
        reader.rest.size != frame.blobs.count * DIGEST_SIZE + sizeof result->worker_usec)
        return NULL;

    for (size_t i = 0; i < frame.blobs.count; i++) {
        Artifact *artifact = i == 0 ? &result->log : array_push(&result->arena, &result->outputs);

        *artifact = (Artifact){.input.data = frame.blobs.items[i], .owner = sealed};
        memcpy(artifact->digest.bytes, reader_bytes(&reader, DIGEST_SIZE).data, DIGEST_SIZE);
    }
    result->worker_usec = reader_u64(&reader);
    return TAKE_PTR(result);
}

Result *result_ref(Result *result) {
    result->references++;
    return result;
}

void result_unref(Result *result) {
    if (!result || --result->references > 0)
        return;
    blob_unref(result->sealed);
    arena_deinit(&result->arena);
    free(result);
}
