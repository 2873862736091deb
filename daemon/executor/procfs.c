#include "daemon/executor/procfs.h"

#include <glob.h>
#include <stdio.h>

#include "protocol/base/io.h"

/* No tool starts more, so a worker that has is counted as past any limit. */
#define MOST_PROCESSES 64

typedef struct ProcessTree {
    pid_t members[MOST_PROCESSES];
    size_t count;
} ProcessTree;

static void add_listed(ProcessTree *tree, const char *path) {
    _cleanup_(buffer_deinit) Buffer list = {0};
    char *end;

    read_file(path, 64 * KIB, &list);
    for (const char *next = buffer_string(&list); tree->count < MOST_PROCESSES; next = end) {
        long pid = strtol(next, &end, 10);

        if (pid <= 0)
            return;
        tree->members[tree->count++] = (pid_t)pid;
    }
}

/* Each thread lists the children that it made. */
static void add_children(ProcessTree *tree, pid_t pid) {
    char pattern[64];
    glob_t lists;

    (void)snprintf(pattern, sizeof pattern, "/proc/%d/task/*/children", pid);
    if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
        return;
    for (size_t i = 0; i < lists.gl_pathc; i++)
        add_listed(tree, lists.gl_pathv[i]);
    globfree(&lists);
}

static uint64_t own_resident_memory(pid_t pid) {
    _cleanup_(buffer_deinit) Buffer sizes = {0};
    char path[64];

    (void)snprintf(path, sizeof path, "/proc/%d/statm", pid);
    read_file(path, KIB, &sizes);

    const char *resident = strchrnul(buffer_string(&sizes), ' ');
    return strtoull(resident, NULL, 10) * (uint64_t)getpagesize();
}

uint64_t process_resident_memory(pid_t pid) {
    ProcessTree tree = {{pid}, 1};
    uint64_t total = 0;

    for (size_t i = 0; i < tree.count; i++) {
        total += own_resident_memory(tree.members[i]);
        add_children(&tree, tree.members[i]);
    }
    return tree.count < MOST_PROCESSES ? total : UINT64_MAX;
}

bool process_has_children(pid_t pid) {
    ProcessTree tree = {0};

    add_children(&tree, pid);
    return tree.count > 0;
}
