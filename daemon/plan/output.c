/* The end of a plan: from what the targets made to the one output that was asked for. */

#include "daemon/plan/private.h"
#include "protocol/arch.h"

static PlanState emit_code(Plan *plan, const Target *target, Artifact *code) {
    const BackendAttempt *attempt = target->attempt;

    if (!attempt->parts) {
        *code = plan->others.items[0];
    } else if (attempt->part_count == 1) {
        *code = outputs_of_parts(plan, attempt, INPUT_PTX).items[0];
    } else {
        AWAIT(take_step(plan, &plan->merge, (JobSpec){.step = STEP_MERGE},
                        outputs_of_parts(plan, attempt, INPUT_PTX)));
        *code = output_of(&plan->merge, "ptx", INPUT_PTX);
    }
    return PLAN_DONE;
}

/* Only the parts of a split module are several. They follow each other in one frame. */
static PlanState emit_ir(Plan *plan, const BackendAttempt *attempt) {
    const Artifacts *modules =
        was_rewritten(attempt) ? &attempt->prepare.result->outputs : &plan->ir;

    plan->output = modules->items[0];
    for (size_t i = 1; i < modules->count; i++)
        plan->output.input.data.size += modules->items[i].input.data.size;
    return PLAN_DONE;
}

/* Later GPUs cannot load PTX for sm_90a or sm_100f, so any plain architecture is better. */
static const Target *most_portable_target(const Plan *plan) {
    const Target *chosen = NULL;
    uint64_t best = 0;

    for (const Target *target = plan->targets; target < plan->targets + plan->target_count;
         target++) {
        Arch arch = {0};

        arch_parse(&arch, target->arch);
        uint64_t rank = (uint64_t)(arch.suffix == 0     ? 3
                                   : arch.suffix == 'f' ? 2
                                                        : 1)
                            << 32 |
                        arch.number;
        if (rank > best) {
            best = rank;
            chosen = target;
        }
    }
    return chosen;
}

static void add_image(Plan *plan, Artifacts *images, Artifact image, const Target *target) {
    image.input.arch = target->arch;
    *array_push(&plan->arena, images) = image;
}

static PlanState emit_fatbin(Plan *plan) {
    Artifacts images = {0};
    Artifact ptx;

    for (const Target *target = plan->targets; target < plan->targets + plan->target_count;
         target++)
        add_image(plan, &images, target->cubin, target);
    /* What was linked from several inputs has no one PTX. */
    if (!is_linked(plan)) {
        AWAIT(emit_code(plan, most_portable_target(plan), &ptx));
        add_image(plan, &images, ptx, most_portable_target(plan));
    }

    AWAIT(take_step(plan, &plan->pack,
                    (JobSpec){.step = STEP_PACK, .relocatable = plan->request->relocatable},
                    images));
    plan->output = output_of(&plan->pack, "fatbin", INPUT_FATBIN);
    return PLAN_DONE;
}

static PlanState emit_object(Plan *plan) {
    Artifacts inputs = {0};

    AWAIT(emit_fatbin(plan));
    *array_push(&plan->arena, &inputs) = plan->output;
    *array_push(&plan->arena, &inputs) = plan->targets[0].cubin;
    array_foreach (module, &plan->ir)
        *array_push(&plan->arena, &inputs) = *module;
    array_foreach (other, &plan->others)
        if (other->input.kind == INPUT_PTX)
            *array_push(&plan->arena, &inputs) = *other;

    AWAIT(take_step(plan, &plan->embed,
                    (JobSpec){.step = STEP_EMBED, .relocatable = plan->request->relocatable},
                    inputs));
    plan->output = output_of(&plan->embed, "object", INPUT_OBJECT);
    if (plan->request->header)
        plan->header = output_of(&plan->embed, "header", INPUT_UNKNOWN);
    return PLAN_DONE;
}

static PlanState emit_sass(Plan *plan, const Target *target) {
    AWAIT(take_step(plan, &plan->disassemble, (JobSpec){.step = STEP_DISASSEMBLE},
                    ONLY(target->cubin)));
    plan->output = output_of(&plan->disassemble, "sass", INPUT_UNKNOWN);
    return PLAN_DONE;
}

PlanState make_output(Plan *plan) {
    const Target *target = &plan->targets[0];

    switch (plan->request->emit) {
    case EMIT_IR:
        return emit_ir(plan, target->attempt);
    case EMIT_PTX:
    case EMIT_LTOIR:
        return emit_code(plan, target, &plan->output);
    case EMIT_CUBIN:
        plan->output = target->cubin;
        return PLAN_DONE;
    case EMIT_SASS:
        return emit_sass(plan, target);
    case EMIT_FATBIN:
        return emit_fatbin(plan);
    case EMIT_OBJECT:
        return emit_object(plan);
    }
    return PLAN_FAILED;
}
