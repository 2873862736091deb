#include "daemon/worker/job.h"

#include <ctype.h>
#include <libiberty/demangle.h>

#include "daemon/worker/serve.h"
#include "daemon/worker/tool_log.h"

/* A tool may quote a whole line of generated code. The log keeps it; a message stays readable. */
#define MESSAGE_MAX 2000

void job_init(Job *job, const WorkerSetup *setup) {
    *job = (Job){
        .arena.exhausted = serve_exit_exhausted,
        .setup = setup,
        .result.status = STATUS_OK,
    };
}

void job_deinit(Job *job) {
    buffer_deinit(&job->log);
    arena_deinit(&job->arena);
}

int job_fail(Job *job, Status status, const char *format, ...) {
    va_list arguments;

    if (job->result.status != STATUS_OK)
        return -EINVAL;

    va_start(arguments, format);
    char *message = arena_vprintf(&job->arena, format, arguments);
    va_end(arguments);

    if (strlen(message) > MESSAGE_MAX)
        memcpy(message + MESSAGE_MAX - strlen("..."), "...", sizeof "...");
    for (char *c = message; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    job->result.status = status;
    job->result.message = message;
    return -EINVAL;
}

/* `file:line:column: `, as far as it is known. */
static const char *format_place(Job *job, const Diagnostic *place) {
    const char *text = place->file;

    if (!text)
        return "";
    if (place->line)
        text = arena_printf(&job->arena, "%s:%ju", text, (uintmax_t)place->line);
    if (place->line && place->column)
        text = arena_printf(&job->arena, "%s:%ju", text, (uintmax_t)place->column);
    return arena_printf(&job->arena, "%s: ", text);
}

/* libNVVM leaves its last line open. */
static void end_log_line(Job *job) {
    if (job->log.size && job->log.data[job->log.size - 1] != '\n')
        buffer_add_string(&job->log, "\n");
}

void job_diagnose(Job *job, Diagnostic place, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    place.message = arena_vprintf(&job->arena, format, arguments);
    va_end(arguments);

    if (place.file)
        place.file = arena_strdup(&job->arena, place.file);
    *array_push(&job->arena, &job->result.diagnostics) = place;
    end_log_line(job);
    buffer_printf(&job->log, "%s%s: %s\n", format_place(job, &place),
                  severity_names[place.severity], place.message);
}

/* The tools quote symbols as they are mangled: "Undefined reference to '_Z5twicef'". */
static const char *demangle_quoted(Job *job, const char *message) {
    const char *start = strstr(message, " '_");
    const char *end = start ? strchr(start += 2, '\'') : NULL;

    if (!end)
        return message;

    const char *symbol = arena_copy(&job->arena, BYTES(start, (size_t)(end - start)));
    return arena_printf(&job->arena, "%.*s%s%s", (int)(start - message), message,
                        job_demangle(job, symbol), end);
}

void job_add_tool_log(Job *job, Bytes text) {
    Diagnostics *diagnostics = &job->result.diagnostics;
    size_t first = diagnostics->count;

    if (!text.size)
        return;
    end_log_line(job);
    buffer_add(&job->log, text);
    if (!job->spec.raw)
        end_log_line(job);
    tool_log_parse(text, diagnostics, &job->arena);
    for (size_t i = first; i < diagnostics->count; i++)
        diagnostics->items[i].message = demangle_quoted(job, diagnostics->items[i].message);
}

const Diagnostic *job_first_error(const Job *job) {
    array_foreach (diagnostic, &job->result.diagnostics)
        if (diagnostic->severity == SEVERITY_ERROR)
            return diagnostic;
    return NULL;
}

int job_fail_as_logged(Job *job, Status status, const char *tool) {
    const Diagnostic *error = job_first_error(job);
    Bytes rest = buffer_bytes(&job->log), line;

    if (error && error->file)
        return job_fail(job, status, "%s%s", format_place(job, error), error->message);
    if (error)
        return job_fail(job, status, "%s: %s", tool, error->message);
    while (bytes_next_line(&rest, &line))
        if (line.size)
            return job_fail(job, status, "%s: %s", tool, arena_copy(&job->arena, line));
    return job_fail(job, status, "%s failed and gave no reason", tool);
}

int job_fail_for_output(Job *job, const char *tool) {
    return job_fail(job, STATUS_INTERNAL, "%s left no whole output", tool);
}

int job_fail_for_arch(Job *job, const char *tool, const char *arch) {
    return job_fail(job, STATUS_INVALID_OPTION, "the toolkit's %s has no architecture %s", tool,
                    arch);
}

int job_fail_as_tool_says(Job *job, const char *tool) {
    const Diagnostic *error = job_first_error(job);

    if (!error || !tool_log_blames_option(error))
        return job_fail_as_logged(job, STATUS_COMPILE_ERROR, tool);
    if (job->spec.arch && tool_log_blames_arch(error, job->spec.arch))
        return job_fail_for_arch(job, tool, job->spec.arch);
    return job_fail_as_logged(job, STATUS_INVALID_OPTION, tool);
}

int job_leave_unjoined(Job *job, const char *reason) {
    job->result = (JobResult){.status = STATUS_OK, .message = reason, .unjoinable = true};
    job->outputs.count = 0;
    buffer_truncate(&job->log, 0);
    return 0;
}

void job_add_output(Job *job, Bytes bytes) {
    *array_push(&job->arena, &job->outputs) = BYTES(arena_copy(&job->arena, bytes), bytes.size);
}

const char *job_demangle(Job *job, const char *symbol) {
    _cleanup_free_ char *name = cplus_demangle(symbol, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);

    return arena_strdup(&job->arena, name ? name : symbol);
}

Bytes job_take_buffer(Job *job, Buffer *buffer) {
    if (buffer->failed)
        serve_exit_exhausted();

    Bytes bytes = BYTES(arena_copy(&job->arena, buffer_bytes(buffer)), buffer->size);
    buffer_deinit(buffer);
    *buffer = (Buffer){0};
    return bytes;
}
