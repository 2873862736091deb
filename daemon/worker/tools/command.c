#include "daemon/worker/tools/command.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include "daemon/worker/tool_log.h"
#include "protocol/base/child.h"
#include "protocol/base/io.h"

#define INPUT_PREFIX "nvvmd-input-"
#define LOG_MAX (16 * MIB)
#define OUTPUT_FD 3 /* in COMMAND_OUTPUT */
/* A program that fails may remove what it wrote. That is taken to be at most this, and so many
 * times its inputs. */
#define TEMPORARY_BYTES MIB
#define TEMPORARY_FACTOR 4

/* A heap in huge pages that never shrinks saves ptxas 2,000 page faults, a fifth of a small run. */
static const char *const usual_environment[] = {
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:"
    "glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x10000000",
    "TMPDIR=.",
};

/* The tools tell a file's kind by its name. */
static const char *const extensions[] = {
    [INPUT_UNKNOWN] = "bin", [INPUT_IR] = "bc",       [INPUT_PTX] = "ptx",
    [INPUT_CUBIN] = "cubin", [INPUT_LTOIR] = "ltoir", [INPUT_FATBIN] = "fatbin",
    [INPUT_OBJECT] = "o",    [INPUT_ARCHIVE] = "a",   [INPUT_LIBDEVICE] = "bc",
};

static const char *const out_of_memory[] = {"Memory allocation failure", "std::bad_alloc", NULL};

static const char *scratch_path(const ToolCommand *command, const char *name) {
    return arena_printf(&command->job->arena, "%s/%s", command->job->setup->scratch, name);
}

void command_init(ToolCommand *command, Job *job, Tool tool) {
    *command = (ToolCommand){.job = job, .tool = tool};
    for (size_t i = 0; i < ARRAY_SIZE(usual_environment); i++)
        *array_push(&job->arena, &command->environment) = usual_environment[i];
    /* ptxas writes the name that it was called by into its messages and its cubins. */
    command_add(command, "%s", tool_files_path(&job->setup->tools, tool) ?: "");
}

void command_deinit(ToolCommand *command) {
    DIR *folder = opendir(command->job->setup->scratch);

    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..") &&
            unlink(scratch_path(command, entry->d_name)) < 0)
            remove_tree(scratch_path(command, entry->d_name));
    closedir(folder);
}

void command_add(ToolCommand *command, const char *format, ...) {
    Arena *arena = &command->job->arena;
    va_list arguments;

    va_start(arguments, format);
    *array_push(arena, &command->arguments) = arena_vprintf(arena, format, arguments);
    va_end(arguments);
}

void command_add_all(ToolCommand *command, const Strings *arguments) {
    array_foreach (argument, arguments)
        *array_push(&command->job->arena, &command->arguments) = *argument;
}

int command_add_input(ToolCommand *command, const char *prefix, const Input *input) {
    Job *job = command->job;
    const char *name = arena_printf(&job->arena, INPUT_PREFIX "%zu.%s", command->input_names.count,
                                    extensions[input->kind]);
    _cleanup_close_ int fd =
        open(scratch_path(command, name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_all(fd, input->data);

    if (r < 0)
        return job_fail(job, STATUS_INTERNAL, "cannot write a scratch file for %s: %s",
                        tool_names[command->tool], strerror(-r));
    *array_push(&job->arena, &command->input_names) = input->name ? input->name : "<unnamed>";
    command->input_size += input->data.size;
    command_add(command, "%s%s", prefix, name);
    return 0;
}

/* `text` ends in a NUL. */
static Bytes restore_names(ToolCommand *command, const char *text) {
    Buffer log = {0};

    for (const char *found; (found = strstr(text, INPUT_PREFIX));) {
        char *end;
        size_t number = strtoul(found + strlen(INPUT_PREFIX), &end, 10);
        bool ours = *end == '.' && number < command->input_names.count;

        buffer_add(&log, BYTES(text, (size_t)((ours ? found : end) - text)));
        if (ours) {
            buffer_add_string(&log, command->input_names.items[number]);
            end += 1 + strspn(end + 1, "abcdefghijklmnopqrstuvwxyz");
        }
        text = end;
    }
    buffer_add_string(&log, text);
    return job_take_buffer(command->job, &log);
}

/*
 * posix_spawn() cannot tie the program's life to the worker's, and fork() would copy the page
 * tables of two compilers. Returns the process's id.
 */
static pid_t spawn(const char *path, const char **arguments, const char **environment,
                   const char *folder, int printing_fd, int log_fd, int output_fd) {
    volatile int error = 0;

    // NOLINTBEGIN(*fork,*unsafe-functions,cert-msc*): only system calls follow
    pid_t pid = vfork();
    if (pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) >= 0 && chdir(folder) >= 0 &&
            dup2(printing_fd, STDOUT_FILENO) >= 0 && dup2(log_fd, STDERR_FILENO) >= 0 &&
            dup2(output_fd, OUTPUT_FD) >= 0 && fcntl(OUTPUT_FD, F_SETFD, 0) >= 0)
            execve(path, (char *const *)arguments, (char *const *)environment);
        error = errno;
        _exit(EXIT_FAILURE);
    }
    // NOLINTEND(*fork,*unsafe-functions,cert-msc*)
    if (pid < 0)
        return -errno;
    if (error)
        waitpid(pid, NULL, 0);
    return error ? -error : pid;
}

