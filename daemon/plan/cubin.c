/* From a target's code and other inputs to one cubin. */

#include <elf.h>

#include "daemon/plan/private.h"
#include "protocol/arch.h"

static bool has_parts(const Target *target) {
    return target->attempt->part_count > 1;
}

static const char *arch_of(Plan *plan, const Artifact *ptx) {
    Bytes start = BYTES(ptx->input.data.data, MIN(ptx->input.data.size, MIB));
    Arch arch;

    return arch_of_ptx(&arch, start) < 0 ? ARCH_DEFAULT : arena_strdup(&plan->arena, arch.name);
}

static Artifacts inputs_to_link(Plan *plan, const Target *target) {
    Artifacts inputs = {0};

    if (has_parts(target))
        return outputs_of_parts(plan, target->attempt, INPUT_CUBIN);
    if (plan->ir.count > 0)
        inputs =
            outputs_of_parts(plan, target->attempt, wants_ltoir(plan) ? INPUT_LTOIR : INPUT_PTX);
    array_foreach (other, &plan->others)
        *array_push(&plan->arena, &inputs) = *other;
    return inputs;
}

static JobSpec link_of(const Plan *plan, const Target *target) {
    JobSpec spec = assembly_of(plan, target);

    spec.step = plan->uses_driver ? STEP_JIT : STEP_LINK;
    spec.split = has_parts(target);
    if (plan->uses_driver) {
        spec.device = plan->request->device;
        spec.driver = plan->probe.result->meta.driver;
    } else if (!links_with_nvlink(plan)) {
        spec.nvvm_options = plan->request->nvvm_options;
    }
    return spec;
}

/* Whether the one input is a finished cubin, which has only to be packed or listed. */
static bool needs_only_packing(const Plan *plan) {
    if (plan->ir.count > 0 || plan->others.count > 1 || plan->target_count > 1)
        return false;
    if (plan->request->emit == EMIT_CUBIN || plan->request->relocatable)
        return false;

    const Input *input = &plan->others.items[0].input;
    Reader header = {.rest = input->data};
    reader_bytes(&header, offsetof(Elf64_Ehdr, e_type));
    return input->kind == INPUT_CUBIN && reader_u16(&header) == ET_EXEC;
}

static PlanState assemble_for_link(Plan *plan, Target *target, StepRequest *step, Artifact *input) {
    const char *name = input->input.name;
    JobSpec spec = assembly_of(plan, target);

    spec.relocatable = true;
    AWAIT(take_step(plan, step, spec, ONLY(*input)));
    *input = output_of(step, "cubin", INPUT_CUBIN);
    input->input.name = name;
    return PLAN_DONE;
}

/* Replaces each PTX input by its relocatable cubin. */
static PlanState assemble_all_for_link(Plan *plan, Target *target) {
    CubinSteps *steps = &target->attempt->cubin;
    Artifacts inputs = steps->inputs;
    PlanState all = PLAN_DONE, state = PLAN_DONE;

    if (!steps->assemblies)
        steps->assemblies = arena_new(&plan->arena, StepRequest, inputs.count);
    for (size_t i = 0; i < inputs.count && state != PLAN_FAILED; i++)
        if (inputs.items[i].input.kind == INPUT_PTX || !is_new(&steps->assemblies[i])) {
            state = assemble_for_link(plan, target, &steps->assemblies[i], &inputs.items[i]);
            all = gather(all, state);
        }
    return all;
}

static PlanState assemble_or_link(Plan *plan, Target *target) {
    CubinSteps *steps = &target->attempt->cubin;
    /* The drop-in ptxas, whose options say everything. */
    bool is_verbatim = plan->request->raw && plan->ir.count == 0 && !target->arch &&
                       !is_linked(plan) && plan->request->emit == EMIT_CUBIN;

    if (steps->inputs.count == 0)
        steps->inputs = inputs_to_link(plan, target);
    array_foreach (input, &steps->inputs)
        if (!target->arch && !is_verbatim && input->input.kind == INPUT_PTX)
            target->arch = arch_of(plan, input);
    if (is_linked(plan) && links_with_nvlink(plan))
        AWAIT(assemble_all_for_link(plan, target));

    bool needs_linker = plan->uses_driver || has_parts(target) || is_linked(plan);
    JobSpec spec = needs_linker ? link_of(plan, target) : assembly_of(plan, target);
    spec.raw = is_verbatim && !plan->uses_driver;
    return take_step(plan, &steps->link, spec, steps->inputs);
}

static bool is_unjoinable(const StepRequest *step) {
    return step->result && step->result->meta.unjoinable;
}

static bool has_unjoinable_part(const Target *target) {
    for (size_t i = 0; has_parts(target) && i < target->attempt->part_count; i++)
        if (is_unjoinable(&target->attempt->parts[i].assemble))
            return true;
    return false;
}

/* What ptxas said of the parts is no part of the answer. */
static void forget_assemblies(Plan *plan, size_t from) {
    size_t end = TAKE(plan->results.count, from);

    for (size_t i = from; i < end; i++)
        if (plan->results.items[i]->step != STEP_ASSEMBLE)
            plan->results.items[plan->results.count++] = plan->results.items[i];
}

static PlanState assemble_whole(Plan *plan, Target *target, size_t read_before) {
    CubinSteps *steps = &target->attempt->cubin;

    forget_assemblies(plan, read_before);
    AWAIT(take_step(plan, &steps->merge, (JobSpec){.step = STEP_MERGE},
                    outputs_of_parts(plan, target->attempt, INPUT_PTX)));
    AWAIT(take_step(plan, &steps->whole, assembly_of(plan, target),
                    ONLY(output_of(&steps->merge, "ptx", INPUT_PTX))));
    target->cubin = output_of(&steps->whole, "cubin", INPUT_CUBIN);
    return PLAN_DONE;
}

PlanState make_cubin(Plan *plan, Target *target, size_t read_before) {
    const BackendAttempt *attempt = target->attempt;

    if (needs_only_packing(plan)) {
        target->cubin = plan->others.items[0];
        return PLAN_DONE;
    }
    if (has_unjoinable_part(target))
        return assemble_whole(plan, target, read_before);
    AWAIT(assemble_or_link(plan, target));
    if (is_unjoinable(&attempt->cubin.link))
        return assemble_whole(plan, target, read_before);
    target->cubin = output_of(&attempt->cubin.link, "cubin", INPUT_CUBIN);
    return PLAN_DONE;
}
