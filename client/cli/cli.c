/* Printing and asking, for all subcommands. A message is one write, so parallel builds stay
 * legible. */

#include "client/cli/cli.h"

#include <ctype.h>
#include <signal.h>

#include "client/lib/endpoint.h"
#include "protocol/base/clock.h"
#include "protocol/base/io.h"

void die_of_memory(void) {
    write_all(STDERR_FILENO, bytes_of_string("nvvmc: error: out of memory\n"));
    _exit(EXIT_SERVICE);
}

int print_text(int fd, Buffer *text) {
    _cleanup_(buffer_deinit) Buffer safe = {0};

    for (const uint8_t *at = text->data; at && at < text->data + text->size; at++)
        if (iscntrl(*at) && *at != '\n' && *at != '\t')
            buffer_add_escaped(&safe, BYTES(at, 1));
        else
            buffer_add_byte(&safe, *at);
    if (text->failed || safe.failed)
        die_of_memory();

    buffer_truncate(text, 0);
    return write_all(fd, buffer_bytes(&safe));
}

int complain(int exit_code, const char *format, ...) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    va_list arguments;

    buffer_add_string(&text, "nvvmc: error: ");
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    buffer_add_string(&text, "\n");
    print_text(STDERR_FILENO, &text);
    return exit_code;
}

static int exit_code_of_printing(int r) {
    return r < 0 ? complain(EXIT_SERVICE, "cannot write to standard output: %s", strerror(-r))
                 : EXIT_DONE;
}

int print_bytes(Bytes bytes) {
    return exit_code_of_printing(write_all(STDOUT_FILENO, bytes));
}

int print_report(Buffer *text) {
    return exit_code_of_printing(print_text(STDOUT_FILENO, text));
}

int print_json(const cJSON *json) {
    _cleanup_(buffer_deinit) Buffer line = {0};

    int r = json_print(json, &line);
    buffer_add_string(&line, "\n");
    if (r < 0 || line.failed)
        die_of_memory();
    return print_bytes(buffer_bytes(&line));
}

static void (*tidy_up)(void);

static void tidy_up_and_die(int number) {
    tidy_up();
    (void)raise(number);
}

void on_interrupt(void (*tidy)(void)) {
    static const int numbers[] = {SIGINT, SIGTERM};
    struct sigaction dying = {.sa_handler = tidy_up_and_die, .sa_flags = SA_RESETHAND}, old;

    tidy_up = tidy;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &dying, NULL);
}

static void give_up_on_toolkit(union sigval unused) {
    (void)unused;
    _exit(complain(
        EXIT_SERVICE,
        "a file system does not answer: that of the CUDA toolkit, or of a folder on PATH"));
}

/* It takes a thread: a call that waits for such a file system heeds only a fatal signal. */
timer_t start_toolkit_deadline(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = give_up_on_toolkit};
    struct itimerspec once = {.it_value = timespec_of(endpoint_timeout_usec() * 1000)};
    timer_t timer;

    if (timer_create(CLOCK_MONOTONIC, &event, &timer) < 0)
        return NULL;
    timer_settime(timer, 0, &once, NULL);
    return timer;
}

NvvmcClient *new_client(unsigned flags) {
    _cleanup_(timer_deletep) timer_t deadline =
        *(getenv("CUDA_HOME") ?: "") ? NULL : start_toolkit_deadline();

    return nvvmc_client_new(NULL, flags);
}

NvvmcReply *ask_daemon(NvvmcCommand command, const char *json, unsigned flags) {
    _cleanup_(nvvmc_client_freep) NvvmcClient *client = new_client(flags);

    return nvvmc_command(client, command, json, NULL, 0);
}

bool daemon_is_absent(const NvvmcReply *reply) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    _cleanup_(buffer_deinit) Buffer problem = {0};
    Endpoint endpoint;
    const char *path;

    if (reply_status(reply) != STATUS_UNAVAILABLE ||
        endpoint_init(&endpoint, NULL, false, &arena) < 0)
        return false;

    _cleanup_close_ int fd = endpoint_connect(&endpoint, &path, &problem);
    return fd == -ENOENT;
}

Status reply_status(const NvvmcReply *reply) {
    return (Status)name_index(status_names, nvvmc_status_name(nvvmc_reply_status(reply)));
}

int reply_exit_code(const NvvmcReply *reply) {
    int code = status_exit_code(reply_status(reply));

    return code == EXIT_DONE ? code : complain(code, "%s", nvvmc_reply_message(reply));
}

cJSON *reply_to_json(const NvvmcReply *reply) {
    cJSON *json = json_parse_object(bytes_of_string(nvvmc_reply_json(reply)));

    if (!json)
        die_of_memory();
    return json;
}
