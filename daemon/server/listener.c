#include "daemon/server/listener.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <systemd/sd-daemon.h>

#include "daemon/util/log.h"
#include "daemon/util/offload.h"
#include "daemon/util/spawn.h"
#include "protocol/base/io.h"
#include "protocol/lock_file.h"
#include "protocol/paths.h"

#define ACCEPTS_PER_WAKE_UP 16

static int refuse(Buffer *problem, const char *doing, const char *path) {
    buffer_printf(problem, "cannot %s %s: %m", doing, path);
    return -EINVAL;
}

static bool is_ours_or_roots(const struct stat *status) {
    return status->st_uid == geteuid() || status->st_uid == 0;
}

/* Whoever can replace the socket can pose as the daemon. */
static int make_safe_folder(const char *folder, bool shared, Buffer *problem) {
    struct stat link, status;
    mode_t mask = umask(022);

    int r = make_directories(folder, shared ? 0755 : 0700);
    umask(mask);
    errno = -r;
    if (r < 0 || lstat(folder, &link) < 0 || stat(folder, &status) < 0)
        return refuse(problem, "make the socket's folder", folder);

    bool is_open_to_others = (status.st_mode & S_IWOTH) && !(status.st_mode & S_ISVTX);
    if (is_ours_or_roots(&link) && is_ours_or_roots(&status) && !is_open_to_others)
        return 0;
    buffer_printf(problem, "the socket's folder %s %s", folder,
                  is_open_to_others ? "is writable by other users" : "belongs to another user");
    return -EPERM;
}

static int take_lock(Listener *listener, Buffer *problem) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    const char *path = lock_file_path(listener->path, &arena);
    LockHolder self = {(uint64_t)getpid(), NVVMD_VERSION, path_of_program(WORKER_PROGRAM, &arena)};

    listener->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (listener->lock >= 0 && flock(listener->lock, LOCK_EX | LOCK_NB) == 0) {
        /* On a full disk, clients merely take it for an older daemon. */
        (void)lock_file_write(listener->lock, &self);
        return 0;
    }
    if (errno != EWOULDBLOCK)
        return refuse(problem, "lock", path);
    buffer_printf(problem, "another daemon is already running on %s", listener->path);
    return -EADDRINUSE;
}

/* A socket that answers without the lock is systemd's, or another program's. */
static bool is_left_over(const struct sockaddr_un *address) {
    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat status;

    return fd >= 0 && lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
           connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 &&
           errno == ECONNREFUSED;
}

static int bind_own(Listener *listener, const Config *config, Buffer *problem) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    const char *path = listener->path = config->socket;
    struct sockaddr_un address;

    if (socket_address(&address, path) < 0) {
        buffer_printf(problem, "the socket's path is too long, at over %zu bytes: %s",
                      sizeof address.sun_path - 1, path);
        return -ENAMETOOLONG;
    }
    if (make_safe_folder(path_parent(path, &arena), config->shared, problem) < 0 ||
        take_lock(listener, problem) < 0)
        return -EINVAL;
    if (is_left_over(&address))
        unlink(path);

    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener->fd < 0)
        return refuse(problem, "listen on", path);

    mode_t mask = umask(config->shared ? 0111 : 0177);
    int r = bind(listener->fd, (const struct sockaddr *)&address, sizeof address);
    umask(mask);
    if (r < 0 || lstat(path, &listener->file) < 0 || listen(listener->fd, SOMAXCONN) < 0)
        return refuse(problem, "listen on", path);
    return 0;
}

static int inherit(Listener *listener, int count, Buffer *problem) {
    listener->fd = SD_LISTEN_FDS_START;
    if (count == 1 && sd_is_socket(listener->fd, AF_UNIX, SOCK_STREAM, 1) > 0)
        return 0;
    buffer_add_string(problem, "socket activation must pass one listening Unix stream socket");
    return -EINVAL;
}

/* Left in the backlog, they would have systemd start the daemon again and again. */
void listener_turn_away(const char *reason) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    CompileReply reply = {STATUS_UNAVAILABLE,
                          arena_printf(&arena, "the daemon cannot start: %s", reason)};
    struct pollfd backlog = {SD_LISTEN_FDS_START, POLLIN};
    Frame frame = {.type = FRAME_REPLY};

    if (sd_listen_fds(false) != 1 ||
        frame_set_meta(&frame, &compile_reply_schema, &reply, &arena) < 0)
        return;
    for (int i = 0; i < SOMAXCONN && poll(&backlog, 1, 0) > 0; i++) {
        _cleanup_close_ int fd = accept4(backlog.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        frame_send(fd, &frame);
    }
}

int listener_open(Listener *listener, uv_loop_t *loop, const Config *config,
                  ListenerCallback *on_client, Buffer *problem) {
    int inherited = sd_listen_fds(false);

    *listener =
        (Listener){.lock = -1, .timeout_ms = config->file_timeout_ms, .on_client = on_client};
    int r =
        inherited > 0 ? inherit(listener, inherited, problem) : bind_own(listener, config, problem);
    return r < 0 ? r : uv_poll_init(loop, &listener->poll, listener->fd);
}

static void on_pending(uv_poll_t *poll, int status, int events) {
    Listener *listener = container_of(poll, Listener, poll);

    (void)status, (void)events;
    for (int i = 0; i < ACCEPTS_PER_WAKE_UP; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd >= 0) {
            listener->on_client(listener, fd);
            continue;
        }
        /* The client stays in the backlog, so the loop would spin on it. */
        if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            log_at(LOG_ERR, "accept-failed", "reason", strerror(errno));
            uv_poll_stop(poll);
        }
        return;
    }
}

void listener_resume(Listener *listener) {
    if (!uv_is_active((uv_handle_t *)&listener->poll))
        uv_poll_start(&listener->poll, UV_READABLE, on_pending);
}

/* While the socket is open, no other file can have its inode. */
static bool is_gone(const Listener *listener) {
    struct stat now;

    if (lstat(listener->path, &now) < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ESTALE;
    return now.st_dev != listener->file.st_dev || now.st_ino != listener->file.st_ino;
}

static void check(void *context) {
    Listener *listener = context;

    listener->is_lost = is_gone(listener);
    listener->is_checking = false;
}

void listener_check(Listener *listener) {
    if (listener->path && !atomic_exchange(&listener->is_checking, true))
        offload_risky(listener->poll.loop, &(RiskyWork){check}, listener->timeout_ms, listener);
}

static void give_up_path(void *context) {
    Listener *listener = context;

    if (!is_gone(listener))
        unlink(listener->path);
    closep(&listener->lock);
    closep(&listener->fd);
}

void listener_close(Listener *listener) {
    uv_close((uv_handle_t *)&listener->poll, NULL);
    if (!listener->path) {
        close(listener->fd);
        return;
    }
    shutdown(listener->fd, SHUT_RDWR); /* refuses clients from here on */
    offload_risky(listener->poll.loop, &(RiskyWork){give_up_path}, listener->timeout_ms, listener);
}
