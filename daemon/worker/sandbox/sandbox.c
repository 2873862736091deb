/*
 * The sandbox is a list of measures, taken in order. Each is inherited by the tools that the worker
 * starts, and none can be undone. docs/security.md says what they promise together.
 */

#include "daemon/worker/sandbox/sandbox.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

#define SANITIZED true

/* The leak check needs ptrace, and a compiler's crash must stay a signal for the daemon to see. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:"
           "allocator_may_return_null=1";
}
#else
#define SANITIZED false
#endif

/* The driver opens some dozens of descriptors for each GPU. */
#define MAX_DESCRIPTORS 1024
/* For what is mapped but seldom touched, such as the stacks of threads. */
#define UNTOUCHED_MEMORY GIB

static int lower_limit(int resource, rlim_t value) {
    struct rlimit limit;

    if (getrlimit(resource, &limit) < 0)
        return -errno;
    limit = (struct rlimit){MIN(limit.rlim_cur, value), MIN(limit.rlim_max, value)};
    return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

/* These lie well above the daemon's limits, which come first and give the better message. */
static int set_limits(const WorkerSetup *setup, SandboxProfile profile) {
    /* The driver and ASan reserve terabytes that they never touch. */
    bool bound_memory = setup->memory_limit && profile != SANDBOX_DRIVER && !SANITIZED;
    int r = lower_limit(RLIMIT_CORE, 0);

    if (r == 0)
        r = lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
    /* Scratch files hold a tool's inputs too, which can be as large as the worker's memory. */
    if (r == 0 && setup->output_limit)
        r = lower_limit(RLIMIT_FSIZE, MAX(setup->output_limit, setup->memory_limit));
    if (r == 0 && bound_memory)
        r = lower_limit(RLIMIT_DATA, 2 * setup->memory_limit + UNTOUCHED_MEMORY);
    return r;
}

/* With no_new_privs, not even root gets its capabilities back from exec. */
static int drop_privileges(const WorkerSetup *setup, SandboxProfile profile) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2] = {0}, none[2] = {0};

    (void)setup, (void)profile;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_capget, &header, held) < 0)
        return -errno;
    /* A hardened unit forbids capset, and leaves nothing to drop. */
    if ((held[0].permitted || held[1].permitted) && syscall(SYS_capset, &header, none) < 0)
        return -errno;
    return 0;
}

static const struct Measure {
    const char *name;
    int (*take)(const WorkerSetup *setup, SandboxProfile profile);
} measures[] = {
    {"rlimits", set_limits},
    {"no-privileges", drop_privileges},
    {"landlock", sandbox_restrict_files},
    {"seccomp", sandbox_restrict_calls},
};

int sandbox_enter(const WorkerSetup *setup, SandboxProfile profile, WorkerReady *ready,
                  Arena *arena) {
    /* Orphans stay the worker's children, which is where the daemon looks for them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    if (setup->sandbox == SANDBOX_OFF)
        return 0;

    for (const struct Measure *m = measures; m < measures + ARRAY_SIZE(measures); m++) {
        int r = m->take(setup, profile);

        if (r == 0) {
            *array_push(arena, &ready->sandbox) = m->name;
        } else if (setup->sandbox == SANDBOX_REQUIRED) {
            ready->status = STATUS_INTERNAL;
            ready->message = arena_printf(arena, "the sandbox needs %s, which failed here: %s",
                                          m->name, strerror(-r));
            return r;
        }
    }
    return 0;
}
