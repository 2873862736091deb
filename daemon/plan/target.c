/* The plan for one architecture: from the inputs to PTX, and on to one cubin. */

#include <elf.h>

#include "daemon/plan/private.h"
#include "daemon/request/tool_options.h"
#include "protocol/arch.h"

/* What kind of request it is. */

static bool wants_machine_code(const Plan *plan) {
    Emit emit = plan->request->emit;

    return !plan->request->verify &&
           (emit == EMIT_CUBIN || emit == EMIT_FATBIN || emit == EMIT_OBJECT);
}

static bool has_input(const Plan *plan, InputKind kind) {
    array_foreach (artifact, &plan->others)
        if (artifact->input.kind == kind)
            return true;
    return false;
}

bool is_linked(const Plan *plan) {
    bool is_lone_ptx = plan->ir.count == 0 && plan->others.count == 1 && has_input(plan, INPUT_PTX);

    return plan->others.count > 0 && !is_lone_ptx;
}

/* With LTO-IR among the inputs, the IR joins it in the link-time optimisation. */
static bool wants_ltoir(const Plan *plan) {
    const CompileRequest *request = plan->request;

    return request->emit == EMIT_LTOIR ||
           (has_input(plan, INPUT_LTOIR) && request->backend != BACKEND_LLVM && !plan->uses_driver);
}

static bool is_relocatable(const Plan *plan) {
    return plan->request->relocatable || is_linked(plan) || wants_ltoir(plan);
}

/* Splitting only saves time, so it is left out where the parts could not be joined. */
static bool is_split(const Plan *plan) {
    const CompileRequest *request = plan->request;

    if (!request->split || request->verify || is_relocatable(plan) || plan->uses_driver)
        return false;
    if (wants_machine_code(plan) && !plan->asker.toolkit->tools[TOOL_NVLINK].path)
        return false;
    return options_suit_parts(request);
}

static bool has_parts(const Lane *lane) {
    return lane->route && lane->route->part_count > 1;
}

/* From IR to PTX, and on to cubins where each part is assembled by itself. */

static PlanState prepare(Plan *plan, Lane *lane, Route *route, Backend backend) {
    const CompileRequest *request = plan->request;
    JobSpec spec = {
        .step = STEP_PREPARE,
        .arch = lane->arch,
        .backend = backend,
        .atomics = request->atomics,
        .nvvm_options = request->nvvm_options,
        .keep = request->keep,
        .no_libdevice = request->no_libdevice,
        .relocatable = is_relocatable(plan),
        .split = is_split(plan),
        .lto = wants_ltoir(plan),
    };

    AWAIT(take_step(plan, &route->prepare, spec, plan->ir));

    const JobResult *prepared = &route->prepare.result->meta;
    lane->arch = lane->arch ?: arena_strdup(&plan->arena, prepared->arch);
    plan->reply.relaxed_atomics |= prepared->relaxed_atomics;
    if (prepared->backend == BACKEND_LLVM && !plan->reply.backend_reason)
        plan->reply.backend_reason = prepared->backend_reason;
    return PLAN_DONE;
}

static Backend backend_of(const Route *route) {
    return route->prepare.result ? route->prepare.result->meta.backend : BACKEND_NVVM;
}

bool was_rewritten(const Route *route) {
    return route->prepare.result && route->prepare.result->outputs.count > 0;
}

static void start_codegen(Plan *plan, const Lane *lane, Route *route, size_t index) {
    const CompileRequest *request = plan->request;
    const Result *prepared = route->prepare.result;
    bool spares_libdevice =
        prepared && prepared->meta.backend == BACKEND_NVVM && !prepared->meta.libdevice;
    JobSpec spec = {
        .step = request->verify ? STEP_VERIFY : STEP_CODEGEN,
        .arch = lane->arch,
        .backend = backend_of(route),
        .nvvm_options = request->nvvm_options,
        .raw = request->raw,
        .no_libdevice = request->no_libdevice || spares_libdevice,
        .relocatable = is_relocatable(plan),
        .lto = wants_ltoir(plan),
    };

    start_step(plan, &route->parts[index].codegen, spec,
               was_rewritten(route) ? ONLY(output_of(&route->prepare, index, INPUT_IR)) : plan->ir);
}

