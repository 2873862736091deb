#include "daemon/executor/result.h"

#include <assert.h>
#include <endian.h>

#include "daemon/util/log.h"
#include "protocol/arch.h"

bool status_is_cacheable(Status status) {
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

static bool has_due_outputs(const JobResult *meta, size_t count, const StepInfo *step) {
    size_t named = 0;

    if (meta->unchanged)
        return count == 0 && step->output_per_part;
    if (meta->unjoinable)
        return count == 0 && step->can_be_unjoinable;
    if (step->program)
        return true;
    if (meta->has_legends && count % 2)
        return false;
    while (step->outputs[named])
        named++;
    return step->output_per_part ? count >= named : count == named;
}

static bool success_fits_step(const JobResult *meta, size_t outputs, const StepInfo *step) {
    unsigned reported = (is_canonical_arch(meta->arch) ? REPORTS_ARCH : 0) |
                        (meta->backend != BACKEND_AUTO ? REPORTS_BACKEND : 0) |
                        (meta->driver ? REPORTS_DRIVER : 0);

    return (step->reports & ~reported) == 0 && has_due_outputs(meta, outputs, step);
}

/* Cuts the frame off `bytes`. */
static int parse(Bytes *bytes, Step step, Frame *frame, JobResult *meta, Arena *arena) {
    if (frame_parse(frame, bytes, arena) < 0 || frame->type != FRAME_RESULT ||
        frame->blobs.count == 0)
        return -EBADMSG;
    if (schema_decode(&job_result_schema, frame->meta, SCHEMA_STRICT, meta, arena, NULL) < 0)
        return -EBADMSG;
    if (meta->status == STATUS_OK)
        return success_fits_step(meta, frame->blobs.count - 1, &step_table[step]) ? 0 : -EBADMSG;
    return is_daemons_status(meta->status) ? -EBADMSG : 0;
}

int result_check(Bytes frame, Step step, JobResult *meta, Arena *arena) {
    Frame parsed;

    return parse(&frame, step, &parsed, meta, arena);
}

Blob *result_encode(Bytes frame, uint64_t worker_usec) {
    _cleanup_(arena_deinit) Arena arena = {0};
    Bytes rest = frame;
    Frame parsed;

    if (frame_parse(&parsed, &rest, &arena) < 0)
        return NULL;

    Blob *stored = blob_new(frame.size + parsed.blobs.count * DIGEST_SIZE + sizeof worker_usec);
    if (!stored)
        return NULL;

    uint8_t *end = mempcpy(stored->data, frame.data, frame.size);
    array_foreach (blob, &parsed.blobs) {
        Digest digest = digest_of(*blob);

        end = mempcpy(end, digest.bytes, DIGEST_SIZE);
    }
    worker_usec = htole64(worker_usec);
    memcpy(end, &worker_usec, sizeof worker_usec);
    return stored;
}

Blob *result_encode_failure(const JobResult *meta, Bytes log) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    Frame frame = {.type = FRAME_RESULT, .blobs = {.items = &log, .count = 1}};

    if (frame_set_meta(&frame, &job_result_schema, meta, &arena) < 0 ||
        frame_write(&frame, &bytes) < 0)
        out_of_memory();
    return must(result_encode(buffer_bytes(&bytes), 0));
}

Result *result_open(Blob *stored, Step step) {
    _cleanup_(result_unrefp) Result *result = must_new(Result);
    Reader reader = {.rest = blob_bytes(stored)};
    Frame frame;

    *result =
        (Result){.references = 1, .arena = MUST_ARENA, .stored = blob_ref(stored), .step = step};
    if (parse(&reader.rest, step, &frame, &result->meta, &result->arena) < 0 ||
        reader.rest.size != frame.blobs.count * DIGEST_SIZE + sizeof result->worker_usec)
        return NULL;

    for (size_t i = 0; i < frame.blobs.count; i++) {
        Artifact *artifact = i == 0 ? &result->log : array_push(&result->arena, &result->outputs);

        *artifact = (Artifact){.input.data = frame.blobs.items[i], .owner = stored};
        memcpy(artifact->digest.bytes, reader_bytes(&reader, DIGEST_SIZE).data, DIGEST_SIZE);
    }
    result->worker_usec = reader_u64(&reader);
    return TAKE_PTR(result);
}

const Artifact *result_output(const Result *result, const char *name) {
    int index = name_index(step_table[result->step].outputs, name);

    assert(index >= 0 && (size_t)index < result->outputs.count);
    return &result->outputs.items[index];
}

Result *result_ref(Result *result) {
    result->references++;
    return result;
}

void result_unref(Result *result) {
    if (!result || --result->references > 0)
        return;
    blob_unref(result->stored);
    arena_deinit(&result->arena);
    free(result);
}
