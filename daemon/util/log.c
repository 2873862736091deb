#include "daemon/util/log.h"

#include <inttypes.h>
#include <stdio.h>

#include "protocol/base/io.h"
#include "protocol/status.h"

/* A user's text must not be able to fill the journal. */
#define LONGEST_VALUE 4096

void log_fields(const char *event, const char *const *fields) {
    _cleanup_(buffer_deinit) Buffer line = {0};

    buffer_printf(&line, "nvvmd: %s", event);
    for (; fields[0]; fields += 2) {
        if (!fields[1])
            continue;
        buffer_printf(&line, " %s=\"", fields[0]);
        buffer_add_escaped(&line, BYTES(fields[1], strnlen(fields[1], LONGEST_VALUE)));
        buffer_add_string(&line, "\"");
    }
    buffer_add_string(&line, "\n");
    write_all(STDERR_FILENO, buffer_bytes(&line));
}

const char *format_decimal(char *text, uint64_t number) {
    (void)sprintf(text, "%" PRIu64, number);
    return text;
}

void out_of_memory(void) {
    write_all(STDERR_FILENO, bytes_of_string("nvvmd: out-of-memory\n"));
    _exit(EXIT_SERVICE);
}
