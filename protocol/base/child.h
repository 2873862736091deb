#pragma once

#include <sys/wait.h>

#include "protocol/base/base.h"

/*
 * 1 if a child has exited, 0 while it runs, or a negative errno. Leaves it unreaped, so that its
 * group's number cannot pass to another process.
 */
static inline int child_has_exited(pid_t pid) {
    siginfo_t info = {0};

    if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
        return -errno;
    return info.si_pid == pid;
}

/* By its status from wait(): whether it died of its own doing, and was not just killed. */
static inline bool child_faulted(int status) {
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    return signal == SIGSEGV || signal == SIGABRT || signal == SIGBUS || signal == SIGILL ||
           signal == SIGFPE || signal == SIGTRAP;
}
