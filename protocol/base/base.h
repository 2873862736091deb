#pragma once

/* The few idioms that every folder shares. Functions return 0 or a negative errno. */

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_at, first) __attribute__((format(printf, format_at, first)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define container_of(pointer, type, member)                                                        \
    ((type *)((uintptr_t)(pointer) - offsetof(type, member)))

/* Moves ownership out of a variable, so that its clean-up finds nothing. */
#define TAKE(variable, empty)                                                                      \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = (empty);                                                                      \
        taken_;                                                                                    \
    })
#define TAKE_PTR(pointer) TAKE(pointer, NULL)
#define TAKE_FD(fd) TAKE(fd, -1)

/* Defines `destructorp`, for use with _cleanup_(). */
#define DEFINE_CLEANUP(type, destructor)                                                           \
    static inline void destructor##p(__typeof__(type) *value) {                                    \
        if (*value)                                                                                \
            destructor(*value);                                                                    \
    }

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void closep(const int *fd) {
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    errno = saved;
}

#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* NULL counts as "". */
static inline bool streq_or_null(const char *a, const char *b) {
    return streq(a ?: "", b ?: "");
}

/* What follows the prefix, or NULL if the text starts otherwise. */
static inline const char *startswith(const char *text, const char *prefix) {
    size_t length = strlen(prefix);

    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool endswith(const char *text, const char *suffix) {
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && streq(text + length - tail, suffix);
}

/* The index of a name in a NULL-terminated table, or -1. */
static inline int name_index(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (streq(names[i], name))
            return i;
    return -1;
}

static inline uint64_t now_usec(void) {
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}
