#include "client/lib/starter_limits.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "protocol/base/base.h"

/* Linux's default. With more or less, other inputs would crash a compiler. */
#define STACK_SIZE (8 * MIB)
#define IOPRIO_WHO_PROCESS 1

static const struct {
    int resource;
    rlim_t wanted;
} limits[] = {
    {RLIMIT_AS, RLIM_INFINITY},    {RLIMIT_DATA, RLIM_INFINITY},  {RLIMIT_CPU, RLIM_INFINITY},
    {RLIMIT_FSIZE, RLIM_INFINITY}, {RLIMIT_NPROC, RLIM_INFINITY}, {RLIMIT_NOFILE, 65536},
    {RLIMIT_STACK, STACK_SIZE},
};

static void lift_limit(int resource, rlim_t wanted) {
    struct rlimit limit;

    /* Raising the hard limit takes a privilege. */
    if (getrlimit(resource, &limit) == 0 &&
        setrlimit(resource, &(struct rlimit){wanted, MAX(wanted, limit.rlim_max)}) < 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void starter_limits_lift(void) {
    cpu_set_t all;

    memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    setpriority(PRIO_PROCESS, 0, 0);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, 0);
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
        lift_limit(limits[i].resource, limits[i].wanted);
}

static rlim_t usable_limit(pid_t pid, size_t index) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};

    prlimit(pid, limits[index].resource, NULL, &limit);
    return MIN(limit.rlim_max, limits[index].wanted);
}

static int niceness(pid_t pid) {
    int value = getpriority(PRIO_PROCESS, (id_t)pid);

    return MAX(value, 0);
}

/* Whether `pid` is worse off than `other` in any one way. 0 is this process. */
static bool has_a_tighter_one(pid_t pid, pid_t other) {
    for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
        rlim_t limit = usable_limit(pid, i);

        if (limit < limits[i].wanted && limit < usable_limit(other, i))
            return true;
    }
    return niceness(pid) > niceness(other);
}

/* Two clients that each have something over the other must not replace each other's daemons. */
bool starter_limits_are_tighter_in(pid_t pid) {
    return has_a_tighter_one(pid, 0) && !has_a_tighter_one(0, pid);
}