static const char *arch_of(Plan *plan, const Artifact *ptx) {
    Bytes start = BYTES(ptx->input.data.data, MIN(ptx->input.data.size, MIB));
    Arch arch;

    return arch_of_ptx(&arch, start) < 0 ? ARCH_DEFAULT : arena_strdup(&plan->arena, arch.name);
}

static JobSpec assembly_of(const Plan *plan, const Lane *lane) {
    return (JobSpec){
        .step = STEP_ASSEMBLE,
        .arch = lane->arch,
        .ptxas_options = plan->request->ptxas_options,
        .relocatable = plan->request->relocatable,
    };
}

static PlanState compile_part(Plan *plan, Lane *lane, Route *route, size_t index) {
    Part *part = &route->parts[index];

    if (is_new(&part->codegen))
        start_codegen(plan, lane, route, index);
    AWAIT(read_step(plan, &part->codegen));
    if (route->part_count == 1 || !wants_machine_code(plan))
        return PLAN_DONE;

    JobSpec spec = assembly_of(plan, lane);
    spec.split = true;
    return take_step(plan, &part->assemble, spec, ONLY(output_of(&part->codegen, 0, INPUT_PTX)));
}

static PlanState compile_parts(Plan *plan, Lane *lane, Route *route) {
    bool is_pending = false;

    for (size_t i = 0; i < route->part_count; i++) {
        PlanState state = compile_part(plan, lane, route, i);
        const Result *code = route->parts[i].codegen.result;

        if (state == PLAN_FAILED && !is_pending && code->meta.other_backend_may_work)
            route->failure = code;
        if (state == PLAN_FAILED)
            return is_pending ? PLAN_PENDING : PLAN_FAILED;
        is_pending |= state == PLAN_PENDING;
    }
    return is_pending ? PLAN_PENDING : PLAN_DONE;
}

static PlanState follow_route(Plan *plan, Lane *lane, Route *route, Backend backend) {
    lane->route = route;
    if (!plan->request->raw)
        AWAIT(prepare(plan, lane, route, backend));

    if (!route->parts) {
        route->part_count = was_rewritten(route) ? route->prepare.result->outputs.count : 1;
        route->parts = arena_new(&plan->arena, Part, route->part_count);
    }
    plan->reply.backend = MAX(plan->reply.backend, backend_of(route));
    plan->reply.parts = MAX(plan->reply.parts, plan->request->split ? route->part_count : 0);
    if (plan->request->emit == EMIT_IR && !plan->request->verify)
        return PLAN_DONE;
    return compile_parts(plan, lane, route);
}

static PlanState compile_ir(Plan *plan, Lane *lane) {
    const CompileRequest *request = plan->request;
    bool only_nvvm = request->raw || request->verify || wants_ltoir(plan);
    Backend backend = only_nvvm ? BACKEND_NVVM : request->backend;
    size_t read_before = plan->results.count;

    PlanState state = follow_route(plan, lane, &lane->first, backend);
    const Result *failure = lane->first.failure;
    if (state != PLAN_FAILED || !failure || backend != BACKEND_AUTO ||
        backend_of(&lane->first) != BACKEND_NVVM)
        return state;

    /* libNVVM's failure is now only the reason, and its log no part of the answer. */
    plan->results.count = read_before;
    if (!plan->reply.backend_reason)
        plan->reply.backend_reason = failure->meta.status == STATUS_CRASHED
                                         ? "libNVVM crashes on this IR"
                                         : failure->meta.message;
    return follow_route(plan, lane, &lane->second, BACKEND_LLVM);
}

/* From there to one cubin. */

Artifacts outputs_of_parts(Plan *plan, const Route *route, InputKind kind) {
    Artifacts outputs = {0};

    for (const Part *part = route->parts; part < route->parts + route->part_count; part++)
        *array_push(&plan->arena, &outputs) =
            output_of(kind == INPUT_CUBIN ? &part->assemble : &part->codegen, 0, kind);
    return outputs;
}

