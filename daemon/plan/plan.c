#include "daemon/plan/private.h"

#include "daemon/util/log.h"

static PlanState fail(Plan *plan, Status status, const char *message) {
    plan->reply.status = status;
    plan->reply.message = message;
    return PLAN_FAILED;
}

static const char *missing_tool(Plan *plan, const JobSpec *spec) {
    Toolkit *toolkit = plan->asker.toolkit;

    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        const char *name = tool == TOOL_NVVM ? "libNVVM" : tool_names[tool];

        if (!(tools_needed_by(spec) & TOOL_BIT(tool)) || toolkit_has(toolkit, tool))
            continue;
        if (!toolkit->root)
            return arena_printf(&plan->arena,
                                "no CUDA toolkit with %s was found: install one, or set CUDA_HOME",
                                name);
        return arena_printf(&plan->arena,
                            "the CUDA toolkit at %s has no %s: set CUDA_HOME to one that has",
                            toolkit->root, name);
    }
    return NULL;
}

void start_step(Plan *plan, Need *need, JobSpec spec, Artifacts inputs) {
    _cleanup_(recipe_deinit) Recipe recipe = {0};
    const char *missing = missing_tool(plan, &spec);

    *array_push(&plan->arena, &plan->needs) = need;
    if (missing) {
        _cleanup_(blob_unrefp) Blob *failure = result_seal_failure(
            &(JobResult){.status = STATUS_NO_TOOLKIT, .message = missing}, (Bytes){0});

        *need = (Need){.asker = &plan->asker, .result = result_open(failure, spec.step)};
        return;
    }
    /* ONLY() makes a temporary. Longer lists are in the arena already. */
    if (inputs.count == 1)
        inputs.items = memcpy(arena_new(&plan->arena, Artifact, 1), inputs.items, sizeof(Artifact));
    recipe_init(&recipe, spec, inputs, plan->asker.toolkit);
    plan->tools |= recipe.tools;
    plan->step = step_names[spec.step];
    need_start(need, &plan->asker, &recipe);
}

/* A worker knows best what it lacks. A toolkit that has gained a tool since becomes stale. */
static void look_for_new_tools(Toolkit *toolkit) {
    for (Tool tool = 0; tool < TOOL_COUNT; tool++)
        toolkit_has(toolkit, tool);
}

PlanState read_step(Plan *plan, const Need *need) {
    if (!need->result)
        return PLAN_PENDING;

    const JobResult *meta = &need->result->meta;
    *array_push(&plan->arena, &plan->results) = need->result;
    plan->reply.tool_status = meta->tool_status;
    if (meta->status == STATUS_NO_TOOLKIT)
        look_for_new_tools(plan->asker.toolkit);
    return meta->status == STATUS_OK ? PLAN_DONE : fail(plan, meta->status, meta->message);
}

PlanState take_step(Plan *plan, Need *need, JobSpec spec, Artifacts inputs) {
    if (is_new(need))
        start_step(plan, need, spec, inputs);
    return read_step(plan, need);
}

/* Its name is the same for all, so that it does not set keys apart. */
Artifact output_of(const Need *need, size_t index, InputKind kind) {
    Artifact artifact = need->result->outputs.items[index];

    artifact.input.name = "module";
    artifact.input.kind = kind;
    return artifact;
}

static void report_kernels(Plan *plan) {
    for (const Lane *lane = plan->lanes; lane < plan->lanes + plan->lane_count; lane++) {
        const Result *cubin = lane->whole.result ?: lane->link.result;

        if (cubin)
            array_foreach (kernel, &cubin->meta.kernels)
                *array_push(&plan->arena, &plan->reply.kernels) = *kernel;
    }
}

PlanState plan_run(Plan *plan) {
    plan->results.count = 0;
    plan->reply = (CompileReply){0};
    plan->output = plan->header = (Artifact){0};

    if (plan->uses_driver) {
        AWAIT(take_step(plan, &plan->probe,
                        (JobSpec){.step = STEP_PROBE, .device = plan->request->device},
                        (Artifacts){0}));
        plan->lanes[0].arch = plan->lanes[0].arch ?: plan->probe.result->meta.arch;
    }
    AWAIT(run_lanes(plan));
    if (!plan->request->verify)
        AWAIT(make_output(plan));

    plan->reply.status = STATUS_OK;
    plan->reply.message = NULL;
    if (plan->request->report)
        report_kernels(plan);
    return PLAN_DONE;
}

/* Where a toolkit has libNVVM but no ptxas, the driver can still make a finished cubin. */
static bool driver_stands_in(const Asker *asker, const CompileRequest *request) {
    if (request->emit != EMIT_CUBIN || request->verify || request->relocatable)
        return false;
    return asker->toolkit->tools[TOOL_NVVM].path && !toolkit_has(asker->toolkit, TOOL_PTXAS) &&
           asker->daemon->config->driver;
}

void plan_init(Plan *plan, const CompileRequest *request, const Artifacts *inputs) {
    const Asker asker = plan->asker;

    *plan = (Plan){.asker = asker, .arena = MUST_ARENA, .request = request};
    array_foreach (artifact, inputs)
        *array_push(&plan->arena, input_is_ir(&artifact->input) ? &plan->ir : &plan->others) =
            *artifact;

    plan->uses_driver = request->jit || driver_stands_in(&asker, request);
    plan->lane_count = MAX(request->archs.count, 1);
    plan->lanes = arena_new(&plan->arena, Lane, plan->lane_count);
    for (size_t i = 0; i < request->archs.count; i++)
        plan->lanes[i].arch = request->archs.items[i];
}

void plan_deinit(Plan *plan) {
    array_foreach (need, &plan->needs)
        need_deinit(*need);
    arena_deinit(&plan->arena);
    *plan = (Plan){.asker = plan->asker};
}

/* Several parts or architectures often warn of the same thing. */
static bool was_said_before(const Plan *plan, const Result *const *result) {
    for (const Result *const *earlier = plan->results.items; earlier < result; earlier++)
        if (digest_equal(&(*earlier)->log.digest, &(*result)->log.digest))
            return true;
    return false;
}

uint64_t plan_report(Plan *plan, Buffer *log) {
    uint64_t worker_usec = 0;

    plan->reply.cache = CACHE_HIT;
    array_foreach (need, &plan->needs)
        if ((*need)->result)
            plan->reply.cache = MIN(plan->reply.cache, (*need)->use);

    array_foreach (result, &plan->results) {
        Bytes text = (*result)->log.input.data;

        worker_usec += (*result)->worker_usec;
        if (text.size > 0 && was_said_before(plan, result))
            continue;
        buffer_add(log, text);
        array_foreach (diagnostic, &(*result)->meta.diagnostics)
            *array_push(&plan->arena, &plan->reply.diagnostics) = *diagnostic;
    }
    return worker_usec;
}

Progress plan_progress(const Plan *plan) {
    Progress progress = {.step = plan->step, .total = plan->needs.count};

    array_foreach (need, &plan->needs)
        progress.done += (*need)->result != NULL;
    return progress;
}
