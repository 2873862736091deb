#include "client/cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "protocol/base/io.h"

#define QUIET_MS 700
#define REDRAW_MS 200
#define ERASE_LINE "\r\033[K"

typedef struct ProgressLine {
    const Build *build;
    bool is_drawn, said_slow;
    char step[32];
    uint64_t done, total;
} ProgressLine;

static void note_progress(void *context, const char *step, uint64_t done, uint64_t total) {
    ProgressLine *line = context;

    line->done = done;
    line->total = total;
    (void)snprintf(line->step, sizeof line->step, "%s", step);
}

static void erase_line(void) {
    (void)!write(STDERR_FILENO, ERASE_LINE, sizeof ERASE_LINE - 1);
}

static void say_slow(void *context, const char *step, const char *advice) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    ProgressLine *line = context;

    if (line->said_slow)
        return;
    line->said_slow = true;
    buffer_add_string(&text, line->is_drawn ? ERASE_LINE "nvvmc: " : "nvvmc: ");
    buffer_add_escaped(&text, bytes_of_string(line->build->options->inputs.items[0].name));
    buffer_add_string(&text, ": note: the ");
    buffer_add_escaped(&text, bytes_of_string(step));
    buffer_add_string(&text, *advice ? " step is slow: " : " step is slow");
    buffer_add_escaped(&text, bytes_of_string(advice));
    buffer_add_string(&text, "\n");
    write_all(STDERR_FILENO, buffer_bytes(&text));
}

static void draw(const ProgressLine *line) {
    const Build *build = line->build;
    _cleanup_(buffer_deinit) Buffer text = {0};
    struct winsize window = {0};

    buffer_printf(&text, ERASE_LINE "nvvmc: %" PRIu64 " s, ",
                  (now_usec() - build->began) / 1000000);
    buffer_add_escaped(&text, bytes_of_string(*line->step ? line->step : "waiting"));
    if (line->total > 0)
        buffer_printf(&text, " %" PRIu64 "/%" PRIu64, line->done, line->total);
    buffer_add_string(&text, ", ");
    buffer_add_escaped(&text, bytes_of_string(build->options->inputs.items[0].name));

    /* A line that wraps could not be erased. */
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0)
        buffer_truncate(&text, strlen(ERASE_LINE) + window.ws_col - 1);
    write_all(STDERR_FILENO, buffer_bytes(&text));
}

NvvmcReply *compile_with_progress(NvvmcClient *client, const Build *build) {
    ProgressLine line = {build};

    nvvmc_request_on_slow(build->request, say_slow, &line);
    if (!isatty(STDERR_FILENO) || streq(getenv("TERM") ?: "dumb", "dumb"))
        return nvvmc_compile(client, build->request);

    _cleanup_(nvvmc_queue_freep) NvvmcQueue *queue = nvvmc_queue_new(client);

    nvvmc_request_on_progress(build->request, note_progress, &line);
    if (nvvmc_queue_submit(queue, build->request, NULL) < 0)
        die_of_memory();

    NvvmcReply *reply = nvvmc_queue_next(queue, QUIET_MS);
    if (reply)
        return reply;

    line.is_drawn = true;
    on_interrupt(erase_line); /* dying closes the connection, and that cancels the job */
    do
        draw(&line);
    while (!(reply = nvvmc_queue_next(queue, REDRAW_MS)));
    erase_line();
    return reply;
}
