#include "client/editor/analysis/analysis.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "client/cli/cli.h"
#include "client/cli/gpu.h"
#include "client/editor/analysis/run.h"
#include "protocol/base/io.h"

/* clang-format off */
static const Schema analysis_schema = SCHEMA(Analysis,
    FIELD(Analysis, failure, TEXT),
    FIELD(Analysis, command.directory, STRING),
    FIELD(Analysis, command.source, STRING),
    FIELD(Analysis, command.words, STRINGS),
    FIELD(Analysis, command.database, STRING),
    FIELD(Analysis, assembler.options, STRINGS),
    FIELD(Analysis, assembler.toolkit, STRING),
    FIELD(Analysis, assembler.relocatable, BOOL),
    FIELD(Analysis, dependencies, STRINGS),
    FIELD(Analysis, has_all_dependencies, BOOL),
    FIELD(Analysis, has_unsaved_text, BOOL),
    FIELD(Analysis, findings, OBJECTS, .detail = &finding_schema),
    FIELD(Analysis, kernels, OBJECTS, .detail = &kernel_schema));
/* clang-format on */

static void add_dependency(Run *run, const char *path) {
    if (!strings_contain(&run->analysis.dependencies, path))
        *array_push(run->arena, &run->analysis.dependencies) = path;
}

/* Without this, a file whose header is broken would lose its figures for no reason that it shows.
 */
static void point_to_error_elsewhere(Run *run) {
    const char *path = run->request->path;
    const Finding *elsewhere = NULL;

    array_foreach (finding, &run->analysis.findings) {
        if (finding->severity == SEVERITY_ERROR && streq(finding->file, path))
            return;
        if (finding->severity == SEVERITY_ERROR && !elsewhere)
            elsewhere = finding;
    }
    if (!elsewhere)
        return;

    Finding note = {SEVERITY_NOTE, elsewhere->tool, .file = path, .line = 1};
    note.message = arena_printf(run->arena, "there is an error in %s:%" PRIu64, elsewhere->file,
                                elsewhere->line);
    findings_add(&run->analysis.findings, note, run->arena);
}

static void conclude(Run *run) {
    Analysis *analysis = &run->analysis;

    add_dependency(run, run->request->path);
    if (analysis->command.source)
        add_dependency(run, analysis->command.source);
    if (analysis->command.database)
        add_dependency(run, analysis->command.database);
    array_foreach (finding, &analysis->findings) {
        finding->file = finding->file ?: run->request->path;
        finding->line = MAX(finding->line, 1);
        add_dependency(run, finding->file);
    }
    point_to_error_elsewhere(run);
    array_foreach (path, &run->unsaved)
        analysis->has_unsaved_text |= strings_contain(&analysis->dependencies, *path);
}

/* Returns NULL, or why it could not. */
static const char *analyse(Run *run) {
    const AnalysisRequest *request = run->request;
    CompileCommand *command = &run->analysis.command;
    const char *problem = NULL;
    DeviceCommand device;

    if (request->command)
        *command = *request->command;
    else
        problem = database_find(command, request->path, request->database_folder, &run->sources);
    if (problem || !command->source)
        return problem;
    if (chdir(command->directory) < 0)
        return arena_printf(run->arena, "cannot compile in %s: %m", command->directory);

    problem = device_command_make(&device, command, request->arch, run->arena);
    if (problem)
        return problem;
    run->analysis.assembler = device.assembler;
    return run_compiler(run, &device) < 0 || run_assembler(run) < 0 ? run->session.reason : NULL;
}

static int defer_termination(void) {
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Until there is a folder to remove, the signal may simply take its course. */
static void prepare_to_clean_up(Session *session) {
    session->interrupt_fd = defer_termination();
}

static void print_analysis(Run *run) {
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    Frame frame = {.type = FRAME_RESULT, .blobs = run->analysis.ptx};

    if (frame_set_meta(&frame, &analysis_schema, &run->analysis, run->arena) == 0 &&
        frame_write(&frame, &bytes) == 0)
        write_all(STDOUT_FILENO, buffer_bytes(&bytes));
}

void analysis_main(void *request) {
    Run run = {request, &run.session.arena};

    session_init(&run.session, die_of_memory);
    run.session.priority = run.request->priority;
    run.session.before_work = prepare_to_clean_up;
    run.sources.arena = run.arena;
    array_foreach (buffer, &run.request->buffers.known)
        *array_push(run.arena, &run.sources.known) = *buffer;

    run.analysis.failure = analyse(&run);
    conclude(&run);
    print_analysis(&run);
    session_deinit(&run.session);
}

Analysis *analysis_new(void) {
    Analysis *analysis = calloc(1, sizeof *analysis);

    if (!analysis)
        die_of_memory();
    analysis->arena = CLI_ARENA;
    return analysis;
}

Analysis *analysis_read(Bytes output, int status) {
    Analysis *analysis = analysis_new();
    Arena *arena = &analysis->arena;
    Frame frame;

    output.data = (const uint8_t *)arena_copy(arena, output);
    if (status == 0 && frame_parse(&frame, &output, arena) >= 0 &&
        schema_decode(&analysis_schema, frame.meta, SCHEMA_LENIENT, analysis, arena, NULL) >= 0) {
        analysis->ptx = frame.blobs;
        return analysis;
    }

    const char *cause =
        WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "out of memory or processes";
    const char *failure = arena_printf(arena, "the analysis did not finish: %s", cause);
    *analysis = (Analysis){*arena, failure};
    return analysis;
}

void analysis_free(Analysis *analysis) {
    if (analysis)
        arena_deinit(&analysis->arena);
    free(analysis);
}

bool analysis_succeeded(const Analysis *analysis) {
    return !analysis->failure && !findings_have_error(&analysis->findings);
}

Kernels *analysis_keep_figures(const Analysis *analysis, Arena *arena) {
    arena_deinit(arena);
    *arena = CLI_ARENA;

    Kernels *kernels = arena_new(arena, Kernels, 1);
    array_foreach (original, &analysis->kernels) {
        Kernel *kernel = array_push(arena, kernels);

        *kernel = *original;
        kernel->name = arena_strdup(arena, original->name ?: "");
        kernel->arch = arena_strdup(arena, original->arch ?: "");
        kernel->demangled = kernel->file = kernel->limited_by = NULL;
    }
    return kernels;
}

const char *native_arch(Arena *arena) {
    Gpus gpus;

    return gpus_find(&gpus, arena) ? NULL : gpus.items[0].arch;
}
