/* See event.h. It runs inside malloc()'s start-up and after vfork(), so it allocates nothing. */

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "client/launcher/tracer/event.h"
#include "client/launcher/tracer/overlay.h"

/* Out of the way of the numbers that a program picks for itself. */
#define LOWEST_FD 200
/* The kernel's clock ticks every 10 ms or less. */
#define TICK_WAITS 12

static const char *variable(const char *name) {
    size_t length = strlen(name);

    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

static int open_unseen(const char *path, int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC);
}

static int open_trace(void) {
    const char *path = variable(TRACE_VARIABLE);
    _cleanup_close_ int fd = path ? open_unseen(path, O_WRONLY | O_APPEND) : -1;

    return fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, LOWEST_FD);
}

static void add_event(TraceKind kind, const char *name, FileStamp stamp) {
    static int trace = -1;
    TraceEvent event = {stamp, kind, (uint32_t)strlen(name) + 1};
    struct iovec parts[] = {{&event, sizeof event}, {(void *)name, event.name_size}};
    int saved = errno;

    /* The program may have closed all its descriptors. */
    if (writev(trace, parts, ARRAY_SIZE(parts)) < 0) {
        trace = open_trace();
        (void)!writev(trace, parts, ARRAY_SIZE(parts));
    }
    errno = saved;
}

static void note(TraceKind kind, const char *name) {
    add_event(kind, name, (FileStamp){0});
}

static bool is_resolvable(int folder, const char *path) {
    if (path && *path && *path != '/' && folder != AT_FDCWD)
        note(TRACE_UNKNOWN, "a path below an open folder");
    return path && *path && (*path == '/' || folder == AT_FDCWD);
}

static void note_lookup(int folder, const char *path, bool found) {
    TraceKind failure = errno == ENOENT || errno == ENOTDIR ? TRACE_MISSING : TRACE_REFUSED;

    if (is_resolvable(folder, path))
        note(found ? TRACE_FOUND : failure, path);
}

/* A file that was saved this very moment gets the time to settle. */
static void note_read(TraceKind kind, const char *path, int fd) {
    struct stat status = {0};
    FileStamp stamp = {0};

    for (int i = 0; i <= TICK_WAITS && fstat(fd, &status) == 0 && S_ISREG(status.st_mode); i++) {
        stamp = settled_stamp(&status);
        if (stamp.changed_nsec || status.st_ctim.tv_nsec == 0)
            break;
        usleep(1000);
    }
    add_event(S_ISDIR(status.st_mode) ? TRACE_FOUND : kind, path, stamp);
}

static void note_open(int folder, const char *path, TraceKind kind, int fd) {
    if (fd < 0)
        note_lookup(folder, path, false);
    else if (is_resolvable(folder, path) && kind == TRACE_WRITE)
        note(TRACE_WRITE, path);
    else if (is_resolvable(folder, path))
        note_read(kind, path, fd);
}

/* Returns its inode. */
static ino_t note_loaded(const char *path) {
    _cleanup_close_ int fd = open_unseen(path, O_PATH);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    note_read(TRACE_READ, path, fd);
    return status.st_ino;
}

static int note_library(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size, (void)context;
    if (strchr(library->dlpi_name, '/') && !strstr(library->dlpi_name, TRACER_LIBRARY))
        note_loaded(library->dlpi_name);
    return 0;
}

/* glibc gives a constructor the arguments of main(). */
__attribute__((constructor)) static void note_program(int argc, char **argv) {
    const char *started = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    int saved = errno;

    /* A script's arguments do not tell whether it was found on PATH. */
    if (note_loaded(started) != note_loaded("/proc/self/exe")) {
        note(TRACE_SCRIPT, started);
        note(TRACE_PROGRAM, basename(started));
    }
    if (!strchr(program_invocation_name, '/'))
        note(TRACE_PROGRAM, program_invocation_name);
    for (int i = 1; i < argc; i++)
        if (endswith(argv[i], "=native"))
            note(TRACE_CPU, argv[i]);
    dl_iterate_phdr(note_library, NULL);
    errno = saved;
}

static const char *overlaid(int folder, const char *path, char stand_in[PATH_MAX]) {
    static const char *overlay;
    int saved = errno;

    overlay = overlay ?: variable(OVERLAY_VARIABLE) ?: "";
    if (*overlay && path && overlay_path(overlay, folder, path, stand_in) &&
        syscall(SYS_faccessat, AT_FDCWD, stand_in, F_OK) == 0)
        path = stand_in;
    errno = saved;
    return path;
}

