/*
 * Times contenders in turns, so that all of them see the same machine:
 *
 *     contest ROUNDS [: BATCH KIND WORD...]...
 *
 * In a round, each contender does its work BATCH times. Each time is printed as the contender's
 * index and nanoseconds. A first round is not printed. The kinds:
 *
 *     echo FILE                            to another process and back
 *     nvvm LIBNVVM LIBDEVICE WORD...       libNVVM in this process
 *     hit|miss|fetch SOCKET [raw] WORD...  libnvvmc; the last two empty the cache first
 *     flood SOCKET WORD...                 FLOOD_REQUESTS hits, pipelined by FLOOD_CLIENTS
 *     run SOCKET COMMAND...                a process; empties that daemon's cache first unless ""
 */

#include <err.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/nvvmc.h"
#include "protocol/base/io.h"
#include "tests/bench/program.h"

/* hits.py gives redis-benchmark the same. */
enum { FLOOD_CLIENTS = 64, FLOOD_DEPTH = 16, FLOOD_REQUESTS = 200000 };
/* Long enough for a daemon to have stored its last result, or that would outlive the clearing. */
#define SETTLE_USEC 20000

typedef struct Contender Contender;

struct Contender {
    long batch;
    void (*work)(Contender *contender);
    bool clears;
    const char *cache; /* what replies must say, once warm */
    bool warm;

    Program program;
    Nvvm *nvvm;
    NvvmcClient *client;
    NvvmcRequest *request;
    char **command;
    posix_spawn_file_actions_t redirection;
    Bytes message;
    void *answer;
    int fd;
};

static Arena arena = {.exhausted = abort};

static void check_reply(NvvmcReply *reply, const char *cache) {
    if (nvvmc_reply_status(reply) != NVVMC_OK)
        errx(EXIT_FAILURE, "%s%s", nvvmc_reply_log(reply, NULL), nvvmc_reply_message(reply));
    if (cache && !streq(nvvmc_reply_cache(reply), cache))
        errx(EXIT_FAILURE, "expected a %s, got a %s", cache, nvvmc_reply_cache(reply));
    nvvmc_reply_free(reply);
}

static void echo(Contender *contender) {
    if (write_all(contender->fd, contender->message) < 0 ||
        read_exactly(contender->fd, contender->answer, contender->message.size) < 0)
        errx(EXIT_FAILURE, "the echo ended");
}

static void start_echo(Contender *contender, const char *path) {
    int pair[2];

    contender->message = map_file(path);
    contender->answer = arena_alloc(&arena, contender->message.size);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        err(EXIT_FAILURE, "socketpair");
    if (fork() == 0) {
        close(pair[0]);
        while (read_exactly(pair[1], contender->answer, contender->message.size) >= 0)
            write_all(pair[1], BYTES(contender->answer, contender->message.size));
        _exit(EXIT_SUCCESS);
    }
    close(pair[1]);
    contender->fd = pair[0];
}

static void compile_here(Contender *contender) {
    free(nvvm_compile(contender->nvvm, &contender->program));
}

static void call(Contender *contender) {
    check_reply(nvvmc_compile(contender->client, contender->request),
                contender->warm ? contender->cache : NULL);
}

/* In one write, as redis-benchmark sends its pipeline. */
static int submit(Contender *contender, NvvmcQueue *queue, int count) {
    for (int i = 0; i < count; i++)
        if ((i + 1 < count ? nvvmc_queue_add : nvvmc_queue_submit)(queue, contender->request, NULL))
            errx(EXIT_FAILURE, "cannot submit");
    return count;
}

static void flood(Contender *contender) {
    _cleanup_close_ int poller = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event events[FLOOD_CLIENTS];
    NvvmcQueue *queues[FLOOD_CLIENTS];
    int sent = 0, answered = 0;

    for (int i = 0; i < FLOOD_CLIENTS; i++) {
        queues[i] = nvvmc_queue_new(contender->client);
        sent += submit(contender, queues[i], FLOOD_DEPTH);
        epoll_ctl(poller, EPOLL_CTL_ADD, nvvmc_queue_fd(queues[i]),
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = queues[i]});
    }
    while (answered < FLOOD_REQUESTS)
        for (int ready = epoll_wait(poller, events, FLOOD_CLIENTS, -1); ready-- > 0;) {
            NvvmcQueue *queue = events[ready].data.ptr;
            int count = 0;

            for (NvvmcReply *reply; (reply = nvvmc_queue_next(queue, 0)); count++)
                check_reply(reply, contender->warm ? "hit" : NULL);
            answered += count;
            sent += submit(contender, queue, MIN(count, FLOOD_REQUESTS - sent));
        }
    for (int i = 0; i < FLOOD_CLIENTS; i++)
        nvvmc_queue_free(queues[i]);
}

