/*
 * nvvmc watch, of IR. A save starts a round: wait for the saves to stop, run the front end if there
 * is one, read the inputs, compile, report. A newer save overtakes a round at any of these points.
 *
 * All requests have one tag, so the daemon drops an older one only when the newer has arrived, and
 * the kernels that they share keep compiling.
 */

#include "client/editor/watch.h"

#include <poll.h>
#include <sys/wait.h>

#include "client/cli/report.h"
#include "client/editor/saves.h"
#include "client/editor/tracker.h"
#include "protocol/base/list.h"

typedef struct Round {
    List link;
    Build build;
    Buffer front_end_log;
} Round;

typedef struct Watch {
    Arena arena;
    Options options;
    NvvmcClient *client;
    NvvmcQueue *queue;
    Saves saves;
    Subprocess front_end;
    int signals;

    List rounds;      /* the overtaken ones stay until the daemon has answered them */
    Round *current;   /* the only one that will be reported */
    unsigned saved;   /* since the current round began */
    uint64_t due;     /* of the next round, if anything was saved */
    NvvmcReply *last; /* the last success, to compare with */
    int exit_code;    /* -1 until it is time to go */
} Watch;

static void round_free(Round *round) {
    list_unlink(&round->link);
    build_deinit(&round->build);
    buffer_deinit(&round->front_end_log);
    free(round);
}

static void watch_deinit(Watch *watch) {
    subprocess_abandon(&watch->front_end);
    nvvmc_queue_free(watch->queue);
    nvvmc_client_free(watch->client);
    nvvmc_reply_free(watch->last);
    list_foreach (Round, round, &watch->rounds, link)
        round_free(round);
    saves_deinit(&watch->saves);
    closep(&watch->signals);
    arena_deinit(&watch->arena);
}

void add_stamp(Buffer *text, const char *event) {
    char clock[16];
    struct tm local;

    (void)strftime(clock, sizeof clock, "%T", localtime_r(&(time_t){time(NULL)}, &local));
    buffer_printf(text, "[%s] %s", clock, event);
}

static int print_round(const Watch *watch, const Round *round) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    const Build *build = &round->build;

    if (watch->options.json) {
        _cleanup_(cJSON_Deletep) cJSON *json = report_json(build, watch->last);

        if (watch->options.front_end)
            json_add_text(json, "front_end_log", buffer_bytes(&round->front_end_log));
        return print_json(json);
    }

    buffer_add(&text, buffer_bytes(&round->front_end_log));
    if (text.size > 0 && text.data[text.size - 1] != '\n')
        buffer_add_string(&text, "\n");
    report_messages(build, &text);
    if (build->reply)
        report_key(build->reply, &text);

    if (failed(build->outcome)) {
        add_stamp(&text, "failed\n");
    } else {
        report_kernels(kernels_of(build->reply), kernels_of(watch->last), &text);
        add_stamp(&text, "done: ");
        report_summary(build, &text);
    }
    return print_report(&text);
}

static void end_round(Watch *watch) {
    Round *round = TAKE_PTR(watch->current);
    Build *build = &round->build;

    if (print_round(watch, round) != EXIT_DONE)
        watch->exit_code = EXIT_SERVICE;
    /* No save mends the command line. After a success, though, the IR's own target may be at fault.
     */
    if (build->outcome.exit_code == EXIT_USAGE && !watch->last)
        watch->exit_code = EXIT_USAGE;
    if (!failed(build->outcome)) {
        nvvmc_reply_free(watch->last);
        watch->last = TAKE_PTR(build->reply);
    }
    round_free(round);
}

static void compile_round(Watch *watch) {
    Round *round = watch->current;

    if (!build_prepare(&round->build))
        end_round(watch);
    else if (nvvmc_queue_submit(watch->queue, round->build.request, round) < 0)
        die_of_memory();
}

static void fail_front_end(Watch *watch, const char *how) {
    Build *build = &watch->current->build;

    build->outcome = (Outcome){EXIT_REFUSED, "front_end_error",
                               arena_printf(&build->arena, "the front end %s", how)};
    build->ended = now_usec();
    end_round(watch);
}

static void begin_round(Watch *watch) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    bool needs_front_end = watch->options.front_end && watch->saved & SAVED_SOURCE;
    Round *round = calloc(1, sizeof *round);

    if (!round)
        die_of_memory();
    build_init(&round->build, &watch->options);
    list_append(&watch->rounds, &round->link);
    watch->current = round;
    watch->saved = 0;

    if (!watch->options.json) {
        add_stamp(&text, "compiling\n");
        print_report(&text);
    }

    int r = needs_front_end ? subprocess_start(&watch->front_end, watch->options.front_end) : 0;
    if (r < 0)
        fail_front_end(watch, arena_printf(&round->build.arena, "cannot start: %s", strerror(-r)));
    else if (!needs_front_end)
        compile_round(watch);
}

