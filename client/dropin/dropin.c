#include "client/dropin/dropin.h"

#include <stdatomic.h>
#include <stdio.h>

#include "client/lib/endpoint.h"
#include "protocol/paths.h"
#include "protocol/toolkit.h"

bool environment_has_any(const char *const *names) {
    while (*names && !getenv(*names))
        names++;
    return *names;
}

const char *real_tool(const char *path, Arena *arena) {
    return path && tool_is_real(path) ? path_make_absolute(path, arena) : NULL;
}

const char *real_tool_in(const char *folder, const char *name, Arena *arena) {
    return folder ? real_tool(arena_printf(arena, "%s/%s", folder, name), arena) : NULL;
}

bool reply_is_from_tool(const NvvmcReply *reply) {
    return nvvmc_reply_status(reply) == NVVMC_OK || nvvmc_reply_tool_status(reply) != 0;
}

void report_outage(const NvvmcReply *reply, const char *tool) {
    static atomic_flag said = ATOMIC_FLAG_INIT;
    const char *message = nvvmc_reply_message(reply);

    /* Who forbids starting a daemon expects to be without one. */
    if (nvvmc_reply_status(reply) == NVVMC_UNAVAILABLE &&
        !startswith(message, NO_DAEMON_IS_RUNNING) && !atomic_flag_test_and_set(&said))
        dprintf(STDERR_FILENO, "nvvmd: running the real %s: %.*s\n", tool,
                (int)strcspn(message, "\n"), message);
}

Bytes reply_output(const NvvmcReply *reply) {
    Bytes output = {0};

    output.data = nvvmc_reply_output(reply, &output.size);
    return output;
}

Bytes reply_log(const NvvmcReply *reply) {
    Bytes log = {0};

    log.data = (const uint8_t *)nvvmc_reply_log(reply, &log.size);
    return log;
}

void restore_name(Buffer *text, const char *placeholder, const char *name) {
    Buffer restored = {.failed = text->failed};
    Reader reader = {.rest = BYTES(buffer_string(text), text->size)};
    const uint8_t *found;

    while ((found = memmem(reader.rest.data, reader.rest.size, placeholder, strlen(placeholder)))) {
        buffer_add(&restored, reader_bytes(&reader, (size_t)(found - reader.rest.data)));
        reader_bytes(&reader, strlen(placeholder));
        buffer_add_string(&restored, name);
    }
    buffer_add(&restored, reader.rest);
    buffer_deinit(text);
    *text = restored;
}
