#undef _FORTIFY_SOURCE

#include "daemon/worker/context/context.h"

#include <sys/syscall.h>

#include "protocol/base/base.h"

#pragma GCC visibility push(default)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
char *getcwd(char *buffer, size_t size) {
    const char *directory = getenv(CONTEXT_DIRECTORY);
    char real[PATH_MAX];

    if (!directory && syscall(SYS_getcwd, real, sizeof real) < 0)
        return NULL;
    directory = directory ?: real;
    if (!buffer)
        return strdup(directory);
    if (strlen(directory) < size)
        return memcpy(buffer, directory, strlen(directory) + 1);
    errno = ERANGE;
    return NULL;
}

int isatty(int fd) {
    if (fd == STDERR_FILENO && getenv(CONTEXT_TERMINAL))
        return 1;
    errno = ENOTTY;
    return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#pragma GCC visibility pop
