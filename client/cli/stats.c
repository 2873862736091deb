/* nvvmc stats and top. Neither starts a daemon: one that has just started has nothing to tell. */

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "client/cli/arguments.h"
#include "client/cli/figures.h"

#define NO_DAEMON_TEXT "No daemon is running.\n"
#define NO_DAEMON_JSON                                                                             \
    "{\"status\":\"ok\",\"no_daemon\":true,\"requests\":0,\"hits\":0,\"joined\":0,\"misses\":0,"   \
    "\"errors\":0,\"jobs\":0}\n"

static int print_prometheus(void) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        ask_daemon(NVVMC_STATS, "{\"format\":\"prometheus\"}", NVVMC_NO_START);
    size_t size = 0;
    const void *metrics = nvvmc_reply_blob(reply, 0, &size);

    return reply_exit_code(reply) ?: print_bytes(BYTES(metrics, size));
}

static int print_stats(bool as_json) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply = ask_daemon(NVVMC_STATS, NULL, NVVMC_NO_START);
    _cleanup_(cJSON_Deletep) cJSON *stats = reply_to_json(reply);
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (daemon_is_absent(reply))
        return print_bytes(bytes_of_string(as_json ? NO_DAEMON_JSON : NO_DAEMON_TEXT));
    if (as_json)
        return print_json(stats) ?: status_exit_code(reply_status(reply));

    figures_describe(stats, NULL, 0, &text);
    return reply_exit_code(reply) ?: print_report(&text);
}

int stats_main(int argc, char **argv) {
    enum { JSON, PROMETHEUS };
    static const Option options[] = {
        [JSON] = {{"--json"}, .help = "as one JSON object"},
        [PROMETHEUS] = {{"--prometheus"}, .help = "in Prometheus's text format"},
    };
    static const Usage usage = {"[--json | --prometheus]",
                                "Prints your figures, or to an administrator everyone's.", options,
                                ARRAY_SIZE(options)};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    const char *given[ARRAY_SIZE(options)] = {0};

    if (arguments_parse(&usage, argc, argv, given, &arena) != EXIT_DONE)
        return EXIT_USAGE;
    if (given[JSON] && given[PROMETHEUS])
        return complain(EXIT_USAGE, "choose either --json or --prometheus");
    return given[PROMETHEUS] ? print_prometheus() : print_stats(given[JSON]);
}

typedef struct Top {
    NvvmcClient *client;
    cJSON *earlier;
    uint64_t earlier_at;
    bool on_screen, reads_keys;
} Top;

static struct termios terminal_settings;

static void restore_terminal(void) {
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal_settings);
}

/* So that q works without Enter. */
static bool read_single_keys(void) {
    if (tcgetpgrp(STDIN_FILENO) != getpgrp() || tcgetattr(STDIN_FILENO, &terminal_settings) < 0)
        return false;

    struct termios settings = terminal_settings;
    settings.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    settings.c_cc[VMIN] = 1;
    on_interrupt(restore_terminal);
    return tcsetattr(STDIN_FILENO, TCSANOW, &settings) == 0;
}

/* A longer text would scroll its own head away. */
static void cut_to_screen(Buffer *text) {
    Bytes rest = buffer_bytes(text), line;
    struct winsize window;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0 || window.ws_row < 2)
        return;
    for (int row = 1; row < window.ws_row; row++)
        bytes_next_line(&rest, &line);
    buffer_truncate(text, text->size - rest.size);
}

static int top_show(Top *top) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        nvvmc_command(top->client, NVVMC_STATS, NULL, NULL, 0);
    _cleanup_(cJSON_Deletep) cJSON *earlier = TAKE_PTR(top->earlier);
    _cleanup_(buffer_deinit) Buffer text = {0};
    uint64_t now = now_usec(), elapsed = now - TAKE(top->earlier_at, now);

    if (daemon_is_absent(reply)) {
        buffer_add_string(&text, NO_DAEMON_TEXT);
    } else if (reply_status(reply) == STATUS_OK) {
        top->earlier = reply_to_json(reply);
        figures_describe(top->earlier, earlier, (double)elapsed / 1e6, &text);
    } else {
        return reply_exit_code(reply);
    }

    if (top->on_screen) {
        cut_to_screen(&text);
        print_bytes(bytes_of_string("\033[H\033[J"));
    } else {
        buffer_add_string(&text, "\n");
    }
    return print_report(&text);
}

/* False if the user has had enough. */
static bool top_pause(const Top *top, double seconds) {
    struct pollfd keyboard = {.fd = top->reads_keys ? STDIN_FILENO : -1, .events = POLLIN};
    char key;

    if (poll(&keyboard, 1, (int)(seconds * 1000)) <= 0)
        return true;
    return read(STDIN_FILENO, &key, 1) == 1 && key != 'q';
}

static bool parse_positive(const char *text, double *number) {
    char *end;

    *number = strtod(text, &end);
    return !*end && *number > 0 && *number <= 1e6;
}

int top_main(int argc, char **argv) {
    enum { INTERVAL, COUNT };
    static const Option options[] = {
        [INTERVAL] = {{"-d", "--interval"}, "SECONDS", "between updates; default: 1"},
        [COUNT] = {{"-n", "--count"}, "N", "end after N updates; default: 1 unless on a terminal"},
    };
    static const Usage usage = {"[-d SECONDS] [-n N]",
                                "Shows the daemon's figures as they change. q ends it.", options,
                                ARRAY_SIZE(options)};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    Top top = {.on_screen = isatty(STDOUT_FILENO)};
    const char *given[ARRAY_SIZE(options)] = {"1", top.on_screen ? NULL : "1"};
    double interval, count = 0;

    if (arguments_parse(&usage, argc, argv, given, &arena) != EXIT_DONE)
        return EXIT_USAGE;
    if (!parse_positive(given[INTERVAL], &interval) ||
        (given[COUNT] && !parse_positive(given[COUNT], &count)))
        return complain(EXIT_USAGE,
                        "--interval and --count take a number above 0, up to a million");

    top.client = new_client(NVVMC_NO_START);
    top.reads_keys = top.on_screen && read_single_keys();

    int code = top_show(&top);
    while (code == EXIT_DONE && (!given[COUNT] || --count > 0) && top_pause(&top, interval))
        code = top_show(&top);

    if (top.reads_keys)
        restore_terminal();
    cJSON_Delete(top.earlier);
    nvvmc_client_free(top.client);
    return code;
}