static Artifacts inputs_to_link(Plan *plan, const Lane *lane) {
    Artifacts inputs = {0};

    if (has_parts(lane))
        return outputs_of_parts(plan, lane->route, INPUT_CUBIN);
    if (lane->route)
        inputs = outputs_of_parts(plan, lane->route, wants_ltoir(plan) ? INPUT_LTOIR : INPUT_PTX);
    array_foreach (other, &plan->others)
        *array_push(&plan->arena, &inputs) = *other;
    return inputs;
}

static JobSpec link_of(const Plan *plan, const Lane *lane) {
    JobSpec spec = assembly_of(plan, lane);

    spec.step = plan->uses_driver ? STEP_JIT : STEP_LINK;
    spec.split = has_parts(lane);
    if (plan->uses_driver) {
        spec.device = plan->request->device;
        spec.driver = plan->probe.result->meta.driver;
    } else if (!spec.split) {
        spec.nvvm_options = plan->request->nvvm_options;
    }
    return spec;
}

/* Whether the one input is a finished cubin, which has only to be packed. */
static bool needs_only_packing(const Plan *plan) {
    if (plan->ir.count > 0 || plan->others.count > 1 || plan->lane_count > 1)
        return false;
    if (plan->request->emit == EMIT_CUBIN || plan->request->relocatable)
        return false;

    const Input *input = &plan->others.items[0].input;
    Reader header = {.rest = input->data};
    reader_bytes(&header, offsetof(Elf64_Ehdr, e_type));
    return input->kind == INPUT_CUBIN && reader_u16(&header) == ET_EXEC;
}

static void start_cubin(Plan *plan, Lane *lane) {
    Artifacts inputs = inputs_to_link(plan, lane);
    /* The drop-in ptxas, whose options say everything. */
    bool is_verbatim = plan->request->raw && !lane->route && !lane->arch && !is_linked(plan) &&
                       plan->request->emit == EMIT_CUBIN;

    array_foreach (input, &inputs)
        if (!lane->arch && !is_verbatim && input->input.kind == INPUT_PTX)
            lane->arch = arch_of(plan, input);

    bool needs_linker = plan->uses_driver || has_parts(lane) || is_linked(plan);
    JobSpec spec = needs_linker ? link_of(plan, lane) : assembly_of(plan, lane);
    spec.raw = is_verbatim && !plan->uses_driver;
    start_step(plan, &lane->link, spec, inputs);
}

static PlanState assemble_whole(Plan *plan, Lane *lane) {
    AWAIT(take_step(plan, &lane->merge, (JobSpec){.step = STEP_MERGE},
                    outputs_of_parts(plan, lane->route, INPUT_PTX)));
    AWAIT(take_step(plan, &lane->whole, assembly_of(plan, lane),
                    ONLY(output_of(&lane->merge, 0, INPUT_PTX))));
    lane->cubin = output_of(&lane->whole, 0, INPUT_CUBIN);
    return PLAN_DONE;
}

static PlanState run_lane(Plan *plan, Lane *lane) {
    if (plan->ir.count > 0)
        AWAIT(compile_ir(plan, lane));
    if (!wants_machine_code(plan))
        return PLAN_DONE;

    if (needs_only_packing(plan)) {
        lane->cubin = plan->others.items[0];
        return PLAN_DONE;
    }
    if (is_new(&lane->link))
        start_cubin(plan, lane);
    AWAIT(read_step(plan, &lane->link));
    lane->cubin = output_of(&lane->link, 0, INPUT_CUBIN);
    if (has_parts(lane) && lane->cubin.input.data.size == 0)
        return assemble_whole(plan, lane);
    return PLAN_DONE;
}

PlanState run_lanes(Plan *plan) {
    bool is_pending = false;

    for (Lane *lane = plan->lanes; lane < plan->lanes + plan->lane_count; lane++) {
        PlanState state = run_lane(plan, lane);

        if (state == PLAN_FAILED)
            return is_pending ? PLAN_PENDING : PLAN_FAILED;
        is_pending |= state == PLAN_PENDING;
    }
    return is_pending ? PLAN_PENDING : PLAN_DONE;
}
