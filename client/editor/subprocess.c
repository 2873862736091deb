#include "client/editor/subprocess.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "protocol/base/child.h"
#include "protocol/base/io.h"

#define LARGEST_LOG (16 * MIB)
/* For make and compilers to remove their half-written files. */
#define GRACE_MS 500

int open_signals(void) {
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGCHLD);
    (void)signal(SIGCHLD, SIG_DFL); /* were it ignored, a child's status would be lost */
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

bool take_signals(int fd) {
    struct signalfd_siginfo info;
    bool must_end = false;

    while (read(fd, &info, sizeof info) > 0)
        must_end |= info.ssi_signo != SIGCHLD;
    return must_end;
}

int subprocess_start(Subprocess *subprocess, const char *command) {
    _cleanup_close_ int output = memfd_create("output", MFD_CLOEXEC);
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
            ?: posix_spawn(&subprocess->pid, "/bin/sh", &actions, &attributes, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);

    if (error == 0)
        *subprocess = (Subprocess){subprocess->pid, TAKE_FD(output), LARGEST_LOG};
    return -error;
}

static bool become_child(pid_t parent, int output) {
    _cleanup_close_ int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    sigset_t none;

    sigemptyset(&none);
    return setpgid(0, 0) == 0 && signal(SIGTERM, SIG_DFL) != SIG_ERR &&
           sigprocmask(SIG_SETMASK, &none, NULL) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 &&
           getppid() == parent && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
           dup2(output, STDOUT_FILENO) >= 0;
}

int subprocess_fork(Subprocess *subprocess, void (*function)(void *), void *argument) {
    _cleanup_close_ int output = memfd_create("output", MFD_CLOEXEC);
    pid_t parent = getpid(), pid = output < 0 ? -1 : fork();

    if (pid < 0)
        return -errno;
    if (pid == 0) {
        if (!become_child(parent, output))
            _exit(EXIT_FAILURE);
        function(argument);
        _exit(EXIT_SUCCESS);
    }
    /* Here too, so that the group exists before anything is sent to it. */
    setpgid(pid, pid);
    *subprocess = (Subprocess){pid, TAKE_FD(output), GIB};
    return 0;
}

bool subprocess_reap(Subprocess *subprocess, int *status, Buffer *log) {
    if (subprocess->pid == 0 || waitpid(subprocess->pid, status, WNOHANG) <= 0)
        return false;

    lseek(subprocess->output, 0, SEEK_SET);
    if (read_to_end(subprocess->output, subprocess->output_limit, log) == -EFBIG)
        buffer_printf(log, "(the front end printed more than %zu MiB)\n",
                      subprocess->output_limit / MIB);
    close(subprocess->output);
    subprocess->pid = 0;
    return true;
}

void subprocess_abandon(Subprocess *subprocess) {
    pid_t pid = TAKE(subprocess->pid, 0);

    if (pid == 0)
        return;

    kill(-pid, SIGTERM);
    for (int waited = 0; waited < GRACE_MS && child_has_exited(pid) == 0; waited++)
        usleep(1000);
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    close(subprocess->output);
}
