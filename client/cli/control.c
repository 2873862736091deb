/* nvvmc clear, verify-cache, reload and stop. */

#include <poll.h>
#include <sys/syscall.h>

#include "client/cli/arguments.h"
#include "client/cli/cli.h"
#include "protocol/base/io.h"

/* Sends a command, and prints the counters that it answers with. */
static int print_counters(NvvmcCommand command, const char *request, bool as_json,
                          const char *const *keys) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply = ask_daemon(command, request, 0);
    _cleanup_(cJSON_Deletep) cJSON *json = reply_to_json(reply);
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (as_json)
        return print_json(json) ?: status_exit_code(reply_status(reply));
    for (; *keys; keys++)
        buffer_printf(&text, "Entries %s: %.0f\n", *keys, json_number(json, *keys));
    return reply_exit_code(reply) ?: print_report(&text);
}

int clear_main(int argc, char **argv) {
    enum { ALL, JSON };
    static const Option options[] = {
        [ALL] = {{"--all"}, .help = "remove everyone's entries; for an administrator"},
        [JSON] = {{"--json"}, .help = "report as JSON"},
    };
    static const Usage usage = {"[--all] [--json]", "Removes your entries from the cache.", options,
                                ARRAY_SIZE(options)};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    const char *given[ARRAY_SIZE(options)] = {0};

    return arguments_parse(&usage, argc, argv, given, &arena)
               ?: print_counters(NVVMC_CLEAR, given[ALL] ? "{\"all\":true}" : NULL, given[JSON],
                                 (const char *[]){"removed", NULL});
}

int verify_cache_main(int argc, char **argv) {
    static const Option options[] = {{{"--json"}, .help = "report as JSON"}};
    static const Usage usage = {
        "[--json]",
        "Reads your entries in the disk cache, or an administrator's all, and removes the damaged.",
        options, ARRAY_SIZE(options)};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    const char *as_json = NULL;

    return arguments_parse(&usage, argc, argv, &as_json, &arena)
               ?: print_counters(NVVMC_VERIFY_CACHE, NULL, as_json,
                                 (const char *[]){"checked", "damaged", NULL});
}

int reload_main(int argc, char **argv) {
    static const Usage usage = {
        .description = "Has the daemon read its configuration again. A bad one is not applied."};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;

    if (arguments_parse(&usage, argc, argv, NULL, &arena) != EXIT_DONE)
        return EXIT_USAGE;

    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply = ask_daemon(NVVMC_RELOAD, NULL, NVVMC_NO_START);
    return reply_exit_code(reply);
}

/* -1 if it cannot be seen from here: in a container, its pid may be some other process's. */
static int open_daemon_process(const NvvmcReply *hello, Arena *arena) {
    _cleanup_(cJSON_Deletep) cJSON *json = reply_to_json(hello);
    _cleanup_(buffer_deinit) Buffer name = {0};
    int pid = (int)json_number(json, "pid");

    read_file(arena_printf(arena, "/proc/%d/comm", pid), KIB, &name);
    return streq(buffer_string(&name), "nvvmd\n") ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

int stop_main(int argc, char **argv) {
    static const Usage usage = {
        .description = "Has the daemon finish its work and exit, and returns once it has gone."};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;

    if (arguments_parse(&usage, argc, argv, NULL, &arena) != EXIT_DONE)
        return EXIT_USAGE;

    _cleanup_(nvvmc_reply_freep) NvvmcReply *hello = ask_daemon(NVVMC_HELLO, NULL, NVVMC_NO_START);
    if (reply_status(hello) == STATUS_UNAVAILABLE)
        return daemon_is_absent(hello) ? EXIT_DONE : reply_exit_code(hello);

    _cleanup_close_ int process = open_daemon_process(hello, &arena);
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply = ask_daemon(NVVMC_STOP, NULL, NVVMC_NO_START);

    int code = daemon_is_absent(reply) ? EXIT_DONE : reply_exit_code(reply);
    if (code == EXIT_DONE && process >= 0)
        TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = process, .events = POLLIN}, 1, -1));
    return code;
}
