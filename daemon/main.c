#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>

#include "daemon/daemon.h"
#include "daemon/diagnosis.h"
#include "daemon/util/log.h"
#include "daemon/util/spawn.h"
#include "protocol/base/io.h"
#include "protocol/job.h"

/* Up to this size, a request reuses memory instead of mapping and faulting in new pages. */
#define REUSED_BLOCK_SIZE (8 * MIB)

static void prepare_process(Arena *arena) {
    struct rlimit files;

    /* A socket must never take the place of a standard descriptor that was closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    umask(077);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    mallopt(M_MMAP_THRESHOLD, REUSED_BLOCK_SIZE);
    mallopt(M_TRIM_THRESHOLD, 2 * REUSED_BLOCK_SIZE);

    /* Their first calls read files, which the loop must not. */
    _cleanup_(buffer_deinit) Buffer unused = {0};
    buffer_add_utf8(&unused, bytes_of_string(""));
    path_of_program(WORKER_PROGRAM, arena);
}

static int generate_key(const char *path) {
    _cleanup_(buffer_deinit) Buffer public_key = {0}, problem = {0};

    if (keyring_generate(path, &public_key, &problem) < 0) {
        log_complaint(buffer_string(&problem));
        return EXIT_REFUSED;
    }
    return write_all(STDOUT_FILENO, buffer_bytes(&public_key)) < 0 ? EXIT_SERVICE : EXIT_DONE;
}

int main(int argc, char **argv) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    _cleanup_(buffer_deinit) Buffer problem = {0};
    _cleanup_(config_freep) Config *config = NULL;
    Flags flags = flags_parse(argc, argv, &arena);

    if (flags.new_key_file)
        return generate_key(flags.new_key_file);
    prepare_process(&arena);
    log_open();
    if (config_load(&config, &flags, &problem) < 0) {
        log_complaint(buffer_string(&problem));
        listener_turn_away(buffer_string(&problem));
        return EXIT_USAGE;
    }
    return flags.check_only ? diagnose_and_report(config, &flags) : daemon_run(config, &flags);
}
