/*
 * without-calls ERRNO CALL,... COMMAND...
 *
 * Runs a command with those system calls failing, as on an older kernel or under a unit's filter.
 */

#include <seccomp.h>

#include "protocol/base/base.h"

int main(int argc, char **argv) {
    if (argc < 4)
        return EXIT_FAILURE;

    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    uint32_t action = SCMP_ACT_ERRNO(strtoul(argv[1], NULL, 10));

    for (char *rest = argv[2], *name; (name = strsep(&rest, ","));) {
        int call = seccomp_syscall_resolve_name(name);

        /* The other names are those of other architectures. */
        if (call >= 0 && seccomp_rule_add(filter, action, call, 0) < 0)
            return EXIT_FAILURE;
    }
    if (seccomp_load(filter) == 0)
        execv(argv[3], argv + 3);
    return EXIT_FAILURE;
}
