/* nvvmc COMPILER ARGUMENT...: the compiler's launcher. client/launcher/ works out what to do. */

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "client/cli/cli.h"
#include "client/cli/output.h"
#include "client/dropin/dropin.h"
#include "client/launcher/clang/clang.h"
#include "client/launcher/nvcc/nvcc.h"
#include "protocol/base/io.h"

#define EXIT_BY_SIGNAL 128

/* By a part of the program's name. */
static const struct {
    const char *name;
    CompilerDriver *drive;
} compilers[] = {
    {"nvcc", nvcc_drive}, {"clang", clang_drive}, {"gcc", NULL}, {"g++", NULL}, {"c++", NULL},
};

static sigset_t original_mask;
static bool has_blocked_signals;

/* -1 if it is none of them. */
static int find_compiler(const char *program) {
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++)
        if (strstr(basename(program), compilers[i].name))
            return (int)i;
    return -1;
}

static bool is_own_option(const char *word) {
    return streq(word, "--explain") || streq(word, "--split");
}

bool is_launch(const char *word) {
    return is_own_option(word) || find_compiler(word) >= 0 ||
           (strchr(word, '/') && access(word, X_OK) == 0);
}

/* A signal stays pending while the work is cleared away, and then takes its course. */
static void defer_signals(Session *session) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    struct sigaction action;
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    session->interrupt_fd = signalfd(-1, &set, SFD_CLOEXEC);
    has_blocked_signals =
        session->interrupt_fd >= 0 && sigprocmask(SIG_BLOCK, &set, &original_mask) == 0;
}

static int run_in_shell(Session *session, const Effect *effect) {
    const char *arguments[] = {"sh", "-c", effect->shell_command, NULL};
    posix_spawnattr_t attributes;
    int status = 0;
    pid_t pid;

    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &original_mask);
    posix_spawnattr_setflags(&attributes, has_blocked_signals ? POSIX_SPAWN_SETSIGMASK : 0);
    int r = posix_spawn(&pid, "/bin/sh", NULL, &attributes, (char **)arguments,
                        (char **)effect->environment.entries);
    posix_spawnattr_destroy(&attributes);
    if (r != 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return session_decline(session, LAUNCH_LOCAL_ERROR, "cannot run /bin/sh: %s",
                               strerror(r ?: errno));
    return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Returns an exit status, or declines. The real compiler has its own words for a failed write. */
static int carry_out(Session *session, const Effect *effect) {
    if (effect->shell_command)
        return run_in_shell(session, effect);

    array_foreach (file, &effect->files) {
        int r = output_write(file->path, file->data);

        if (r < 0)
            return session_decline(session, LAUNCH_BAD_COMMAND_LINE, "cannot write %s: %s",
                                   file->path, strerror(-r));
    }
    array_foreach (path, &effect->stale_files)
        unlink(*path);
    write_all(STDOUT_FILENO, effect->messages.output);
    write_all(STDERR_FILENO, effect->messages.errors);
    return effect->status;
}

static int serve(Session *session, Strings words) {
    int compiler = find_compiler(words.items[0]);
    Effects effects = {0};

    if (compiler < 0 || !compilers[compiler].drive)
        return session_decline(session, LAUNCH_OTHER_COMPILER, "it is neither nvcc nor clang");

    int r = compilers[compiler].drive(session, words, &effects);
    array_foreach (effect, &effects)
        r = r ?: carry_out(session, effect);
    return r > 0 ? session->failure_status ?: r : r;
}

static bool is_on(const char *variable) {
    const char *value = getenv(variable) ?: "";

    return *value && !streq(value, "0");
}

static void configure(Session *session, const Strings *options) {
    const char *base = getenv("NVVMD_BASE_DIR") ?: "";

    session->explain = strings_contain(options, "--explain") || is_on("NVVMD_EXPLAIN");
    session->split = strings_contain(options, "--split") || is_on("NVVMD_SPLIT");
    session->terminal = isatty(STDERR_FILENO);
    session->jobs = (unsigned)strtoul(getenv("NVVMD_JOBS") ?: "", NULL, 10);
    session->base_folder = *base ? base : NULL;
    session->before_work = defer_signals;
}

/* A call that is not ours to cache is no news. Our own failure is. */
static void say_why(Session *session, const char *compiler) {
    session->explain |=
        session->outcome == LAUNCH_SERVICE_ERROR || session->outcome == LAUNCH_LOCAL_ERROR;
    session_explain(session, "%s runs uncached (%s): %s", basename(compiler),
                    launch_names[session->outcome], session->reason);
}

/* The exit status, or a negative number if the real compiler has to run. */
static int launch(Strings words, Strings options) {
    _cleanup_(session_deinit) Session session;

    session_init(&session, die_of_memory);
    configure(&session, &options);

    int status = serve(&session, words);
    if (session_is_interrupted(&session))
        return EXIT_SERVICE;
    if (status < 0)
        say_why(&session, words.items[0]);
    session_report(&session);
    return status;
}

int launch_main(int argc, char **argv) {
    Strings options = {(const char **)argv};
    char **words = argv;

    for (; words[0] && is_own_option(words[0]); words++)
        options.count++;
    if (!words[0])
        return complain(EXIT_USAGE,
                        "name the compiler and its arguments: nvvmc --explain nvcc ...");

    int status = launch((Strings){(const char **)words, (size_t)argc - options.count}, options);
    if (has_blocked_signals)
        sigprocmask(SIG_SETMASK, &original_mask, NULL);
    if (status >= 0)
        return status;

    execvp(words[0], words);
    return complain(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %m",
                    words[0]);
}
