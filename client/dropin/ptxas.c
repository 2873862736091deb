/* The drop-in ptxas serves a command line from the daemon, or else becomes the real ptxas. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "client/dropin/dropin.h"
#include "client/dropin/ptxas_command.h"
#include "protocol/base/io.h"
#include "protocol/input.h"
#include "protocol/paths.h"
#include "protocol/toolkit.h"

/* ptxas reads these, and the daemon's workers do not get them. */
static const char *const ptxas_variables[] = {"DUMP_KNOBS_TO_FILE", "CAN_FINALIZE_DEBUG", NULL};

/* False if the daemon could not see the same file. */
static bool describe_source(Buffer *facts, Bytes line, Arena *arena) {
    const char *text = arena_copy(arena, line), *quote = strchr(text, '"');
    const char *path = quote ? path_before(quote + 1, "\"", arena) : NULL;
    struct stat source;

    if (!path)
        return true;
    if (strchr(path, '\\') || strchr(quote + strlen(path) + 2, '"'))
        return false;
    if (stat(path, &source) < 0)
        return true;
    buffer_printf(facts, "%s %jd %jd\n", path, (intmax_t)source.st_mtime, (intmax_t)source.st_size);
    return path[0] == '/';
}

/*
 * The input's name is part of the cache key. Its own is often a temporary one and does not matter.
 * What does, unknown to the daemon, is that ptxas writes into the cubin what it is called, and the
 * time and size of each file that a .file directive names. So the name is a hash of those.
 */
static const char *name_for_key(Bytes ptx, const char *real, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer facts = {0};
    Bytes line;

    buffer_printf(&facts, "%s\n", basename(real));
    while (bytes_next_line(&ptx, &line))
        if (bytes_contain(line, ".file") && !describe_source(&facts, line, arena))
            return NULL;
    if (facts.failed)
        return NULL;
    return arena_printf(arena, INPUT_TIMED_PREFIX "%016jx.ptx",
                        (uintmax_t)XXH3_64bits(facts.data, facts.size));
}

static NvvmcReply *assemble(const PtxasCommand *command, Bytes ptx, const char *name,
                            const char *real) {
    _cleanup_(nvvmc_client_freep) NvvmcClient *client = nvvmc_client_new(NULL, 0);
    _cleanup_(nvvmc_request_freep) NvvmcRequest *request = nvvmc_request_new();

    nvvmc_request_add_input(request, name, ptx.data, ptx.size, NVVMC_INPUT_PTX);
    nvvmc_request_set(request, NVVMC_EMIT, "cubin");
    nvvmc_request_enable(request, NVVMC_RAW);
    nvvmc_request_set_tool(request, "ptxas", real);
    array_foreach (option, &command->options)
        nvvmc_request_set(request, NVVMC_PTXAS_OPTION, *option);
    return nvvmc_compile(client, request);
}

/* In place, as ptxas does: the output may be a link, a device, or a file that is already open. */
static int write_output(const char *path, Bytes cubin) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

    return fd < 0 ? -errno : write_all(fd, cubin);
}

/* A pipe is left alone, since the real ptxas could not read it again. */
static bool read_input(const char *path, Buffer *ptx) {
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && read_file(path, GIB, ptx) == 0 &&
           ptx->size > 0;
}

/*
 * ptxas fails with a message, and starts each with its name. A shared daemon's copy may have
 * another name, and a program that only wraps ptxas may not work in the sandbox.
 */
static bool speaks_as(const NvvmcReply *reply, const char *name) {
    const char *log = nvvmc_reply_log(reply, NULL), *rest = startswith(log, name);

    return *log ? rest && *rest == ' ' : nvvmc_reply_status(reply) == NVVMC_OK;
}

/* ptxas's exit status, or -1, with nothing printed, if the real one has to run. */
static int serve(char **arguments, const char *real, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer ptx = {0};
    _cleanup_(buffer_deinit) Buffer log = {0};
    PtxasCommand command = {0};

    if (!ptxas_command_parse(&command, arguments, arena) || environment_has_any(ptxas_variables) ||
        !tool_is_binary(real) || !read_input(command.input, &ptx))
        return -1;

    const char *name = name_for_key(buffer_bytes(&ptx), real, arena);
    if (!name)
        return -1;

    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        assemble(&command, buffer_bytes(&ptx), name, real);
    report_outage(reply, "ptxas");
    if (!reply_is_from_tool(reply) || !speaks_as(reply, basename(real)) ||
        bytes_contain(reply_output(reply), name))
        return -1;

    buffer_add(&log, reply_log(reply));
    restore_name(&log, name, command.input);
    if (log.failed)
        return -1;

    int status = nvvmc_reply_tool_status(reply);
    if (status == 0 && write_output(command.output, reply_output(reply)) < 0)
        return -1;
    write_all(STDERR_FILENO, buffer_bytes(&log));
    return status;
}

/* Under `nvvmc run`, we are called by the path of the ptxas that the program meant to run. */
static const char *find_real(const char *called_as, Arena *arena) {
    const char *meant = strchr(called_as, '/') ? real_tool(called_as, arena) : NULL;
    const char *chosen = getenv("NVVMD_PTXAS");
    char found[PATH_MAX];

    if (meant || (chosen && *chosen))
        return meant ?: real_tool(chosen, arena);
    return real_tool(find_on_path("ptxas", tool_is_real, found), arena)
               ?: real_tool_in(toolkit_find_root(arena), "bin/ptxas", arena);
}

static void out_of_memory(void) {
    fputs("nvvmd's ptxas: out of memory\n", stderr);
    _exit(EXIT_FAILURE);
}

int main(int argc, char **argv) {
    _cleanup_(arena_deinit) Arena arena = {.exhausted = out_of_memory};
    const char *real = argc > 0 ? find_real(argv[0], &arena) : NULL;

    if (!real) {
        fputs("nvvmd's ptxas: the real program was not found; set NVVMD_PTXAS to NVIDIA's "
              "ptxas\n",
              stderr);
        return EXIT_NOT_FOUND;
    }

    int status = serve(argv + 1, real, &arena);
    if (status >= 0)
        return status;

    argv[0] = (char *)real;
    /* Under `nvvmc run`, execv() would start us again. */
    syscall(SYS_execve, real, argv, environ);
    fprintf(stderr, "nvvmd's ptxas: cannot run %s: %m\n", real);
    return EXIT_CANNOT_RUN;
}
