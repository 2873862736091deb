#include "client/editor/front_end.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "protocol/base/child.h"
#include "protocol/base/io.h"

#define MAX_OUTPUT (16 * MIB)
/* For make and compilers to remove their half-written files. */
#define GRACE_MS 500

int front_end_start(FrontEnd *front_end, const char *command) {
    _cleanup_close_ int output = memfd_create("front-end", MFD_CLOEXEC);
    const char *argv[] = {"sh", "-c", command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;

    /* Appending, so that a parallel make's children do not write over each other. */
    if (output < 0 || fcntl(output, F_SETFL, O_APPEND) < 0)
        return -errno;

    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    int error =
        posix_spawnattr_setsigmask(&attributes, &none)
            ?: posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP)
            ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
            ?: posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO)
            ?: posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
            ?: posix_spawn(&front_end->pid, "/bin/sh", &actions, &attributes, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);

    if (error == 0)
        front_end->output = TAKE_FD(output);
    return -error;
}

bool front_end_reap(FrontEnd *front_end, int *status, Buffer *log) {
    if (front_end->pid == 0 || waitpid(front_end->pid, status, WNOHANG) <= 0)
        return false;

    lseek(front_end->output, 0, SEEK_SET);
    if (read_to_end(front_end->output, MAX_OUTPUT, log) == -EFBIG)
        buffer_printf(log, "(the front end printed more than %zu MiB)\n", MAX_OUTPUT / MIB);
    close(front_end->output);
    front_end->pid = 0;
    return true;
}

void front_end_abandon(FrontEnd *front_end) {
    pid_t pid = TAKE(front_end->pid, 0);

    if (pid == 0)
        return;

    kill(-pid, SIGTERM);
    for (int waited = 0; waited < GRACE_MS && child_has_exited(pid) == 0; waited++)
        usleep(1000);
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    close(front_end->output);
}
