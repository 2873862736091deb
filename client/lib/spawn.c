/*
 * The classic double fork, without fork(): a go-between that shares our memory calls posix_spawn()
 * and exits, which leaves the program to init.
 */

#include "client/lib/spawn.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "client/lib/starter_limits.h"
#include "protocol/base/base.h"

#define GO_BETWEEN_STACK_SIZE (256 * KIB)

typedef struct Spawn {
    const char *const *argv, *const *environment;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int error;
} Spawn;

static int go_between(void *argument) {
    Spawn *spawn = argument;
    pid_t pid;

    starter_limits_lift();
    spawn->error = posix_spawnp(&pid, spawn->argv[0], &spawn->actions, &spawn->attributes,
                                (char *const *)spawn->argv, (char *const *)spawn->environment);
    return 0;
}

/* These return a positive errno, as posix_spawn's functions do. */

static int describe(Spawn *spawn, int input, int output) {
    sigset_t none, all;

    sigemptyset(&none);
    sigfillset(&all);
    return posix_spawnattr_setsigmask(&spawn->attributes, &none)
        ?: posix_spawnattr_setsigdefault(&spawn->attributes, &all)
        ?: posix_spawnattr_setflags(&spawn->attributes, POSIX_SPAWN_SETSID |
                                                            POSIX_SPAWN_SETSIGMASK |
                                                            POSIX_SPAWN_SETSIGDEF)
        ?: posix_spawn_file_actions_adddup2(&spawn->actions, input, STDIN_FILENO)
        ?: posix_spawn_file_actions_adddup2(&spawn->actions, output, STDOUT_FILENO)
        ?: posix_spawn_file_actions_adddup2(&spawn->actions, output, STDERR_FILENO)
        ?: posix_spawn_file_actions_addclosefrom_np(&spawn->actions, STDERR_FILENO + 1)
        ?: posix_spawn_file_actions_addchdir_np(&spawn->actions, "/");
}

static int run_go_between(Spawn *spawn) {
    _cleanup_free_ char *stack = malloc(GO_BETWEEN_STACK_SIZE);
    sigset_t all, previous;

    if (!stack)
        return ENOMEM;

    /* None of the program's handlers may run on memory that is shared with it. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    /* With no exit signal, only a wait with __WCLONE can see this child. */
    pid_t pid = clone(go_between, stack + GO_BETWEEN_STACK_SIZE, CLONE_VM | CLONE_VFORK, spawn);
    if (pid < 0)
        spawn->error = errno;
    else
        waitpid(pid, NULL, __WCLONE);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return spawn->error;
}

int spawn_detached(const char *const *argv, const char *const *environment, int input, int output) {
    /* If the caller runs with a standard descriptor closed, `output` may be that one. */
    _cleanup_close_ int safe_output = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    Spawn spawn = {.argv = argv, .environment = environment};

    if (safe_output < 0)
        return -errno;

    posix_spawn_file_actions_init(&spawn.actions);
    posix_spawnattr_init(&spawn.attributes);
    int error = describe(&spawn, input, safe_output) ?: run_go_between(&spawn);
    posix_spawn_file_actions_destroy(&spawn.actions);
    posix_spawnattr_destroy(&spawn.attributes);
    return -error;
}
