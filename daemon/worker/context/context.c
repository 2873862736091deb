#include "daemon/worker/context/context.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "protocol/base/base.h"

typedef struct Source {
    bool is_listed;
    time_t modified;
    off_t size;
} Source;

static Source find_source(const char *path) {
    size_t length = strlen(path);

    for (char *at = getenv(CONTEXT_SOURCES), *end; at && *at; at = end + (*end == '\n')) {
        Source source = {true, .modified = strtoll(at, &at, 10)};

        source.size = strtoll(at, &at, 10);
        end = strchrnul(at, '\n');
        if ((size_t)(end - at) == 1 + length && memcmp(at + 1, path, length) == 0)
            return source;
    }
    return (Source){0};
}

/* LLVM takes $PWD for the working directory if the two turn out to be the same file. */
static const char *real_path(const char *path, Source source) {
    return source.is_listed || streq(path, getenv("PWD") ?: "") ? "." : path;
}

static int describe(int result, Source source, struct stat *status) {
    if (result == 0 && source.is_listed)
        *status =
            (struct stat){.st_mode = S_IFREG, .st_size = source.size, .st_mtime = source.modified};
    return result;
}

#pragma GCC visibility push(default)

/* Under names of their own in C, since the headers declare either one or the other. */
int context_stat(const char *path, struct stat *status) __asm__("stat");
int context_old_stat(int version, const char *path, struct stat *status) __asm__("__xstat");
int context_isatty(int fd) __asm__("isatty");

int context_stat(const char *path, struct stat *status) {
    __typeof__(context_stat) *next = dlsym(RTLD_NEXT, "stat");
    Source source = find_source(path);

    return describe(next(real_path(path, source), status), source, status);
}

int context_old_stat(int version, const char *path, struct stat *status) {
    __typeof__(context_old_stat) *next = dlsym(RTLD_NEXT, "__xstat");
    Source source = find_source(path);

    return describe(next(version, real_path(path, source), status), source, status);
}

int context_isatty(int fd) {
    errno = ENOTTY;
    return fd == STDERR_FILENO && getenv(CONTEXT_TERMINAL);
}

#pragma GCC visibility pop
