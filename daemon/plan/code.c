/* From IR to PTX by one back end, and on to cubins where each part is assembled by itself. */

#include "daemon/plan/private.h"

static PlanState prepare(Plan *plan, Target *target, BackendAttempt *attempt, Backend backend) {
    const CompileRequest *request = plan->request;
    JobSpec spec = {
        .step = STEP_PREPARE,
        .arch = target->arch,
        .backend = backend,
        .atomics = request->atomics,
        .nvvm_options = request->nvvm_options,
        .keep = request->keep,
        .no_libdevice = request->no_libdevice,
        .relocatable = is_relocatable(plan),
        .split = is_split(plan) && attempt != &target->unsplit,
        .lto = wants_ltoir(plan),
    };

    AWAIT(take_step(plan, &attempt->prepare, spec, plan->ir));

    const JobResult *prepared = &attempt->prepare.result->meta;
    target->arch = target->arch ?: arena_strdup(&plan->arena, prepared->arch);
    plan->reply.relaxed_atomics |= prepared->relaxed_atomics;
    if (prepared->backend == BACKEND_LLVM && !plan->reply.backend_reason)
        plan->reply.backend_reason = prepared->backend_reason;
    return PLAN_DONE;
}

Backend backend_of(const BackendAttempt *attempt) {
    return attempt->prepare.result ? attempt->prepare.result->meta.backend : BACKEND_NVVM;
}

bool was_rewritten(const BackendAttempt *attempt) {
    return attempt->prepare.result && attempt->prepare.result->outputs.count > 0;
}

static size_t outputs_per_part(const BackendAttempt *attempt) {
    return was_rewritten(attempt) && attempt->prepare.result->meta.has_legends ? 2 : 1;
}

/* A part's IR, which its legend may follow. */
static const Artifact *prepared_part(const BackendAttempt *attempt, size_t index) {
    return &attempt->prepare.result->outputs.items[index * outputs_per_part(attempt)];
}

/* What one part calls must not be in the keys of the others. */
static bool spares_libdevice(const BackendAttempt *attempt, size_t index) {
    if (!attempt->prepare.result || backend_of(attempt) != BACKEND_NVVM)
        return false;
    return !attempt->prepare.result->meta.libdevice ||
           (attempt->part_count > 1 &&
            !bytes_contain(prepared_part(attempt, index)->input.data, "@__nv_"));
}

static Strings codegen_options(Plan *plan, const Result *prepared) {
    Strings options = {0};

    if (!prepared || !prepared->meta.flushes_denormals)
        return plan->request->nvvm_options;
    array_foreach (option, &plan->request->nvvm_options)
        *array_push(&plan->arena, &options) = *option;
    *array_push(&plan->arena, &options) = "-ftz=1";
    return options;
}

static void start_codegen(Plan *plan, const Target *target, BackendAttempt *attempt, size_t index) {
    const CompileRequest *request = plan->request;
    const Result *prepared = attempt->prepare.result;
    JobSpec spec = {
        .step = request->verify ? STEP_VERIFY : STEP_CODEGEN,
        .arch = target->arch,
        .backend = backend_of(attempt),
        .nvvm_options = codegen_options(plan, prepared),
        .raw = request->raw,
        .no_libdevice = request->no_libdevice || spares_libdevice(attempt, index),
        .relocatable = is_relocatable(plan),
        .lto = wants_ltoir(plan),
    };

    start_step(plan, &attempt->parts[index].codegen, spec,
               was_rewritten(attempt) ? ONLY(as_input(prepared_part(attempt, index), INPUT_IR))
                                      : plan->ir);
}

JobSpec assembly_of(const Plan *plan, const Target *target) {
    return (JobSpec){
        .step = STEP_ASSEMBLE,
        .arch = target->arch,
        .ptxas_options = plan->request->ptxas_options,
        .relocatable = plan->request->relocatable,
    };
}