static int run_to_end(ToolCommand *command, const char *path, int output_fd, int *wait_status) {
    _cleanup_(buffer_deinit) Buffer log = {0};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;

    array_push(&command->job->arena, &command->arguments);
    command->arguments.count--;
    array_push(&command->job->arena, &command->environment);
    command->environment.count--;
    pid_t pid = spawn(path, command->arguments.items, command->environment.items,
                      command->job->setup->scratch, command->prints_output ? output_fd : ends[1],
                      ends[1], output_fd);
    close(ends[1]);
    int r = pid < 0 ? pid : read_to_end(ends[0], LOG_MAX, &log);
    /* A program that is still printing now ends by SIGPIPE, or runs on unheard. */
    close(ends[0]);
    if (pid > 0 && TEMP_FAILURE_RETRY(waitpid(pid, wait_status, 0)) < 0)
        return -errno;
    command->log = restore_names(command, buffer_string(&log));
    return r;
}

/* The tools may not notice when a write fails, and have many ways to say so when they do. */
static bool may_have_lacked_space(const ToolCommand *command, bool failed) {
    uint64_t needed = failed ? TEMPORARY_BYTES + TEMPORARY_FACTOR * command->input_size : 1;
    struct statfs disk;

    /* A file system without a size, such as ramfs, has no free blocks either. */
    return statfs(command->job->setup->scratch, &disk) < 0 ||
           (disk.f_blocks &&
            (geteuid() ? disk.f_bavail : disk.f_bfree) * (uint64_t)disk.f_bsize < needed);
}

static int fail_for_space(ToolCommand *command) {
    job_add_tool_log(command->job, command->log);
    return job_fail(command->job, STATUS_INTERNAL,
                    "%s may have lacked space: the disk of the scratch folder is full",
                    tool_names[command->tool]);
}

static int check_verdict(ToolCommand *command, int wait_status) {
    const char *name = tool_names[command->tool];
    Job *job = command->job;

    if (wait_status == 0)
        return may_have_lacked_space(command, false) ? fail_for_space(command) : 0;
    if (tool_log_mentions(command->log, out_of_memory))
        return job_fail(job, STATUS_MEMORY_LIMIT, "%s ran out of memory", name);
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGXFSZ)
        return job_fail(job, STATUS_TOO_LARGE, "%s wrote more than the limit of %ju bytes", name,
                        (uintmax_t)job->setup->output_limit);
    if (may_have_lacked_space(command, true))
        return fail_for_space(command);
    if (WIFSIGNALED(wait_status)) {
        job_add_tool_log(job, command->log);
        job->result.other_backend_may_work = child_faulted(wait_status);
        return job_fail(job, STATUS_CRASHED, "%s crashed: %s", name,
                        strsignal(WTERMSIG(wait_status)));
    }
    /* The dynamic loader's status, when the program never began. */
    if (WEXITSTATUS(wait_status) == 127)
        return job_fail(job, STATUS_NO_TOOLKIT, "cannot start %s: %s", name,
                        (const char *)command->log.data);
    command->exit_status = WEXITSTATUS(wait_status);
    return 0;
}

static int read_output(ToolCommand *command, int fd) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    int r = lseek(fd, 0, SEEK_SET) < 0 ? -errno : read_to_end(fd, FRAME_MAX_BODY, &file);

    if (r < 0)
        return job_fail(command->job, r == -EFBIG ? STATUS_TOO_LARGE : STATUS_INTERNAL,
                        "cannot read what %s wrote: %s", tool_names[command->tool], strerror(-r));
    if (file.size)
        command->output = job_take_buffer(command->job, &file);
    return 0;
}

int command_run(ToolCommand *command) {
    Job *job = command->job;
    const char *name = tool_names[command->tool];
    const char *path = tool_files_path(&job->setup->tools, command->tool);
    int wait_status = 0;

    if (!path)
        return job_fail(job, STATUS_NO_TOOLKIT,
                        "the toolkit has no %s: install its nvcc package, or set CUDA_HOME", name);

    _cleanup_close_ int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return job_fail(job, STATUS_INTERNAL, "cannot run %s: %m", path);

    int r = run_to_end(command, path, output, &wait_status);
    if (r == -EFBIG)
        return job_fail(job, STATUS_TOO_LARGE, "%s printed more than %zu MiB", name, LOG_MAX / MIB);
    if (r < 0)
        return job_fail(job,
                        r == -ENOENT || r == -EACCES || r == -ENOEXEC ? STATUS_NO_TOOLKIT
                                                                      : STATUS_INTERNAL,
                        "cannot run %s: %s", path, strerror(-r));
    r = check_verdict(command, wait_status);
    return r < 0 || command->exit_status ? r : read_output(command, output);
}

int command_conclude(ToolCommand *command) {
    Job *job = command->job;

    job->result.tool_status = (uint64_t)command->exit_status;
    return command->exit_status ? job_fail_as_tool_says(job, tool_names[command->tool]) : 0;
}
