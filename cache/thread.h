#pragma once

/* The little that the threaded parts of the cache need beyond pthreads. */

#include <pthread.h>
#include <signal.h>

#include "protocol/base/clock.h"

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}

DEFINE_CLEANUP(pthread_mutex_t *, pthread_mutex_unlock)

#define GUARD_NAME_(line) guard_##line
#define GUARD_NAME(line) GUARD_NAME_(line)
/* Holds the mutex until the end of the scope. */
#define LOCK(mutex)                                                                                \
    __attribute__((unused)) _cleanup_(pthread_mutex_unlockp)                                       \
        pthread_mutex_t *GUARD_NAME(__LINE__) = mutex_acquire(mutex)

#define NEVER UINT64_MAX

/* The deadline is by now_usec(), or NEVER. May return early. */
static inline void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                        uint64_t deadline) {
    struct timespec time = timespec_of(deadline * 1000);

    if (deadline == NEVER)
        pthread_cond_wait(condition, mutex);
    else
        pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &time);
}

/* The thread takes no signals: neither the program's, nor the SIGPIPE of its own writes. */
static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument) {
    sigset_t all, saved;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &saved);

    int r = -pthread_create(thread, NULL, run, argument);

    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (r == 0)
        pthread_setname_np(*thread, name);
    return r;
}
