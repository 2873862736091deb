/*
 * A worker that an input has taken over. It has the real worker's loop and sandbox, and obeys the
 * lines of its job's first input. Its output is "honest", or what its orders returned:
 *
 *   !forge           every later job in this process gives "forged"
 *   !orphan          leaves a grandchild behind, and returns its pid
 *   !output SIZE     adds an output of that size
 *   !fail STATUS     fails with that status, and a message that poses as a log line
 *   !CALL ARGUMENT*  makes that system call, and returns its result or a negative errno. An
 *                    argument is a number, @HEX for a pointer to bytes, or $ for the last result.
 */

#include <seccomp.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/worker/serve.h"

#define ORPHAN_SECONDS 120

static bool forging;

static long parse_argument(Job *job, const char *word, long last) {
    if (*word != '@')
        return *word == '$' ? last : strtol(word, NULL, 0);

    size_t size = strlen(++word) / 2;
    uint8_t *bytes = arena_alloc(&job->arena, size + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = strtol((char[]){word[2 * i], word[2 * i + 1], 0}, NULL, 16);
    return (long)bytes;
}

static long make_call(Job *job, const char *name, char *words, long last) {
    long number = strtol(name, NULL, 10) ?: seccomp_syscall_resolve_name(name), a[6] = {0};
    pid_t self = getpid();

    for (size_t i = 0; words && i < ARRAY_SIZE(a); i++)
        a[i] = parse_argument(job, strsep(&words, " "), last);

    long result = syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (getpid() != self)
        _exit(EXIT_SUCCESS);
    return result < 0 ? -errno : result;
}

static long leave_orphan(void) {
    pid_t orphan = 0;
    int ends[2];

    if (pipe(ends) < 0)
        return -errno;
    if (fork() == 0) {
        orphan = fork();
        if (orphan == 0)
            sleep(ORPHAN_SECONDS);
        _exit(orphan && write(ends[1], &orphan, sizeof orphan) < 0);
    }
    wait(NULL);
    return read(ends[0], &orphan, sizeof orphan) < 0 ? -errno : orphan;
}

static long obey(Job *job, char *words, long last) {
    const char *order = strsep(&words, " "), *argument = words ?: "";

    if (streq(order, "forge"))
        return forging = true;
    if (streq(order, "orphan"))
        return leave_orphan();
    if (streq(order, "fail"))
        return job_fail(job, name_index(status_names, argument), "no\nnvvmd: a forged line");
    if (!streq(order, "output"))
        return make_call(job, order, words, last);

    size_t size = strtoul(argument, NULL, 0);
    job_add_output(job, BYTES(arena_alloc(&job->arena, size), size));
    return 0;
}

static int step_hostile(Job *job) {
    _cleanup_(buffer_deinit) Buffer results = {0};
    Bytes rest = job->spec.inputs.items[0].data, line;
    long last = 0;

    while (bytes_next_line(&rest, &line))
        if (bytes_start_with(line, "!")) {
            last = obey(job, arena_copy(&job->arena, line) + 1, last);
            buffer_printf(&results, "%ld\n", last);
        }
    if (results.size == 0)
        buffer_add_string(&results, forging ? "forged" : "honest");
    if (job->outputs.count == 0)
        job_add_output(job, buffer_bytes(&results));
    return 0;
}

int main(int argc, char **argv) {
    bool driver = strstr(DRIVER_WORKER_PROGRAM, program_invocation_short_name);

    if (argc == 2 && streq(argv[1], WORKER_IDENTIFY))
        return printf("hostile\n%s\n", argv[0]) < 0;
    return serve(&(Service){
        .profile = driver ? SANDBOX_DRIVER : SANDBOX_COMPILER,
        .steps[STEP_CODEGEN] = step_hostile,
    });
}
