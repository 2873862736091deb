#include "client/launcher/process.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "client/launcher/tracer/event.h"
#include "client/launcher/tracer/overlay.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"

static Environment traced(Process *process, Environment environment) {
    Session *session = process->session;
    Arena *arena = &session->arena;
    const char *tracer = path_in_prefix(TRACER_LIBRARY, arena);
    const char *settings[] = {
        arena_printf(arena, "TMPDIR=%s", session->folder),
        /* If the host compiler is ccache under another name, a hit of its would hide the reads. */
        "CCACHE_DISABLE=1",
        arena_printf(arena, OVERLAY_VARIABLE "=%s", session->has_overlay ? session->folder : ""),
        arena_printf(arena, TRACE_VARIABLE "=/proc/%d/fd/%d", getpid(), process->trace_fd),
        arena_printf(arena, "LD_PRELOAD=%s %s", environment_get(environment, "LD_PRELOAD") ?: "",
                     tracer ?: ""),
    };
    /* The loader would complain among the compiler's messages. Untraced, nothing is stored. */
    bool loads = tracer && !strpbrk(tracer, " :") && access(tracer, R_OK) == 0;

    return environment_with(environment, (Strings){settings, ARRAY_SIZE(settings) - !loads}, arena);
}

/* The second end is the child's. */
static int open_terminal(int ends[2]) {
    struct termios raw = {0};
    struct winsize window = {0};

    cfmakeraw(&raw);
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    if (openpty(&ends[0], &ends[1], NULL, &raw, &window) < 0)
        return -1;
    return fcntl(ends[0], F_SETFD, FD_CLOEXEC) | fcntl(ends[1], F_SETFD, FD_CLOEXEC);
}

/* In a group of its own, since gcc does not pass a signal on to the compiler proper. */
static int spawn(Process *process, const char *path, Strings words, Environment environment,
                 int errors, bool terminal) {
    const char **arguments = arena_new(&process->session->arena, const char *, words.count + 1);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;

    memcpy(arguments, words.items, words.count * sizeof *arguments);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&files);

    int r = posix_spawn_file_actions_adddup2(&files, process->output_fd, STDOUT_FILENO)
                ?: posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
    if (r == 0 && !terminal)
        r = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    r = r
            ?: posix_spawn(&process->pid, path, &files, &attributes, (char **)arguments,
                           (char **)traced(process, environment).entries);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

static void close_files(Process *process) {
    closep(&(int){TAKE_FD(process->errors_fd)});
    closep(&(int){TAKE_FD(process->output_fd)});
    closep(&(int){TAKE_FD(process->trace_fd)});
    buffer_deinit(&process->errors);
    process->errors = (Buffer){0};
    process->pid = 0;
}

int process_start(Process *process, Session *session, Strings words, Environment environment,
                  bool terminal) {
    const char *path = environment_find_program(environment, words.items[0], NULL, &session->arena);
    int ends[2] = {-1, -1}, r;

    if (!session_folder(session))
        return -ECANCELED;

    /* In memory, so that no full disk can leave a hole in the trace. */
    *process = (Process){session, .output_fd = memfd_create("output", MFD_CLOEXEC),
                         .trace_fd = memfd_create("trace", MFD_CLOEXEC)};
    if (process->output_fd < 0 || process->trace_fd < 0 ||
        (terminal ? open_terminal(ends) : pipe2(ends, O_CLOEXEC)) < 0)
        r = -errno;
    else
        r = path ? spawn(process, path, words, environment, ends[1], terminal) : -ENOENT;
    process->errors_fd = ends[0];
    closep(&ends[1]);
    if (r == 0)
        return 0;

    close_files(process);
    return session_decline(session, r == -ENOENT ? LAUNCH_BAD_COMMAND_LINE : LAUNCH_LOCAL_ERROR,
                           "cannot run %s: %s", words.items[0], strerror(-r));
}

static int read_from_start(Session *session, int fd, Bytes *bytes) {
    Buffer buffer = {0};
    int r = lseek(fd, 0, SEEK_SET) < 0 ? -errno : read_to_end(fd, FRAME_MAX_BODY, &buffer);

    *bytes = session_take_buffer(session, &buffer);
    return r;
}

static int conclude(Process *process) {
    Session *session = process->session;
    int status = 0;

    int r = TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0)) < 0 ? -errno : 0;
    r = r ?: read_from_start(session, process->output_fd, &process->messages.output)
          ?: read_from_start(session, process->trace_fd, &process->trace);
    process->messages.errors = session_take_buffer(session, &process->errors);
    process->status = WEXITSTATUS(status);
    close_files(process);
    if (r < 0 || WIFSIGNALED(status))
        return session_decline(session, LAUNCH_LOCAL_ERROR, "a compiler did not finish: %s",
                               r < 0 ? strerror(-r) : strsignal(WTERMSIG(status)));
    return 1;
}

int process_read(Process *process) {
    uint8_t chunk[16 * KIB];
    ssize_t size = TEMP_FAILURE_RETRY(read(process->errors_fd, chunk, sizeof chunk));

    /* A terminal ends with EIO. */
    if (size <= 0)
        return conclude(process);
    buffer_add(&process->errors, BYTES(chunk, (size_t)size));
    return 0;
}

void process_kill(Process *process) {
    if (process->pid == 0)
        return;
    kill(-process->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(process->pid, NULL, 0));
    close_files(process);
}
