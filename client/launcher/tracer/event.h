#pragma once

/*
 * The tracer is a library that is preloaded into the user's compilers. It appends an event to the
 * file named by TRACE_VARIABLE for everything that they ask of the machine through the C library:
 *
 *   trace := (TraceEvent name NUL)*
 */

#include <sys/stat.h>

#include "protocol/base/clock.h"
#include "protocol/file_hash.h"

#define TRACER_LIBRARY "libexec/nvvmd/libnvvmd-trace.so"
#define TRACE_VARIABLE "NVVMD_TRACE"
/* Names a file. Once that exists, what the program spawns does not run, and seems to succeed. */
#define REHEARSAL_VARIABLE "NVVMD_REHEARSAL"

typedef enum TraceKind {
    TRACE_READ,    /* a file, with its stamp from before the read */
    TRACE_STREAM,  /* the same, by fopen() */
    TRACE_WRITE,   /* a file */
    TRACE_FOUND,   /* a path that was only looked at */
    TRACE_MISSING, /* a path */
    TRACE_REFUSED, /* a path, for another reason than its absence */
    TRACE_LISTING, /* a folder */
    TRACE_VARIABLE_READ,
    TRACE_PROGRAM, /* a name that was looked up on PATH */
    TRACE_SCRIPT,  /* which can read any variable unseen */
    TRACE_CPU,     /* an option such as -march=native */
    TRACE_UNKNOWN, /* something that cannot be checked later; the name says what */
} TraceKind;

typedef struct TraceEvent {
    FileStamp stamp;
    uint32_t kind, name_size;
} TraceEvent;

/* Some file systems keep only whole or even seconds. */
#define COARSEST_TICK_NSEC (2 * NSEC_PER_SEC)

/*
 * Two writes in one tick of the kernel's clock share a stamp. So this gives a file's stamp only if
 * any further write would change it, and else zero, which matches no file.
 */
static inline FileStamp settled_stamp(const struct stat *status) {
    FileStamp stamp = file_stamp_of(status);
    uint64_t margin = status->st_ctim.tv_nsec ? 0 : COARSEST_TICK_NSEC;
    struct timespec now;

    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return stamp.changed_nsec + margin < nsec_of(now) ? stamp : (FileStamp){0};
}
