/*
 * Uses libnvvmc as a program would: `library-user SCENARIO KERNEL.ll`. It prints nothing itself
 * unless a check fails. The kernel's constant 1000000.0 is varied, so that each answer can be told
 * from the others.
 */

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/nvvmc.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : ((void)fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

enum { FIRST = 1000000, VARIANTS = 6, THREADS = 12, ROUNDS = 100, QUEUED = 500, FORKS = 20 };

static NvvmcClient *client;
static char texts[VARIANTS][4096];
static NvvmcRequest *requests[VARIANTS];

/* The same name as one inside the library, which must not clash with it. */
void read_file(const char *path, char *text);
void read_file(const char *path, char *text) {
    FILE *file = fopen(path, "r");

    CHECK(file && fread(text, 1, sizeof texts[0] - 1, file) > 0 && fclose(file) == 0);
}

static void make_requests(const char *path) {
    for (int i = 0; i < VARIANTS; i++) {
        read_file(path, texts[i]);
        char *constant = strstr(texts[i], "1000000.0");
        CHECK(constant);
        constant[6] = (char)('0' + i);

        requests[i] = nvvmc_request_new();
        nvvmc_request_add_input(requests[i], "k.ll", texts[i], strlen(texts[i]), 0);
        nvvmc_request_set(requests[i], NVVMC_ARCH, "sm_80");
    }
}

static void check_reply(NvvmcReply *reply, long variant) {
    union {
        float value;
        unsigned bits;
    } constant = {(float)(FIRST + variant)};
    char operand[16];

    (void)snprintf(operand, sizeof operand, "0f%08X", constant.bits);
    if (nvvmc_reply_status(reply) != NVVMC_OK)
        (void)fprintf(stderr, "%s\n", nvvmc_reply_message(reply));
    CHECK(strstr(nvvmc_reply_output(reply, NULL), operand));
    nvvmc_reply_free(reply);
}

static void *compile_rounds(void *first) {
    for (long i = 0; i < ROUNDS; i++) {
        long variant = ((NvvmcRequest **)first - requests + i) % VARIANTS;

        check_reply(nvvmc_compile(client, requests[variant]), variant);
    }
    return NULL;
}

/* Children that are forked in mid-call use the client beside their parent's threads. */
static void use_threads(int forks) {
    pthread_t threads[THREADS];
    int status;

    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, compile_rounds, &requests[i % VARIANTS]) == 0);
    for (int i = 0; i < forks; i++) {
        pid_t child = fork();

        if (child == 0) {
            compile_rounds(&requests[i % VARIANTS]);
            _exit(0);
        }
        CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void use_queue(void) {
    NvvmcQueue *queue = nvvmc_queue_new(client);
    struct pollfd ready = {.fd = nvvmc_queue_fd(queue), .events = POLLIN};
    int answered = 0;

    for (int i = 0; i < QUEUED; i++)
        CHECK(nvvmc_queue_submit(queue, requests[i % VARIANTS], &requests[i % VARIANTS]) == 0);
    while (answered < QUEUED && poll(&ready, 1, -1) == 1)
        for (NvvmcReply *reply; (reply = nvvmc_queue_next(queue, 0)); answered++)
            check_reply(reply, (NvvmcRequest **)nvvmc_reply_context(reply) - requests);

    CHECK(answered == QUEUED && poll(&ready, 1, 0) == 0);
    nvvmc_queue_free(queue);
}

/* Every other request names a toolkit of the shared daemon, and the rest take the environment's. */
static void use_queue_for_two_daemons(void) {
    for (int i = 0; i < VARIANTS; i += 2)
        nvvmc_request_set(requests[i], NVVMC_TOOLKIT, "cuda");
    use_queue();
}

/* Starting a daemon leaves no child, and no signal of one. */
static void start_quietly(void) {
    sigset_t signals;

    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    check_reply(nvvmc_compile(client, requests[0]), 0);
    sigpending(&signals);
    CHECK(sigisemptyset(&signals));
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

/* The kept connection is dead by the second compile. */
static void outlive_daemon(void) {
    check_reply(nvvmc_compile(client, requests[0]), 0);
    nvvmc_reply_free(nvvmc_command(client, NVVMC_STOP, NULL, NULL, 0));
    check_reply(nvvmc_compile(client, requests[1]), 1);
}

/* The linker sends the static library's allocations here. The one that counts down to 0 fails. */
static int countdown;

static int fails_now(void) {
    if (countdown == 0)
        return 0;
    return --countdown == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return fails_now() ? NULL : __real_##name arguments;                                       \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *memory, size_t size), (memory, size))
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static void run_out_of_memory(void) {
    int failures = 0;

    for (int nth = 1; countdown == 0; nth++) {
        countdown = nth;
        NvvmcClient *own = nvvmc_client_new(NULL, NVVMC_NO_START);
        NvvmcRequest *request = nvvmc_request_new();
        nvvmc_request_add_input(request, "k.ll", texts[0], strlen(texts[0]), 0);
        nvvmc_request_set(request, NVVMC_ARCH, "sm_86");

        NvvmcReply *reply = nvvmc_compile(own, request);
        if (nvvmc_reply_status(reply) == NVVMC_OK) {
            CHECK(strstr(nvvmc_reply_output(reply, NULL), ".target sm_86"));
        } else {
            CHECK(nvvmc_reply_status(reply) == NVVMC_INTERNAL && countdown == 0);
            CHECK(strstr(nvvmc_reply_json(reply), "memory"));
            failures++;
        }
        nvvmc_reply_free(reply);
        nvvmc_request_free(request);
        nvvmc_client_free(own);
    }
    CHECK(failures > 10);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    client = nvvmc_client_new(NULL, 0);
    make_requests(argv[2]);

    if (strcmp(argv[1], "threads") == 0)
        use_threads(0);
    else if (strcmp(argv[1], "fork") == 0)
        use_threads(FORKS);
    else if (strcmp(argv[1], "queue") == 0)
        use_queue();
    else if (strcmp(argv[1], "mixed") == 0)
        use_queue_for_two_daemons();
    else if (strcmp(argv[1], "start") == 0)
        start_quietly();
    else if (strcmp(argv[1], "memory") == 0)
        run_out_of_memory();
    else
        outlive_daemon();

    for (int i = 0; i < VARIANTS; i++)
        nvvmc_request_free(requests[i]);
    nvvmc_client_free(client);
    return 0;
}
