#include "daemon/worker/formats/ptx_names.h"

#include "daemon/worker/formats/ptx.h"

#define YIELDED "$__nvvmd_local"

/* No bytes if the word is not disguised. */
static Bytes undisguised(Bytes word) {
    size_t size = word.size - MIN(word.size, strlen(DISGUISE));

    return BYTES(word.data,
                 bytes_start_with(BYTES(word.data + size, word.size - size), DISGUISE) ? size : 0);
}

static bool is_among(const BytesList *names, Bytes word) {
    array_foreach (name, names)
        if (bytes_equal(*name, word))
            return true;
    return false;
}

Bytes restore_clashing_names(Job *job, Bytes ptx) {
    BytesList names = {0};
    Buffer out = {0};
    PtxStatement statement;

    if (!bytes_contain(ptx, DISGUISE))
        return ptx;
    for (Bytes rest = ptx; ptx_next_statement(&rest, &statement);)
        if (undisguised(statement.name).size)
            *array_push(&job->arena, &names) = undisguised(statement.name);

    for (Bytes rest = ptx; rest.size;) {
        const uint8_t *start = rest.data;
        Bytes word = ptx_next_token(&rest), own = undisguised(word);

        buffer_add(&out,
                   BYTES(start, (size_t)(rest.data - start) - (own.size ? strlen(DISGUISE) : 0)));
        if (is_among(&names, word))
            buffer_add_string(&out, YIELDED);
    }
    return job_take_buffer(job, &out);
}
