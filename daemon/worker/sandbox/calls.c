/*
 * The seccomp allow-list. Any other call fails with ENOSYS, to which libraries answer with an older
 * way or do without; killing the worker instead would break with each new libc or driver.
 *
 * Workers share a uid with the daemon, so a call that names another process is left out, or tied to
 * the worker itself. So is one that changes a file without opening it, since Landlock misses those.
 */

#include <fcntl.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "daemon/worker/sandbox/sandbox.h"

#define CALL(name) SCMP_SYS(name)

/* clang-format off */
static const int common_calls[] = {
    /* Memory */
    CALL(brk), CALL(mmap), CALL(munmap), CALL(mremap), CALL(mprotect), CALL(madvise), CALL(msync),
    CALL(mincore), CALL(membarrier), CALL(memfd_create),
    /* Descriptors */
    CALL(read), CALL(readv), CALL(pread64), CALL(write), CALL(writev), CALL(pwrite64), CALL(lseek),
    CALL(ftruncate), CALL(getdents64), CALL(close), CALL(close_range), CALL(dup), CALL(dup2),
    CALL(dup3), CALL(pipe), CALL(pipe2), CALL(poll), CALL(ppoll), CALL(select), CALL(pselect6),
    CALL(sendto), CALL(sendmsg), CALL(recvfrom), CALL(recvmsg), CALL(shutdown),
    /* Paths */
    CALL(stat), CALL(lstat), CALL(fstat), CALL(newfstatat), CALL(statx), CALL(statfs),
    CALL(fstatfs), CALL(access), CALL(faccessat), CALL(faccessat2), CALL(readlink),
    CALL(readlinkat), CALL(getcwd), CALL(chdir), CALL(fchdir), CALL(umask), CALL(unlink),
    CALL(unlinkat), CALL(rename), CALL(renameat), CALL(renameat2),
    /* Processes and threads */
    CALL(fork), CALL(vfork), CALL(execve), CALL(wait4), CALL(waitid), CALL(exit), CALL(exit_group),
    CALL(futex), CALL(rseq), CALL(set_robust_list), CALL(set_tid_address), CALL(arch_prctl),
    CALL(sched_yield),
    /* Its own signals, and time */
    CALL(rt_sigaction), CALL(rt_sigprocmask), CALL(rt_sigreturn), CALL(rt_sigsuspend),
    CALL(sigaltstack), CALL(restart_syscall), CALL(pause), CALL(nanosleep), CALL(clock_nanosleep),
    CALL(clock_gettime), CALL(clock_getres), CALL(gettimeofday), CALL(time), CALL(times),
    /* Questions */
    CALL(getpid), CALL(gettid), CALL(getppid), CALL(getpgrp), CALL(getuid), CALL(geteuid),
    CALL(getgid), CALL(getegid), CALL(getrlimit), CALL(getrusage), CALL(getrandom), CALL(getcpu),
    CALL(uname), CALL(sysinfo), CALL(sched_getaffinity), CALL(sched_getparam),
    CALL(sched_getscheduler), CALL(sched_get_priority_max), CALL(sched_get_priority_min),
};

static const int driver_calls[] = {
    CALL(eventfd), CALL(eventfd2), CALL(epoll_create), CALL(epoll_create1), CALL(epoll_ctl),
    CALL(epoll_wait), CALL(epoll_pwait), CALL(timerfd_create), CALL(timerfd_settime),
    CALL(get_mempolicy), CALL(set_mempolicy), CALL(mbind), CALL(mlock), CALL(munlock),
    CALL(fallocate), CALL(getpriority), CALL(getresuid), CALL(getresgid), CALL(capget),
    /* cuInit listens on an abstract socket. Nothing is ever accepted from it. */
    CALL(bind), CALL(listen), CALL(getsockname), CALL(getsockopt), CALL(setsockopt),
    /* It tries to make its device files and links to them; Landlock answers. */
    CALL(mkdir), CALL(mkdirat), CALL(mknod), CALL(mknodat), CALL(symlink), CALL(symlinkat),
};
/* clang-format on */

/* Without F_SETOWN, which aims a signal, and the locks and leases, which make others wait. */
static const int fcntl_commands[] = {F_DUPFD,     F_DUPFD_CLOEXEC, F_GETFD,      F_SETFD,
                                     F_GETFL,     F_SETFL,         F_GETPIPE_SZ, F_SETPIPE_SZ,
                                     F_ADD_SEALS, F_GET_SEALS};
static const int ioctl_requests[] = {TCGETS, FIONREAD, FIONBIO, FIOCLEX};
/* Unified memory numbers its requests from 0 to 2047; then the driver's, WSL's and Tegra's. */
static const int driver_ioctl_types[] = {0, 7, 'F', 'G', 'A', 'H', 'N'};
static const int prctl_options[] = {PR_SET_NAME, PR_GET_NAME, PR_GET_DUMPABLE, PR_CAPBSET_READ};
/* A datagram socket could send to any address without connecting. */
static const int socket_types[] = {SOCK_STREAM, SOCK_SEQPACKET};