static void run(Contender *contender) {
    pid_t child;
    int status;

    if (posix_spawn(&child, contender->command[0], &contender->redirection, NULL,
                    contender->command, environ) ||
        waitpid(child, &status, 0) < 0 || status)
        errx(EXIT_FAILURE, "%s failed", contender->command[0]);
}

static NvvmcRequest *make_request(char **words) {
    NvvmcRequest *request = nvvmc_request_new();
    bool raw = streq(*words, "raw");
    Program program = program_from_words(words + raw, &arena);

    nvvmc_request_enable(request, raw ? NVVMC_RAW : 0);
    array_foreach (option, &program.options) {
        const char *arch = startswith(*option, "-arch=");

        nvvmc_request_set(request, arch ? NVVMC_ARCH : NVVMC_NVVM_OPTION, arch ?: *option);
    }
    for (size_t i = 0; i < program.modules.count; i++)
        nvvmc_request_add_input(request, basename(program.names.items[i]),
                                program.modules.items[i].data, program.modules.items[i].size, 0);
    return request;
}

static void contender_init(Contender *contender, char **words) {
    if (!words[0] || !words[1] || !words[2])
        errx(EXIT_FAILURE, "a contender is BATCH KIND WORD...");
    const char *kind = words[1];

    contender->batch = strtol(words[0], NULL, 10);
    words += 2;
    if (streq(kind, "echo")) {
        contender->work = echo;
        start_echo(contender, words[0]);
    } else if (streq(kind, "nvvm")) {
        contender->work = compile_here;
        contender->nvvm = nvvm_open(words[0], words[1], &arena);
        contender->program = program_from_words(words + 2, &arena);
    } else if (streq(kind, "run")) {
        contender->work = run;
        contender->clears = *words[0];
        contender->client = contender->clears ? nvvmc_client_new(words[0], NVVMC_NO_START) : NULL;
        contender->command = words + 1;
        posix_spawn_file_actions_init(&contender->redirection);
        posix_spawn_file_actions_adddup2(&contender->redirection, STDERR_FILENO, STDOUT_FILENO);
    } else {
        contender->work = streq(kind, "flood") ? flood : call;
        contender->clears = streq(kind, "miss") || streq(kind, "fetch");
        contender->cache = streq(kind, "miss") ? "miss" : "hit";
        contender->client = nvvmc_client_new(words[0], NVVMC_NO_START);
        contender->request = make_request(words + 1);
    }
}

static uint64_t time_once(Contender *contender) {
    struct timespec start, end;

    if (contender->clears)
        check_reply(nvvmc_command(contender->client, NVVMC_CLEAR, NULL, NULL, 0), NULL);
    clock_gettime(CLOCK_MONOTONIC, &start);
    contender->work(contender);
    clock_gettime(CLOCK_MONOTONIC, &end);
    if (contender->clears)
        usleep(SETTLE_USEC);
    return (end.tv_sec - start.tv_sec) * 1000000000 + (end.tv_nsec - start.tv_nsec);
}

int main(int argc, char **argv) {
    ARRAY(Contender) contenders = {0};

    if (argc < 2)
        errx(EXIT_FAILURE, "usage: contest ROUNDS [: BATCH KIND WORD...]...");
    for (int i = 2; i < argc; i++)
        if (streq(argv[i], ":"))
            argv[i] = NULL;
    for (int i = 2; i < argc; i++)
        if (!argv[i])
            contender_init(array_push(&arena, &contenders), argv + i + 1);

    for (long round = strtol(argv[1], NULL, 10); round >= 0; round--)
        array_foreach (contender, &contenders) {
            for (long i = 0; i < contender->batch; i++) {
                uint64_t time = time_once(contender);

                if (contender->warm)
                    printf("%td %" PRIu64 "\n", contender - contenders.items, time);
            }
            contender->warm = true;
        }
    return EXIT_SUCCESS;
}