static void notice_saves(Watch *watch, bool by_front_end) {
    unsigned saved = saves_collect(&watch->saves) & ~(by_front_end ? SAVED_INPUT : 0U);

    if (saved == 0)
        return;
    watch->saved |= saved;
    watch->due = now_usec() + SETTLE_USEC;

    Round *overtaken = TAKE_PTR(watch->current);
    subprocess_abandon(&watch->front_end);
    if (overtaken && !overtaken->build.request)
        round_free(overtaken);
}

static void check_front_end(Watch *watch) {
    int status;

    if (!watch->current ||
        !subprocess_reap(&watch->front_end, &status, &watch->current->front_end_log))
        return;

    notice_saves(watch, true);
    if (!watch->current)
        return;

    Arena *arena = &watch->current->build.arena;
    if (WIFSIGNALED(status))
        fail_front_end(watch, arena_printf(arena, "died: %s", strsignal(WTERMSIG(status))));
    else if (WEXITSTATUS(status) != 0)
        fail_front_end(watch, arena_printf(arena, "exited with status %d", WEXITSTATUS(status)));
    else
        compile_round(watch);
}

static void take_replies(Watch *watch) {
    for (NvvmcReply *reply; (reply = nvvmc_queue_next(watch->queue, 0));) {
        Round *round = nvvmc_reply_context(reply);

        if (round == watch->current) {
            build_finish(&round->build, reply);
            end_round(watch);
        } else {
            nvvmc_reply_free(reply);
            round_free(round);
        }
    }
}

static void wait_for_news(Watch *watch) {
    struct pollfd sources[] = {
        {.fd = watch->signals, .events = POLLIN},
        {.fd = watch->saves.fd, .events = POLLIN},
        {.fd = nvvmc_queue_fd(watch->queue), .events = POLLIN},
    };
    int timeout_ms = saves_timeout(&watch->saves);

    poll(sources, ARRAY_SIZE(sources),
         watch->saved ? timeout_until(timeout_ms, watch->due) : timeout_ms);
}

static int watch_path(Watch *watch, const char *path, unsigned kind) {
    int r = saves_add(&watch->saves, path, kind, &watch->arena);

    return r < 0 ? complain(EXIT_SERVICE, "cannot watch %s: %s", path, strerror(-r)) : EXIT_DONE;
}

static int watch_open(Watch *watch) {
    int r = watch->signals < 0 ? watch->signals : saves_init(&watch->saves);
    if (r == 0) {
        watch->client = new_client(0);
        watch->queue = nvvmc_queue_new(watch->client);
        r = nvvmc_queue_fd(watch->queue);
    }
    if (r < 0)
        return complain(EXIT_SERVICE, "cannot watch: %s", strerror(-r));

    int code = EXIT_DONE;
    array_foreach (input, &watch->options.inputs)
        code = code ?: watch_path(watch, input->path, SAVED_INPUT);
    array_foreach (source, &watch->options.sources)
        code = code ?: watch_path(watch, *source, SAVED_SOURCE);
    return code;
}

int watch_main(int argc, char **argv) {
    _cleanup_(watch_deinit) Watch watch = {.arena = CLI_ARENA,
                                           .saves.fd = -1,
                                           .signals = open_signals(),
                                           .saved = SAVED_SOURCE,
                                           .exit_code = -1};

    list_init(&watch.rounds);
    Outcome outcome = options_parse(&watch.options, argc, argv, &watch.arena);
    if (failed(outcome))
        return complain(outcome.exit_code, "%s", outcome.message);

    if (watch.signals >= 0 && !watch.options.front_end &&
        is_cuda_file(watch.options.inputs.items[0].path))
        return watch_source(&watch.options, watch.signals);

    int code = watch_open(&watch);
    if (code != EXIT_DONE)
        return code;

    while (watch.exit_code < 0) {
        wait_for_news(&watch);
        if (take_signals(watch.signals))
            watch.exit_code = EXIT_DONE;
        notice_saves(&watch, watch.front_end.pid != 0);
        check_front_end(&watch);
        take_replies(&watch);
        if (watch.saved && now_usec() >= watch.due)
            begin_round(&watch);
    }
    return watch.exit_code;
}