#define SOCKET_TYPE_MASK 0xf
#define IOCTL_TYPE_MASK (_IOC_TYPEMASK << _IOC_TYPESHIFT)
/* CLONE_PARENT would hide a child from the daemon's check. */
#define FORBIDDEN_CLONE_FLAGS                                                                      \
    (CLONE_PARENT | CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER |  \
     CLONE_NEWPID | CLONE_NEWNET)

/* Keeps the first failure. */
typedef struct Filter {
    scmp_filter_ctx context;
    int error;
} Filter;

typedef struct scmp_arg_cmp Condition;

static void add_rule(Filter *filter, uint32_t action, int call, unsigned count,
                     const Condition *conditions) {
    if (filter->error == 0)
        filter->error = seccomp_rule_add_array(filter->context, action, call, count, conditions);
}

#define allow_if(filter, call, ...)                                                                \
    add_rule(filter, SCMP_ACT_ALLOW, call, ARRAY_SIZE(((Condition[]){__VA_ARGS__})),               \
             (Condition[]){__VA_ARGS__})

static Condition masked(unsigned argument, uint32_t mask, uint32_t value) {
    return (Condition){argument, SCMP_CMP_MASKED_EQ, mask, value};
}

/* The kernel reads only the low half of an int argument. */
static Condition equal(unsigned argument, uint32_t value) {
    return masked(argument, UINT32_MAX, value);
}

static void allow_calls(Filter *filter, const int *calls, size_t count) {
    for (size_t i = 0; i < count; i++)
        add_rule(filter, SCMP_ACT_ALLOW, calls[i], 0, NULL);
}

static void allow_values(Filter *filter, int call, unsigned argument, const int *values,
                         size_t count) {
    for (size_t i = 0; i < count; i++)
        allow_if(filter, call, equal(argument, values[i]));
}

/* O_TRUNC cuts a file that is opened only to read, and access mode 3 asks Landlock for nothing. */
static void allow_open(Filter *filter, int call, unsigned flags) {
    allow_if(filter, call, masked(flags, O_ACCMODE | O_TRUNC, O_RDONLY));
    allow_if(filter, call, masked(flags, O_ACCMODE, O_WRONLY));
    allow_if(filter, call, masked(flags, O_ACCMODE, O_RDWR));
}

static void allow_local_sockets(Filter *filter, int call) {
    for (size_t i = 0; i < ARRAY_SIZE(socket_types); i++)
        allow_if(filter, call, equal(0, AF_UNIX), masked(1, SOCKET_TYPE_MASK, socket_types[i]));
}

static void allow_common(Filter *filter) {
    allow_calls(filter, common_calls, ARRAY_SIZE(common_calls));
    allow_open(filter, CALL(open), 1);
    allow_open(filter, CALL(openat), 2);
    allow_local_sockets(filter, CALL(socketpair));
    allow_values(filter, CALL(fcntl), 1, fcntl_commands, ARRAY_SIZE(fcntl_commands));
    allow_values(filter, CALL(ioctl), 1, ioctl_requests, ARRAY_SIZE(ioctl_requests));
    allow_values(filter, CALL(prctl), 0, prctl_options, ARRAY_SIZE(prctl_options));
    allow_if(filter, CALL(prctl), equal(0, PR_SET_PDEATHSIG), equal(1, SIGKILL));
    /* A filter cannot read clone3's flags. Without it, glibc uses clone. */
    allow_if(filter, CALL(clone), masked(0, FORBIDDEN_CLONE_FLAGS, 0));
    allow_if(filter, CALL(kill), equal(0, getpid()));
    allow_if(filter, CALL(tgkill), equal(0, getpid()));
    allow_if(filter, CALL(prlimit64), equal(0, 0));
    allow_if(filter, CALL(sched_setaffinity), equal(0, 0));
}

static void allow_driver(Filter *filter) {
    allow_calls(filter, driver_calls, ARRAY_SIZE(driver_calls));
    allow_if(filter, CALL(move_pages), equal(0, 0));
    /* It only tries a lock, and does not wait for one. */
    allow_if(filter, CALL(fcntl), equal(1, F_SETLK));
    allow_local_sockets(filter, CALL(socket));
    /* The driver looks for an MPS server, and goes on alone if there is none. */
    add_rule(filter, SCMP_ACT_ERRNO(ENOENT), CALL(connect), 0, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(driver_ioctl_types); i++)
        allow_if(filter, CALL(ioctl),
                 masked(1, IOCTL_TYPE_MASK, driver_ioctl_types[i] << _IOC_TYPESHIFT));
}

int sandbox_restrict_calls(const WorkerSetup *setup, SandboxProfile profile) {
    Filter filter = {.context = seccomp_init(SCMP_ACT_ERRNO(ENOSYS))};

    (void)setup;
    if (!filter.context)
        return -ENOMEM;
    filter.error = seccomp_attr_set(filter.context, SCMP_FLTATR_API_SYSRAWRC, 1);
    allow_common(&filter);
    if (profile == SANDBOX_DRIVER)
        allow_driver(&filter);
    if (filter.error == 0)
        filter.error = seccomp_load(filter.context);
    seccomp_release(filter.context);
    return filter.error;
}
