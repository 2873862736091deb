/* From the parts' PTX to the kernels' figures, and to what ptxas has to say of them. */

#include <inttypes.h>
#include <poll.h>

#include "client/editor/analysis/listing.h"
#include "client/editor/analysis/run.h"
#include "client/lib/reply.h"

#define PART_NAME "device.ptx"
#define MESSAGE_START 24

typedef struct Assembly {
    Bytes ptx;
    NvvmcRequest *request;
    const NvvmcReply *reply; /* the session's */
} Assembly;

typedef ARRAY(Assembly) Assemblies;

NvvmcRequest *assembler_request(const Assembler *assembler, Bytes ptx, const char *emit) {
    NvvmcRequest *request = nvvmc_request_new();

    nvvmc_request_add_input(request, PART_NAME, ptx.data, ptx.size, NVVMC_INPUT_PTX);
    nvvmc_request_set(request, NVVMC_EMIT, emit);
    nvvmc_request_set(request, NVVMC_PRIORITY, "interactive");
    nvvmc_request_enable(request, NVVMC_REPORT | (assembler->relocatable ? NVVMC_RELOCATABLE : 0));
    if (assembler->toolkit)
        nvvmc_request_set(request, NVVMC_TOOLKIT, assembler->toolkit);
    array_foreach (option, &assembler->options)
        nvvmc_request_set(request, NVVMC_PTXAS_OPTION, *option);
    return request;
}

static int wait_for(Session *session, const Assembly *assembly, const Assemblies *all) {
    while (!assembly->reply) {
        struct pollfd fds[] = {{nvvmc_queue_fd(session->queue), POLLIN},
                               {session->interrupt_fd, POLLIN}};
        const NvvmcReply *reply = session_next_reply(session);

        if (!reply && (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) < 0 || fds[1].revents))
            return session_decline(session, LAUNCH_LOCAL_ERROR, "interrupted");
        /* The launcher's cancelled requests may yet be answered. */
        array_foreach (waiting, all)
            if (reply && reply->context == waiting)
                waiting->reply = reply;
    }

    Status status = assembly->reply->fields.status;
    if (status != STATUS_OK && status != STATUS_COMPILE_ERROR)
        return session_decline(session, LAUNCH_SERVICE_ERROR, "%s",
                               nvvmc_reply_message(assembly->reply));
    return status != STATUS_OK;
}

/* 1 if ptxas has refused any. The requests live as long as this process. */
static int assemble_all(Run *run, BytesList parts, Assemblies *assemblies) {
    int refused = 0;

    array_foreach (part, &parts)
        *array_push(run->arena, assemblies) =
            (Assembly){*part, assembler_request(&run->analysis.assembler, *part, "cubin")};
    array_foreach (assembly, assemblies) {
        nvvmc_request_set(assembly->request, NVVMC_PRIORITY, priority_names[run->session.priority]);
        if (nvvmc_queue_add(run->session.queue, assembly->request, assembly) < 0)
            run->arena->exhausted();
    }
    array_foreach (assembly, assemblies) {
        int r = wait_for(&run->session, assembly, assemblies);

        if (r < 0)
            return r;
        refused |= r;
    }
    return refused;
}

/* A diagnostic's names are demangled. Cuts off the log up to the line that has them as they were.
 */
static const char *own_words(const char *message, Bytes *log, Arena *arena) {
    const char *start =
        arena_copy(arena, BYTES(message, MIN(strcspn(message, "'"), MESSAGE_START)));

    for (Bytes rest = *log, line; bytes_next_line(&rest, &line);)
        if (bytes_contain(line, start)) {
            *log = rest;
            return arena_copy(arena, line);
        }
    return message;
}

static const Place *place_named_in(const char *message, const Listing *listing, Arena *arena) {
    array_foreach (function, listing)
        if (function->place && strstr(message, arena_printf(arena, "'%s'", function->name)))
            return function->place;
    array_foreach (function, listing)
        if (function->place && strstr(message, arena_printf(arena, " %s ", function->name)))
            return function->place;
    return NULL;
}

static void take_diagnostics(Run *run, const Assembly *assembly) {
    const CompileReply *reply = &assembly->reply->fields;
    Findings *findings = &run->analysis.findings;
    Bytes log = assembly->reply->log;
    Listing listing = {0};

    if (reply->diagnostics.count > 0)
        listing = listing_of_ptx(assembly->ptx, run->arena);
    array_foreach (diagnostic, &reply->diagnostics) {
        Finding finding = {diagnostic->severity, "ptxas", diagnostic->message ?: ""};
        const Place *place =
            place_named_in(own_words(finding.message, &log, run->arena), &listing, run->arena);

        if (diagnostic->file && !streq(diagnostic->file, PART_NAME)) {
            finding.file = canonical_path(diagnostic->file, run->arena);
            finding.line = diagnostic->line;
        } else if (place) {
            finding.file = place->file;
            finding.line = place->line;
        }
        findings_add(findings, finding, run->arena);
    }
    if (reply->status != STATUS_OK && !findings_have_error(findings))
        findings_add(findings, (Finding){SEVERITY_ERROR, "ptxas", reply->message}, run->arena);
}

static void take_kernel(Run *run, Kernel kernel) {
    kernel.file = kernel.file ? canonical_path(kernel.file, run->arena) : NULL;
    *array_push(run->arena, &run->analysis.kernels) = kernel;
    if (kernel.spill_stores + kernel.spill_loads == 0)
        return;

    Finding spill = {SEVERITY_WARNING, "ptxas", .file = kernel.file, .line = kernel.line};
    spill.message = arena_printf(
        run->arena, "%s spills registers: %" PRIu64 " bytes of stores, %" PRIu64 " of loads",
        kernel.demangled ?: kernel.name, kernel.spill_stores, kernel.spill_loads);
    findings_add(&run->analysis.findings, spill, run->arena);
}

static int compare_places(const void *first, const void *second) {
    const Kernel *a = first, *b = second;

    return strcmp(a->file ?: "", b->file ?: "")
               ?: COMPARE(a->line, b->line)
               ?: strverscmp(a->demangled ?: a->name, b->demangled ?: b->name);
}

int run_assembler(Run *run) {
    Analysis *analysis = &run->analysis;
    Assemblies assemblies = {0}, whole = {0};
    int r = assemble_all(run, analysis->ptx, &assemblies);

    /* A part may lack what its inline PTX names. If the fault is real, the other parts stand. */
    if (r > 0 && analysis->ptx.count > 1) {
        r = assemble_all(run, (BytesList){&run->whole_ptx, 1, 1}, &whole);
        if (r == 0) {
            assemblies = whole;
            analysis->ptx = (BytesList){&run->whole_ptx, 1, 1};
        }
    }
    if (r < 0)
        return r;

    array_foreach (assembly, &assemblies) {
        take_diagnostics(run, assembly);
        array_foreach (kernel, &assembly->reply->fields.kernels)
            take_kernel(run, *kernel);
    }
    array_sort(&analysis->kernels, compare_places);
    return 0;
}
