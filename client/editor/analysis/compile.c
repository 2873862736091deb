/* From the buffers to PTX: by the launcher where it can, and else by the compiler itself. */

#include <poll.h>

#include "client/editor/analysis/includes.h"
#include "client/editor/analysis/run.h"
#include "client/launcher/clang/clang.h"
#include "client/launcher/nvcc/nvcc.h"
#include "client/launcher/process.h"
#include "protocol/base/io.h"

static int overlay_buffers(Run *run) {
    Sources disk = {run->arena};

    run->session.is_preview = true;
    array_foreach (buffer, &run->request->buffers.known) {
        if (bytes_equal(buffer->text, sources_text(&disk, buffer->path)))
            continue;
        if (session_overlay_file(&run->session, buffer->path, buffer->text) < 0)
            return -ECANCELED;
        *array_push(run->arena, &run->unsaved) = buffer->path;
    }
    return 0;
}

static int launch(Run *run, const DeviceCommand *command, Effect *result) {
    _cleanup_(buffer_deinit) Buffer errors = {0};
    Effects effects = {0};

    /* clang's parts would take another back end than the build does, and have other figures. */
    run->session.split = command->is_nvcc;
    if ((command->is_nvcc ? nvcc_drive : clang_drive)(
            &run->session, device_command_words(command, "", run->arena), &effects) < 0)
        return -ECANCELED;
    array_foreach (effect, &effects) {
        buffer_add(&errors, effect->messages.errors);
        result->status = effect->status;
        array_foreach (file, &effect->files)
            *array_push(run->arena, &result->files) = *file;
    }
    result->messages.errors = session_take_buffer(&run->session, &errors);
    return 0;
}

static int wait_for_process(Session *session, Process *process) {
    int r = 0;

    while (r == 0) {
        struct pollfd fds[] = {{process->errors_fd, POLLIN}, {session->interrupt_fd, POLLIN}};

        if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0 || fds[1].revents) {
            process_kill(process);
            return session_decline(session, LAUNCH_LOCAL_ERROR, "interrupted");
        }
        r = process_read(process);
    }
    return r;
}

static int run_itself(Run *run, const DeviceCommand *command, Effect *result) {
    static const char *const names[] = {DEVICE_DEPFILE, DEVICE_PTX};
    Session *session = &run->session;
    Process process;

    if (!session_folder(session))
        return -ECANCELED;

    const char *prefix = arena_printf(run->arena, "%s/", session->folder);
    if (process_start(&process, session, device_command_words(command, prefix, run->arena),
                      own_environment(), false) < 0 ||
        wait_for_process(session, &process) < 0)
        return -ECANCELED;

    *result = (Effect){.messages = process.messages, .status = process.status};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        OutputFile file = {names[i]};

        if (access(arena_printf(run->arena, "%s%s", prefix, names[i]), F_OK) < 0)
            continue;
        if (session_read_file(session, file.path, &file.data) < 0)
            return -ECANCELED;
        *array_push(run->arena, &result->files) = file;
    }
    return 0;
}

static void take_file(Run *run, const OutputFile *file, bool compiled) {
    Analysis *analysis = &run->analysis;

    if (endswith(file->path, DEVICE_DEPFILE)) {
        depfile_read(file->data, &analysis->dependencies, run->arena);
        analysis->has_all_dependencies = true;
    } else if (endswith(file->path, DEVICE_PTX) && compiled) {
        run->whole_ptx = file->data;
        analysis->ptx = file->parts.count > 0 ? file->parts : (BytesList){&run->whole_ptx, 1, 1};
    }
}

int run_compiler(Run *run, const DeviceCommand *command) {
    const char *tool = command->is_nvcc ? "nvcc" : "clang";
    Session *session = &run->session;
    Findings *findings = &run->analysis.findings;
    Effect result = {0};

    if (overlay_buffers(run) < 0)
        return -ECANCELED;
    if (launch(run, command, &result) < 0) {
        /* Without the daemon there would be no figures anyway. */
        if (session_is_interrupted(session) || session->outcome == LAUNCH_SERVICE_ERROR)
            return -ECANCELED;
        session->reason = NULL;
        if (run_itself(run, command, &result) < 0)
            return -ECANCELED;
    }

    findings_parse(findings, result.messages.errors, tool, &run->sources);
    array_foreach (file, &result.files)
        take_file(run, file,
                  result.status == 0 || bytes_contain(result.messages.errors, "ptxas fatal"));
    if (run->analysis.ptx.count == 0 && !findings_have_error(findings))
        return session_decline(session, LAUNCH_FAILED, "%s gave no PTX: %.1000s", tool,
                               arena_copy(run->arena, result.messages.errors));
    return 0;
}
