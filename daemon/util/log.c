#include "daemon/util/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "protocol/base/io.h"
#include "protocol/status.h"

/* A user's text must not be able to fill the journal. */
#define LONGEST_VALUE 4096

static bool is_journal;

void log_open(void) {
    char stream[64];
    struct stat status;

    if (fstat(STDERR_FILENO, &status) < 0)
        return;
    (void)snprintf(stream, sizeof stream, "%ju:%ju", (uintmax_t)status.st_dev,
                   (uintmax_t)status.st_ino);
    is_journal = streq(getenv("JOURNAL_STREAM") ?: "", stream);
}

void log_complaint(const char *text) {
    (void)fprintf(stderr, "%snvvmd: %s\n", is_journal ? SD_ERR : "", text);
}

void log_fields(int priority, const char *event, const char *const *fields) {
    _cleanup_(buffer_deinit) Buffer line = {0};

    if (is_journal)
        buffer_printf(&line, "<%d>", priority);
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
    log_complaint("out-of-memory");
    _exit(EXIT_SERVICE);
}
