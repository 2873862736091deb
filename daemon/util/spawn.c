#include "daemon/util/spawn.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "daemon/util/log.h"
#include "protocol/base/io.h"
#include "protocol/job.h"
#include "protocol/paths.h"

/* Remembered, since /proc/self/exe leads nowhere once the file has been replaced. */
static char prefix[PATH_MAX];

static void find_prefix(void) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;

    (void)snprintf(prefix, sizeof prefix, "%s", path_in_prefix("", &arena) ?: "/");
}

const char *path_of_program(const char *relative, Arena *arena) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, find_prefix);
    return arena_printf(arena, "%s%s", prefix, relative);
}

static void pass_on(Strings *environment, const char *name, Arena *arena) {
    const char *value = getenv(name);

    if (value)
        *array_push(arena, environment) = arena_printf(arena, "%s=%s", name, value);
}

/* The compilers read variables that change their output, and no key would show that. */
static char *const *environment_for(const Spawn *spawn, Arena *arena) {
    Strings environment = {0};

    if (spawn->scratch)
        *array_push(arena, &environment) = arena_printf(arena, "TMPDIR=%s", spawn->scratch);
    if (spawn->for_driver) {
        pass_on(&environment, "LD_LIBRARY_PATH", arena);
        *array_push(arena, &environment) = "CUDA_CACHE_DISABLE=1";
        /* A module that is loaded lazily has not reached the GPU, so its load proves nothing. */
        *array_push(arena, &environment) = "CUDA_MODULE_LOADING=EAGER";
    }
    if (spawn->visible_devices)
        *array_push(arena, &environment) =
            arena_printf(arena, "CUDA_VISIBLE_DEVICES=%s", spawn->visible_devices);
    *array_push(arena, &environment) = NULL;
    return (char *const *)environment.items;
}

static int describe_files(posix_spawn_file_actions_t *files, const Spawn *spawn, int output) {
    bool failed =
        posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_adddup2(files, output, STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(files, output, STDERR_FILENO) ||
        (spawn->socket >= 0 &&
         posix_spawn_file_actions_adddup2(files, spawn->socket, WORKER_SOCKET_FD)) ||
        posix_spawn_file_actions_addclosefrom_np(files, WORKER_SOCKET_FD + (spawn->socket >= 0)) ||
        posix_spawn_file_actions_addchdir_np(files, spawn->scratch ?: "/");

    return failed ? ENOMEM : 0;
}

static void describe_process(posix_spawnattr_t *attributes) {
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setflags(attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
}

/* Not uv_spawn(), which forks: that would stop the loop for as long as the memory tier is large. */
pid_t spawn_process(const Spawn *spawn, int *output) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    _cleanup_(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t files;
    _cleanup_(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    const char *arguments[] = {spawn->program, spawn->argument, NULL};
    int ends[2];
    pid_t pid = 0;

    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    describe_process(&attributes);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    int error = describe_files(&files, spawn, ends[1])
                    ?: posix_spawn(&pid, spawn->program, &files, &attributes,
                                   (char *const *)arguments, environment_for(spawn, &arena));
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return -error;
    }
    *output = ends[0];
    return pid;
}

int program_identify(const char *program, Buffer *answer) {
    _cleanup_close_ int output = -1;
    Spawn spawn = {.program = program, .argument = WORKER_IDENTIFY, .socket = -1};
    int status = 0;

    pid_t pid = spawn_process(&spawn, &output);
    if (pid < 0)
        return pid;

    int r = read_to_end(output, 64 * KIB, answer);
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return -errno;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
        return -EINTR;
    return r < 0 || status == 0 ? r : -ENOEXEC;
}