/* PTX that comes of our rewriting is no success until ptxas has taken it, one way or the other. */
static bool needs_check(const Plan *plan, const BackendAttempt *attempt) {
    bool will_be_assembled = wants_machine_code(plan) && !plan->uses_driver &&
                             (!is_linked(plan) || links_with_nvlink(plan));

    return was_rewritten(attempt) && !will_be_assembled && !wants_ltoir(plan) &&
           plan->requester.toolkit->tools[TOOL_PTXAS].path;
}

static Artifact code_of(const ModulePart *part, InputKind kind) {
    return output_of(is_new(&part->relabel) ? &part->codegen : &part->relabel, "code", kind);
}

static PlanState relabel(Plan *plan, ModulePart *part, const Artifact *legend) {
    Artifacts inputs = {0};

    if (is_new(&part->relabel)) {
        *array_push(&plan->arena, &inputs) = code_of(part, INPUT_PTX);
        *array_push(&plan->arena, &inputs) = as_input(legend, INPUT_UNKNOWN);
    }
    return take_step(plan, &part->relabel, (JobSpec){.step = STEP_RELABEL}, inputs);
}

static PlanState compile_part(Plan *plan, Target *target, BackendAttempt *attempt, size_t index) {
    ModulePart *part = &attempt->parts[index];

    if (is_new(&part->codegen))
        start_codegen(plan, target, attempt, index);
    AWAIT(read_step(plan, &part->codegen));
    if (plan->request->verify)
        return PLAN_DONE;
    if (outputs_per_part(attempt) > 1)
        AWAIT(relabel(plan, part, prepared_part(attempt, index) + 1));

    Artifacts ptx = ONLY(code_of(part, INPUT_PTX));
    if (needs_check(plan, attempt)) {
        JobSpec check = {STEP_CHECK, .arch = target->arch, .relocatable = is_relocatable(plan)};

        AWAIT(take_step(plan, &part->check, check, ptx));
    }
    if (attempt->part_count == 1 || !wants_machine_code(plan))
        return PLAN_DONE;

    JobSpec spec = assembly_of(plan, target);
    spec.split = true;
    return take_step(plan, &part->assemble, spec, ptx);
}

static PlanState compile_parts(Plan *plan, Target *target, BackendAttempt *attempt) {
    PlanState all = PLAN_DONE, state = PLAN_DONE;

    for (size_t i = 0; i < attempt->part_count && state != PLAN_FAILED; i++) {
        state = compile_part(plan, target, attempt, i);
        all = gather(all, state);
    }
    return all;
}

/* Even raw ones have to be linked, or the text would not parse. */
static bool prints_several_modules(const Plan *plan) {
    size_t count = 0;

    array_foreach (module, &plan->ir)
        count += module->input.kind == INPUT_IR;
    return plan->request->emit == EMIT_IR && !plan->request->verify && count > 1;
}

PlanState compile_ir(Plan *plan, Target *target, BackendAttempt *attempt, Backend backend) {
    if (!plan->request->raw || prints_several_modules(plan))
        AWAIT(prepare(plan, target, attempt, backend));

    if (!attempt->parts) {
        attempt->part_count = was_rewritten(attempt) ? attempt->prepare.result->outputs.count /
                                                           outputs_per_part(attempt)
                                                     : 1;
        attempt->parts = arena_new(&plan->arena, ModulePart, attempt->part_count);
    }
    plan->reply.parts = MAX(plan->reply.parts, plan->request->split ? attempt->part_count : 0);
    if (plan->request->emit == EMIT_IR && !plan->request->verify)
        return PLAN_DONE;
    return compile_parts(plan, target, attempt);
}

Artifacts outputs_of_parts(Plan *plan, const BackendAttempt *attempt, InputKind kind) {
    Artifacts outputs = {0};

    for (const ModulePart *part = attempt->parts; part < attempt->parts + attempt->part_count;
         part++)
        *array_push(&plan->arena, &outputs) =
            kind == INPUT_CUBIN ? output_of(&part->assemble, "cubin", kind) : code_of(part, kind);
    return outputs;
}
