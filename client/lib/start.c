/*
 * Starts a private daemon. Three files lie beside its socket:
 *
 *   SOCKET.start  locked by the one client that may start it, while the others wait their turn
 *   SOCKET.lock   locked by the daemon for as long as it owns the socket: see lock_file.h
 *   SOCKET.log    its standard error
 */

#include "client/lib/start.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "client/lib/spawn.h"
#include "protocol/base/io.h"
#include "protocol/lock_file.h"
#include "protocol/paths.h"

#define IDLE_EXIT "10m"
/* The first daemon can lose the lock to one that is just leaving. */
#define MAX_LAUNCHES 2
#define LOG_TAIL_SIZE 600

typedef struct Starter {
    Arena arena;
    const char *socket;
    Buffer *problem;
    int turn; /* SOCKET.start */
    int log;
    int lifeline; /* a pipe to the daemon's standard input, which breaks when it exits */
    unsigned launches;
} Starter;

static void starter_deinit(Starter *starter) {
    /* Closing would not do: another thread's fork() may have copied the descriptor. */
    if (starter->turn >= 0)
        flock(starter->turn, LOCK_UN);
    closep(&starter->turn);
    closep(&starter->log);
    closep(&starter->lifeline);
    arena_deinit(&starter->arena);
}

_printf_(2, 3) static int give_up(Starter *starter, const char *format, ...) {
    va_list arguments;

    buffer_printf(starter->problem,
                  "no daemon answers at %s, and none could be started: ", starter->socket);
    va_start(arguments, format);
    buffer_vprintf(starter->problem, format, arguments);
    va_end(arguments);
    return -ECHILD;
}

int socket_dial(const char *path) {
    struct sockaddr_un address;

    int r = socket_address(&address, path);
    if (r < 0)
        return r;

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return errno == ECONNREFUSED ? -ENOENT : -errno;
    if (fd > STDERR_FILENO)
        return TAKE_FD(fd);

    /* In the place of a closed standard descriptor, it would get whatever the program prints. */
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return moved < 0 ? -errno : moved;
}

static int prepare_folder(Starter *starter) {
    const char *folder = path_parent(starter->socket, &starter->arena);
    struct stat status;

    int r = folder ? make_directories(folder, 0700) : -ENOMEM;
    if (r == 0 && (stat(folder, &status) < 0 || eaccess(folder, W_OK) < 0))
        r = -errno;
    if (r != 0) {
        give_up(starter, "%s: %s", folder ?: "its folder", strerror(-r));
        return r == -EACCES ? -ENOENT : -ECHILD;
    }

    if (status.st_uid != geteuid() && status.st_uid != 0) {
        give_up(starter, "%s belongs to uid %u", folder, status.st_uid);
        return -ENOENT;
    }
    if (status.st_mode & (S_IWGRP | S_IWOTH) && !(status.st_mode & S_ISVTX))
        return give_up(starter, "others can write to %s", folder);
    return 0;
}

/* In a folder like /tmp, someone else may have put a file or a link there first. */
static int open_beside(Starter *starter, const char *suffix, int flags) {
    const char *path = arena_printf(&starter->arena, "%s.%s", starter->socket, suffix);
    struct stat status;

    if (!path)
        return give_up(starter, "out of memory");

    _cleanup_close_ int fd = open(path, flags | O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || fstat(fd, &status) < 0)
        return give_up(starter, "%s: %s", path, strerror(errno));
    if (status.st_uid != geteuid() || !S_ISREG(status.st_mode) || status.st_nlink != 1)
        return give_up(starter, "%s is not a plain file of yours", path);
    return TAKE_FD(fd);
}

static bool some_daemon_holds_lock(Starter *starter) {
    const char *path = lock_file_path(starter->socket, &starter->arena);
    _cleanup_close_ int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;

    if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    if (fd >= 0)
        flock(fd, LOCK_UN);
    return false;
}