/*
 * Defines the C library's function `name`, whose body can call the real one as `next`. Under a name
 * of its own in C, it need not agree with the headers on types that it only passes on.
 */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRACED(type, name, parameters, ...)                                                        \
    __attribute__((visibility("default"))) type traced_##name parameters __asm__(#name);           \
    type traced_##name parameters {                                                                \
        static __typeof__(traced_##name) *next;                                                    \
                                                                                                   \
        next = next ?: dlsym(RTLD_NEXT, #name);                                                    \
        __VA_ARGS__                                                                                \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define MODE_AFTER(flags)                                                                          \
    ({                                                                                             \
        va_list rest;                                                                              \
        va_start(rest, flags);                                                                     \
        int mode = (flags) & (O_CREAT | __O_TMPFILE) ? va_arg(rest, int) : 0;                      \
        va_end(rest);                                                                              \
        mode;                                                                                      \
    })

/* Makes the call with `path` at its stand-in, if it has one. The trace still gets the true one. */
#define OVERLAID(folder, call)                                                                     \
    ({                                                                                             \
        const char *asked = path;                                                                  \
        char stand_in[PATH_MAX];                                                                   \
                                                                                                   \
        path = overlaid(folder, asked, stand_in);                                                  \
        __auto_type result = call;                                                                 \
        path = asked;                                                                              \
        result;                                                                                    \
    })

#define OPEN(name, folder, parameters, arguments)                                                  \
    TRACED(int, name, parameters, {                                                                \
        int fd = OVERLAID(folder, next arguments);                                                 \
                                                                                                   \
        note_open(folder, path, (flags & O_ACCMODE) == O_RDONLY ? TRACE_READ : TRACE_WRITE, fd);   \
        return fd;                                                                                 \
    })

#define OPEN_STREAM(name, parameters, arguments)                                                   \
    TRACED(FILE *, name, parameters, {                                                             \
        FILE *file = OVERLAID(AT_FDCWD, next arguments);                                           \
                                                                                                   \
        note_open(AT_FDCWD, path, strpbrk(mode, "wa+") ? TRACE_WRITE : TRACE_STREAM,               \
                  file ? fileno(file) : -1);                                                       \
        return file;                                                                               \
    })

#define LOOK_UP(name, folder, parameters, arguments)                                               \
    TRACED(int, name, parameters, {                                                                \
        int r = OVERLAID(folder, next arguments);                                                  \
                                                                                                   \
        note_lookup(folder, path, r == 0);                                                         \
        return r;                                                                                  \
    })

/* Each also has a twin for large files. Programs built for glibc before 2.33 call __xstat. */
/* clang-format off */
#define WITH_SUFFIX(s)                                                                             \
    OPEN(open##s, AT_FDCWD, (const char *path, int flags, ...), (path, flags, MODE_AFTER(flags)))  \
    OPEN(openat##s, at, (int at, const char *path, int flags, ...),                                \
         (at, path, flags, MODE_AFTER(flags)))                                                     \
    OPEN(__open##s##_2, AT_FDCWD, (const char *path, int flags), (path, flags))                    \
    OPEN(__openat##s##_2, at, (int at, const char *path, int flags), (at, path, flags))            \
    OPEN_STREAM(fopen##s, (const char *path, const char *mode), (path, mode))                      \
    OPEN_STREAM(freopen##s, (const char *path, const char *mode, FILE *old), (path, mode, old))    \
    LOOK_UP(stat##s, AT_FDCWD, (const char *path, void *out), (path, out))                         \
    LOOK_UP(lstat##s, AT_FDCWD, (const char *path, void *out), (path, out))                        \
    LOOK_UP(__xstat##s, AT_FDCWD, (int abi, const char *path, void *out), (abi, path, out))        \
    LOOK_UP(__lxstat##s, AT_FDCWD, (int abi, const char *path, void *out), (abi, path, out))       \
    LOOK_UP(fstatat##s, at, (int at, const char *path, void *out, int flags),                      \
            (at, path, out, flags))                                                                \
    LOOK_UP(__fxstatat##s, at, (int abi, int at, const char *path, void *out, int flags),          \
            (abi, at, path, out, flags))

WITH_SUFFIX()
WITH_SUFFIX(64)
LOOK_UP(access, AT_FDCWD, (const char *path, int mode), (path, mode))
LOOK_UP(eaccess, AT_FDCWD, (const char *path, int mode), (path, mode))
LOOK_UP(faccessat, at, (int at, const char *path, int mode, int flags), (at, path, mode, flags))
LOOK_UP(statx, at, (int at, const char *path, int flags, unsigned mask, void *out),
        (at, path, flags, mask, out))

TRACED(void *, opendir, (const char *path), {
    void *folder = next(path);

    note(TRACE_LISTING, path);
    return folder;
})

TRACED(int, chdir, (const char *path), {
    note(TRACE_UNKNOWN, "another working directory");
    return next(path);
})

/* LLVM writes a file under such a name first. */
TRACED(int, rename, (const char *from, const char *path), {
    if (endswith(from, ".tmp"))
        note(TRACE_WRITE, path);
    return next(from, path);
})

TRACED(int, posix_spawn,
       (pid_t *pid, const char *path, void *files, void *attributes, void *words, void *variables), {
    const char *log = variable(REHEARSAL_VARIABLE);

    if (!log || syscall(SYS_faccessat, AT_FDCWD, log, F_OK) < 0)
        return next(pid, path, files, attributes, words, variables);
    note(TRACE_VARIABLE_READ, REHEARSAL_VARIABLE);
    return next(pid, "/bin/true", files, attributes, words, (char *[]){NULL});
})

/* A preprocessor calls these only to expand __DATE__, __TIME__ or __TIMESTAMP__. */
TRACED(struct tm *, localtime, (const time_t *time), {
    note(TRACE_UNKNOWN, "the time");
    return next(time);
})

TRACED(struct tm *, localtime_r, (const time_t *time, struct tm *out), {
    note(TRACE_UNKNOWN, "the time");
    return next(time, out);
})
/* clang-format on */

/* Without dlsym(), which may allocate. */
__attribute__((visibility("default"))) const char *traced_getenv(const char *) __asm__("getenv");
const char *traced_getenv(const char *name) {
    note(TRACE_VARIABLE_READ, name);
    return variable(name);
}
