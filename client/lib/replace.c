#include "client/lib/replace.h"

#include <poll.h>
#include <sys/stat.h>

#include "client/lib/start.h"
#include "client/lib/starter_limits.h"
#include "protocol/frame.h"
#include "protocol/lock_file.h"
#include "protocol/paths.h"

/* A daemon that takes longer is treated as any other that is silent, or leaves. */
#define DISMISSAL_TIMEOUT_MS 1000

static bool are_one_file(const char *a, const char *b) {
    struct stat first, second;

    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool was_started_by_a_client(const char *socket, pid_t pid, Arena *arena) {
    return are_one_file(arena_printf(arena, "/proc/%d/fd/2", pid),
                        arena_printf(arena, "%s.log", socket));
}

static bool has_a_successor(Arena *arena) {
    const char *program = daemon_program(arena);
    char found[PATH_MAX];

    return strchr(program, '/') || find_on_path(program, NULL, found);
}

/* SOCKET.kept is a symbolic link to /proc/PID. */
static const char *path_of_kept(const char *socket, Arena *arena) {
    return arena_printf(arena, "%s.kept", socket);
}

static const char *path_of_process(pid_t pid, Arena *arena) {
    return arena_printf(arena, "/proc/%d", pid);
}

static bool is_broken(const LockHolder *holder) {
    return holder && access(holder->worker, X_OK) < 0;
}

static bool is_inferior(const LockHolder *holder, pid_t pid) {
    return !holder || strverscmp(holder->version, NVVMD_VERSION) < 0 ||
           starter_limits_are_tighter_in(pid);
}

bool daemon_needs_replacing(const char *socket, pid_t pid) {
    _cleanup_(arena_deinit) Arena arena = {0};
    LockHolder record;

    /* The first release wrote nothing there. */
    bool is_known = lock_file_read(&record, socket, &arena) == 0 && record.pid == (uint64_t)pid;
    const LockHolder *holder = is_known ? &record : NULL;

    if (!is_broken(holder) &&
        (!is_inferior(holder, pid) ||
         are_one_file(path_of_kept(socket, &arena), path_of_process(pid, &arena))))
        return false;
    return was_started_by_a_client(socket, pid, &arena) && has_a_successor(&arena);
}

/* Not by a signal: from a second client, that would end the daemon's jobs. */
bool daemon_dismiss(int fd) {
    struct pollfd answer = {.fd = fd, .events = POLLIN};

    return frame_send(fd, &(Frame){.type = FRAME_STOP, .id = UINT32_MAX}) < 0 ||
           poll(&answer, 1, DISMISSAL_TIMEOUT_MS) > 0;
}

void daemon_accept_successor(const char *socket, pid_t pid) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const char *kept = path_of_kept(socket, &arena), *process = path_of_process(pid, &arena);

    if (!kept || !process)
        return;
    unlink(kept);
    if (daemon_needs_replacing(socket, pid))
        (void)!symlink(process, kept);
}