/* The daemon runs in /, with no drop-in, outside the service or job that its first client is. */
static int daemon_environment(Strings *environment, Arena *arena) {
    static const char *const dropped[] = {"LD_PRELOAD=", "LISTEN_",         "NOTIFY_SOCKET=",
                                          "WATCHDOG_",   "JOURNAL_STREAM=", "NVVMD_SOCKET="};
    static const char *const paths[] = {"NVVMD_CACHE_DIR=", "CUDA_HOME=", "CUDA_PATH="};

    for (char **entry = environ; entry && *entry; entry++) {
        const char *setting = *entry;
        /* With a read-only /tmp, a folder that may not last is better than none. */
        bool drop = startswith(*entry, "TMPDIR=") && access(P_tmpdir, W_OK) == 0;

        for (size_t i = 0; i < ARRAY_SIZE(dropped); i++)
            drop |= startswith(*entry, dropped[i]) != NULL;
        if (drop)
            continue;

        for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
            const char *path = startswith(*entry, paths[i]);

            path = path && *path ? path_make_absolute(path, arena) : NULL;
            if (path)
                setting = arena_printf(arena, "%s%s", paths[i], path);
        }

        const char **slot = setting ? array_push(arena, environment) : NULL;
        if (!slot)
            return -ENOMEM;
        *slot = setting;
    }

    const char **last = array_push(arena, environment);
    if (!last)
        return -ENOMEM;
    *last = ON_DEMAND_VARIABLE "=1";
    return array_push(arena, environment) ? 0 : -ENOMEM;
}

const char *daemon_program(Arena *arena) {
    const char *beside = path_in_prefix("bin/nvvmd", arena);

    return beside && access(beside, X_OK) == 0 ? beside : "nvvmd";
}

static int launch(Starter *starter) {
    const char *argv[] = {
        daemon_program(&starter->arena),
        "--socket",
        starter->socket,
        "--idle-exit",
        IDLE_EXIT,
        NULL,
    };
    Strings environment = {0};
    int ends[2];

    if (starter->log < 0)
        starter->log = open_beside(starter, "log", O_APPEND);
    if (starter->log < 0)
        return starter->log;
    if (ftruncate(starter->log, 0) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return give_up(starter, "%s", strerror(errno));

    _cleanup_close_ int input = ends[0];
    starter->lifeline = ends[1];
    starter->launches++;

    int r = daemon_environment(&environment, &starter->arena);
    if (r == 0)
        r = spawn_detached(argv, environment.items, input, starter->log);
    return r < 0 ? give_up(starter, "cannot run %s: %s", argv[0], strerror(-r)) : 0;
}

static int give_up_with_log(Starter *starter, const char *what) {
    off_t start = starter->log < 0 ? 0 : MAX(lseek(starter->log, 0, SEEK_END) - LOG_TAIL_SIZE, 0);
    char tail[LOG_TAIL_SIZE];

    ssize_t size = MAX(pread(starter->log, tail, sizeof tail, start), 0);
    while (size > 0 && tail[size - 1] == '\n')
        size--;
    return give_up(starter, "%s%s%.*s", what, size > 0 ? ":\n" : "", (int)size, tail);
}

/* Only the client whose turn it is gets here. */
static int keep_a_daemon_coming(Starter *starter) {
    if (starter->lifeline >= 0 || some_daemon_holds_lock(starter))
        return 0;
    if (starter->launches == MAX_LAUNCHES)
        return give_up_with_log(starter, "nvvmd exited");
    return launch(starter);
}

int daemon_start(const char *path, uint64_t timeout_usec, Buffer *problem) {
    _cleanup_(starter_deinit) Starter starter = {
        .socket = path, .problem = problem, .turn = -1, .log = -1, .lifeline = -1};
    uint64_t began = now_usec();

    int r = prepare_folder(&starter);
    if (r == 0)
        r = starter.turn = open_beside(&starter, "start", 0);

    while (r >= 0) {
        bool our_turn = flock(starter.turn, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        uint64_t waited_ms = (now_usec() - began) / 1000;

        int fd = socket_dial(path);
        if (fd != -ENOENT)
            return fd >= 0 || fd == -EAGAIN ? fd : give_up(&starter, "%s", strerror(-fd));
        if (waited_ms >= timeout_usec / 1000)
            return give_up_with_log(&starter, "nvvmd does not get ready");
        if (our_turn)
            r = keep_a_daemon_coming(&starter);

        /* Looking less often as time passes leaves the processor to the daemon. */
        if (poll(&(struct pollfd){.fd = starter.lifeline}, 1, (int)MIN(1 + waited_ms / 8, 100)) > 0)
            close(TAKE_FD(starter.lifeline));
    }
    return r;
}
