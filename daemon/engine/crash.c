#include "daemon/engine/crash.h"

#include "daemon/util/log.h"

Blob *crash_judge(Deaths *deaths, Step step, const JobOutcome *outcome) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    bool faulted = outcome->ending == ENDING_FAULTED;

    /* The kinds count apart, so that a kill can never be half of a reason to change back ends. */
    if (++*(faulted ? &deaths->faults : &deaths->others) < 2)
        return NULL;

    JobResult failure = {
        .status = STATUS_CRASHED,
        .message = arena_printf(&arena, "%s twice in the %s step (%s)",
                                faulted ? "the compiler crashed" : "the worker died",
                                step_table[step].name, outcome->meta.message ?: "no cause given"),
        .other_backend_may_work = faulted,
    };
    return result_encode_failure(&failure, outcome->stderr_tail);
}

/* note := forget_at_ms:u64 stored */

void crash_remember(Engine *engine, const User *user, const Digest *key, const Blob *failure) {
    _cleanup_(buffer_deinit) Buffer bytes = {0};

    buffer_add_u64(&bytes, uv_now(engine->loop) + engine->config->crash_memory_ms);
    buffer_add(&bytes, blob_bytes(failure));

    _cleanup_(blob_unrefp) Blob *note = bytes.failed ? NULL : blob_copy(buffer_bytes(&bytes));
    if (note)
        memory_tier_put(engine->crashes, user->own_domain, user->uid, digest_bytes(key), note);
}

Blob *crash_recall(Engine *engine, const User *user, const Digest *key) {
    _cleanup_(blob_unrefp) Blob *note =
        memory_tier_get(engine->crashes, user->own_domain, digest_bytes(key));
    Reader reader = {.rest = note ? blob_bytes(note) : (Bytes){0}};

    return reader_u64(&reader) > uv_now(engine->loop) ? blob_copy(reader.rest) : NULL;
}
