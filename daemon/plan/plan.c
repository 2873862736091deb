#include "daemon/plan/private.h"

#include "daemon/util/log.h"
#include "protocol/subcommand.h"

/* Enough for each kind of step at each of many architectures. */
#define MOST_KEY_SETTINGS 256

static PlanState fail(Plan *plan, Status status, const char *message) {
    plan->reply.status = status;
    plan->reply.message = message;
    return PLAN_FAILED;
}

static const char *missing_tool(Plan *plan, const JobSpec *spec) {
    Toolkit *toolkit = plan->requester.toolkit;
    ToolSet waived = spec->no_libdevice ? TOOL_BIT(TOOL_LIBDEVICE) : 0;
    ToolSet required = step_table[spec->step].required & ~waived;

    for (Tool tool = 0; tool < TOOL_COUNT; tool++) {
        const char *name = tool == TOOL_NVVM ? "libNVVM" : tool_names[tool];

        if (!(required & TOOL_BIT(tool)) || toolkit_has(toolkit, tool))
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

/* The parts of a module have the same settings, so each is kept once. */
static void note_key(Plan *plan, const Recipe *recipe) {
    Bytes settings = BYTES(recipe->fields.data, recipe->settings_size);

    array_foreach (known, &plan->key_settings)
        if (bytes_equal(*known, settings))
            return;
    if (plan->key_settings.count < MOST_KEY_SETTINGS)
        *array_push(&plan->arena, &plan->key_settings) =
            BYTES(arena_copy(&plan->arena, settings), settings.size);
}

void start_step(Plan *plan, StepRequest *step, JobSpec spec, Artifacts inputs) {
    _cleanup_(recipe_deinit) Recipe recipe = {0};
    const char *missing = missing_tool(plan, &spec);

    *array_push(&plan->arena, &plan->started) = step;
    if (missing) {
        _cleanup_(blob_unrefp) Blob *failure = result_encode_failure(
            &(JobResult){.status = STATUS_NO_TOOLKIT, .message = missing}, (Bytes){0});

        *step = (StepRequest){.requester = &plan->requester,
                              .step = spec.step,
                              .result = result_open(failure, spec.step)};
        return;
    }
    /* ONLY() makes a temporary. Longer lists are in the arena already. */
    if (inputs.count == 1)
        inputs.items = memcpy(arena_new(&plan->arena, Artifact, 1), inputs.items, sizeof(Artifact));
    recipe_init(&recipe, spec, inputs, plan->requester.toolkit);
    note_key(plan, &recipe);
    plan->step = step_table[spec.step].name;
    step_request_start(step, &plan->requester, &recipe);
}

PlanState read_step(Plan *plan, const StepRequest *step) {
    if (!step->result)
        return PLAN_PENDING;

    const JobResult *meta = &step->result->meta;
    *array_push(&plan->arena, &plan->results) = step->result;
    plan->reply.tool_status = meta->tool_status;
    return meta->status == STATUS_OK ? PLAN_DONE : fail(plan, meta->status, meta->message);
}

PlanState take_step(Plan *plan, StepRequest *step, JobSpec spec, Artifacts inputs) {
    if (is_new(step))
        start_step(plan, step, spec, inputs);
    return read_step(plan, step);
}

/* Its name is the same for all, so that it does not set keys apart. */
Artifact as_input(const Artifact *output, InputKind kind) {
    Artifact artifact = *output;

    artifact.input.name = "module";
    artifact.input.kind = kind;
    return artifact;
}

Artifact output_of(const StepRequest *step, const char *name, InputKind kind) {
    return as_input(result_output(step->result, name), kind);
}

PlanState gather(PlanState earlier, PlanState next) {
    return earlier == PLAN_DONE ? next : earlier;
}

static void report_kernels(Plan *plan) {
    for (const Target *target = plan->targets; target < plan->targets + plan->target_count;
         target++) {
        const CubinSteps *steps = &target->attempt->cubin;
        const Result *cubin = steps->whole.result ?: steps->link.result;

        if (cubin)
            array_foreach (kernel, &cubin->meta.kernels)
                *array_push(&plan->arena, &plan->reply.kernels) = *kernel;
    }
}

PlanState plan_run(Plan *plan) {
    plan->results.count = 0;
    plan->reply = (CompileReply){0};
    plan->output = plan->header = (Artifact){0};

    if (plan->request->program)
        return run_subcommand(plan);
    if (plan->uses_driver) {
        AWAIT(take_step(plan, &plan->probe,
                        (JobSpec){.step = STEP_PROBE, .device = plan->request->device},
                        (Artifacts){0}));
        plan->targets[0].arch = plan->targets[0].arch ?: plan->probe.result->meta.arch;
    }
    AWAIT(run_targets(plan));
    if (!plan->request->verify)
        AWAIT(make_output(plan));

    plan->reply.status = STATUS_OK;
    plan->reply.message = NULL;
    if (plan->request->report)
        report_kernels(plan);
    return PLAN_DONE;
}

/* Where a toolkit has libNVVM but no ptxas, the driver can still make a finished cubin. */
static bool driver_stands_in(const Requester *requester, const CompileRequest *request) {
    if (request->emit != EMIT_CUBIN || request->verify || request->relocatable)
        return false;
    return requester->toolkit->tools[TOOL_NVVM].path &&
           !toolkit_has(requester->toolkit, TOOL_PTXAS) && requester->engine->config->driver;
}

void plan_init(Plan *plan, const CompileRequest *request, const Artifacts *inputs) {
    const Requester requester = plan->requester;

    *plan =
        (Plan){.requester = requester, .arena = MUST_ARENA, .request = request, .inputs = *inputs};
    array_foreach (artifact, inputs)
        *array_push(&plan->arena, input_is_ir(&artifact->input) ? &plan->ir : &plan->others) =
            *artifact;

    plan->uses_driver = request->jit || driver_stands_in(&requester, request);
    plan->target_count = MAX(request->archs.count, 1);
    plan->targets = arena_new(&plan->arena, Target, plan->target_count);
    for (size_t i = 0; i < request->archs.count; i++)
        plan->targets[i].arch = request->archs.items[i];
}

void plan_deinit(Plan *plan) {
    array_foreach (step, &plan->started)
        step_request_deinit(*step);
    arena_deinit(&plan->arena);
    *plan = (Plan){.requester = plan->requester};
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
    array_foreach (step, &plan->started)
        if ((*step)->result)
            plan->reply.cache = MIN(plan->reply.cache, (*step)->use);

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
    Progress progress = {.step = plan->step, .total = plan->started.count};

    array_foreach (step, &plan->started) {
        const StepInfo *info = &step_table[(*step)->step];

        progress.done += (*step)->result != NULL;
        if (!progress.slow && step_request_is_slow(*step)) {
            progress.slow = info->name;
            progress.advice = info->when_slow;
        }
    }
    return progress;
}

bool plan_has_fanned_out(const Plan *plan) {
    array_foreach (step, &plan->started)
        if (step_table[(*step)->step].is_planning && !(*step)->result)
            return false;
    return true;
}

void plan_bequeath(Plan *plan, Requester *heir) {
    requester_bequeath(&plan->requester, heir);
    array_foreach (step, &plan->started)
        step_request_bequeath(*step, heir);
}
