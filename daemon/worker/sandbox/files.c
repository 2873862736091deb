/*
 * Landlock limits what a worker can open to its tools, the system's libraries and its scratch
 * folder. It also denies ptrace, and so /proc/PID/mem and /proc/PID/fd, of any process outside.
 *
 * Only the rights of Landlock's first ABI are used, so that every kernel enforces the one policy
 * that is tested. What later ABIs add (truncation, sockets, ioctl, signals) seccomp denies instead.
 */

#include <fcntl.h>
#include <glob.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "daemon/worker/sandbox/sandbox.h"
#include "protocol/paths.h"

#define ALL_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define READ (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)
#define WRITE (READ | LANDLOCK_ACCESS_FS_WRITE_FILE)
/* Plain files only: with no folders or links in it, the daemon can always remove a scratch. */
#define SCRATCH (WRITE | LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_REMOVE_FILE)
#define RIGHTS_OF_FILES ((RUN | WRITE) & ~LANDLOCK_ACCESS_FS_READ_DIR)

typedef struct Grant {
    const char *pattern;
    uint64_t rights;
} Grant;

static const Grant common_grants[] = {
    {"{/usr,}/lib{,64}", RUN}, /* the dynamic loader is among them */
    {"/etc/ld.so.cache", READ},
    {"/dev/null", WRITE},
    {"/dev/urandom", READ},
    {"/proc/self", READ},
    {"/proc/self/exe", READ}, /* for a sanitizer's stack trace */
    {"/proc/{cpuinfo,meminfo}", READ},
    {"/sys/devices/system/cpu", READ},
    {0},
};

static const Grant driver_grants[] = {
    {"/dev/{nvidia*,dxg,nvmap,nvgpu,nvhost*}", WRITE}, /* with WSL's and Tegra's */
    {"/dev/{zero,random}", READ},
    {"/{proc,sys}", READ},
    {"/proc/self/task", WRITE}, /* cuInit fails if it cannot name its threads */
    {"/{usr,etc/nvidia,run/nvidia/driver}", READ},
    {0},
};

/* A path that does not exist needs no rule. */
static int allow_path(int ruleset, const char *path, uint64_t rights) {
    _cleanup_close_ int fd = open(path, O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    if (!S_ISDIR(status.st_mode))
        rule.allowed_access &= RIGHTS_OF_FILES;
    if (syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return -errno;
    /* A rule holds for an inode, and /proc makes a new one for a name that nobody keeps open. */
    if (startswith(path, "/proc/"))
        (void)TAKE_FD(fd);
    return 0;
}

static int allow_grants(int ruleset, const Grant *grants) {
    int r = 0;

    for (const Grant *grant = grants; r == 0 && grant->pattern; grant++) {
        _cleanup_(globfree) glob_t found = {0};

        if (glob(grant->pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE)
            return -ENOMEM;
        for (size_t i = 0; r == 0 && i < found.gl_pathc; i++)
            r = allow_path(ruleset, found.gl_pathv[i], grant->rights);
    }
    return r;
}

/* The driver's libraries alone, since such a folder may hold anything else too. */
static int allow_library_path(int ruleset) {
    _cleanup_(arena_deinit) Arena arena = {0};
    char *rest = arena_strdup(&arena, getenv("LD_LIBRARY_PATH") ?: "");
    int r = 0;

    for (char *folder; r == 0 && (folder = strsep(&rest, ":"));) {
        const char *pattern = arena_printf(&arena, "%s/lib{cuda,nv,dxcore}*.so*", folder);

        r = pattern ? allow_grants(ruleset, (Grant[]){{pattern, READ}, {0}}) : -ENOMEM;
    }
    return r;
}

static int allow_context_library(int ruleset) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const char *path = path_in_prefix(CONTEXT_LIBRARY, &arena);

    return path ? allow_path(ruleset, path, RUN) : 0;
}

int sandbox_restrict_files(const WorkerSetup *setup, SandboxProfile profile) {
    struct landlock_ruleset_attr handled = {.handled_access_fs = ALL_RIGHTS};
    _cleanup_close_ int ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    int r = ruleset < 0 ? -errno : allow_grants(ruleset, common_grants);

    array_foreach (tool, &setup->tools)
        if (r == 0 && tool->path)
            r = allow_path(ruleset, tool->path, RUN);
    r = r ?: allow_context_library(ruleset);
    if (r == 0 && setup->scratch)
        r = allow_path(ruleset, setup->scratch, SCRATCH);
    if (r == 0 && profile == SANDBOX_DRIVER)
        r = allow_grants(ruleset, driver_grants) ?: allow_library_path(ruleset);
    if (r == 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return -errno;
    return r;
}
