/* One of nvcc's sub-commands, run as it was given. protocol/subcommand.h has the rules. */

#include <fcntl.h>

#include "daemon/worker/context/context.h"
#include "daemon/worker/steps/steps.h"
#include "daemon/worker/tools/command.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"

static const char *scratch_path(Job *job, const char *name) {
    return arena_printf(&job->arena, "%s/%s", job->setup->scratch, name);
}

static int write_input(Job *job, const Input *input) {
    _cleanup_close_ int fd =
        open(scratch_path(job, input->name), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : write_all(fd, input->data);

    return r < 0 ? job_fail(job, STATUS_INTERNAL, "cannot write a scratch file: %s", strerror(-r))
                 : 0;
}

static int read_output(Job *job, const char *name) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    int r = read_file(scratch_path(job, name), FRAME_MAX_BODY, &file);

    if (r < 0)
        return job_fail(job, r == -EFBIG ? STATUS_TOO_LARGE : STATUS_INTERNAL,
                        "cannot read the output %s: %s", name, strerror(-r));
    *array_push(&job->arena, &job->outputs) = job_take_buffer(job, &file);
    return 0;
}

static void set_environment(ToolCommand *command) {
    Job *job = command->job;
    const JobSpec *spec = &job->spec;
    Strings *environment = &command->environment;

    array_foreach (variable, &spec->environment)
        *array_push(&job->arena, environment) = *variable;
    if (spec->directory)
        *array_push(&job->arena, environment) =
            arena_printf(&job->arena, "PWD=%s", spec->directory);
    if (spec->sources)
        *array_push(&job->arena, environment) =
            arena_printf(&job->arena, CONTEXT_SOURCES "=%s", spec->sources);
    if (spec->terminal)
        *array_push(&job->arena, environment) = CONTEXT_TERMINAL "=1";
    if (spec->directory || spec->sources || spec->terminal)
        *array_push(&job->arena, environment) = arena_printf(
            &job->arena, "LD_PRELOAD=%s", path_in_prefix(CONTEXT_LIBRARY, &job->arena) ?: "?");
}

/*
 * The front end catches signals and a lack of memory, and then exits as it does for a bad program.
 * Only its count of errors says that the input is to blame.
 */
static bool blames_input(const ToolCommand *command) {
    if (command->tool == TOOL_PTXAS)
        return true;
    return (bytes_contain(command->log, " error detected in the compilation of ") ||
            bytes_contain(command->log, " errors detected in the compilation of ")) &&
           !bytes_contain(command->log, "atastrophic error");
}

/* ptxas does not notice when a write fails. True if its output therefore goes to memory. */
static bool add_arguments(ToolCommand *command) {
    const JobSpec *spec = &command->job->spec;
    const char *previous = "";
    bool in_memory = false;

    array_foreach (argument, &spec->arguments) {
        bool is_output = command->tool == TOOL_PTXAS && streq(previous, "-o") &&
                         spec->outputs.count == 1 && streq(*argument, spec->outputs.items[0]);

        command_add(command, "%s", is_output ? COMMAND_OUTPUT : *argument);
        in_memory |= is_output;
        previous = *argument;
    }
    return in_memory;
}

static Tool tool_of(Step step) {
    return (Tool)__builtin_ctz(step_table[step].required);
}

int step_subcommand(Job *job) {
    _cleanup_(command_deinit) ToolCommand command;

    command_init(&command, job, tool_of(job->spec.step));
    bool in_memory = add_arguments(&command);
    set_environment(&command);
    array_foreach (input, &job->spec.inputs) {
        command.input_size += input->data.size;
        if (write_input(job, input) < 0)
            return -EINVAL;
    }

    int r = command_run(&command);
    if (r < 0)
        return r;
    job_add_tool_log(job, command.log);
    /* The dynamic loader goes on without a library that it cannot preload. */
    if (bytes_contain(command.log, "from LD_PRELOAD cannot be preloaded") ||
        (command.exit_status && !blames_input(&command)))
        return job_fail_as_logged(job, STATUS_INTERNAL, tool_names[command.tool]);

    r = command_conclude(&command);
    if (r == 0 && in_memory && command.output.data) {
        *array_push(&job->arena, &job->outputs) = command.output;
        return 0;
    }
    array_foreach (name, &job->spec.outputs)
        r = r ?: read_output(job, *name);
    return r;
}
