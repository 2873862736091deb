#include "daemon/worker/context/context.h"

#include <dlfcn.h>

#include "protocol/base/base.h"

/* LLVM takes $PWD for the working directory if the two turn out to be the same file. */
static const char *real_path(const char *path) {
    return streq(path, getenv("PWD") ?: "") ? "." : path;
}

#pragma GCC visibility push(default)

/* Under names of their own in C, since the headers declare either one or the other. */
int context_stat(const char *path, void *status) __asm__("stat");
int context_old_stat(int version, const char *path, void *status) __asm__("__xstat");
int context_isatty(int fd) __asm__("isatty");

int context_stat(const char *path, void *status) {
    __typeof__(context_stat) *next = dlsym(RTLD_NEXT, "stat");

    return next(real_path(path), status);
}

int context_old_stat(int version, const char *path, void *status) {
    __typeof__(context_old_stat) *next = dlsym(RTLD_NEXT, "__xstat");

    return next(version, real_path(path), status);
}

int context_isatty(int fd) {
    errno = ENOTTY;
    return fd == STDERR_FILENO && getenv(CONTEXT_TERMINAL);
}

#pragma GCC visibility pop
