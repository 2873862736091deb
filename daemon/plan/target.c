/* The plan for one architecture: from the inputs to PTX, and on to one cubin. */

#include <elf.h>

#include "daemon/plan/private.h"
#include "protocol/arch.h"
#include "protocol/tool_options.h"

/* What kind of request it is. */

static bool wants_machine_code(const Plan *plan) {
    Emit emit = plan->request->emit;

    return !plan->request->verify &&
           (emit == EMIT_CUBIN || emit == EMIT_FATBIN || emit == EMIT_OBJECT || emit == EMIT_SASS);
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
    if (wants_machine_code(plan) && !plan->requester.toolkit->tools[TOOL_NVLINK].path)
        return false;
    return options_suit_parts(request);
}

/* nvJitLink and the driver take PTX, but nvlink only what has been assembled. */
static bool links_with_nvlink(const Plan *plan) {
    const WatchedFile *tools = plan->requester.toolkit->tools;

    return !plan->uses_driver && !has_input(plan, INPUT_LTOIR) &&
           (tools[TOOL_NVLINK].path || !tools[TOOL_NVJITLINK].path);
}

static bool has_parts(const Target *target) {
    return target->attempt->part_count > 1;
}

/* From IR to PTX, and on to cubins where each part is assembled by itself. */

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

static Backend backend_of(const BackendAttempt *attempt) {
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

static const char *arch_of(Plan *plan, const Artifact *ptx) {
    Bytes start = BYTES(ptx->input.data.data, MIN(ptx->input.data.size, MIB));
    Arch arch;

    return arch_of_ptx(&arch, start) < 0 ? ARCH_DEFAULT : arena_strdup(&plan->arena, arch.name);
}

static JobSpec assembly_of(const Plan *plan, const Target *target) {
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

static PlanState compile_ir(Plan *plan, Target *target, BackendAttempt *attempt, Backend backend) {
    if (!plan->request->raw)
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

/* From there to one cubin. */

Artifacts outputs_of_parts(Plan *plan, const BackendAttempt *attempt, InputKind kind) {
    Artifacts outputs = {0};

    for (const ModulePart *part = attempt->parts; part < attempt->parts + attempt->part_count;
         part++)
        *array_push(&plan->arena, &outputs) =
            kind == INPUT_CUBIN ? output_of(&part->assemble, "cubin", kind) : code_of(part, kind);
    return outputs;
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

static PlanState make_cubin(Plan *plan, Target *target) {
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

static PlanState try_backend(Plan *plan, Target *target, BackendAttempt *attempt, Backend backend) {
    size_t read_before = plan->results.count;

    target->attempt = attempt;
    if (plan->ir.count > 0)
        AWAIT(compile_ir(plan, target, attempt, backend));
    if (!wants_machine_code(plan))
        return PLAN_DONE;

    if (needs_only_packing(plan)) {
        target->cubin = plan->others.items[0];
        return PLAN_DONE;
    }
    if (has_unjoinable_part(target))
        return assemble_whole(plan, target, read_before);
    AWAIT(make_cubin(plan, target));
    if (is_unjoinable(&attempt->cubin.link))
        return assemble_whole(plan, target, read_before);
    target->cubin = output_of(&attempt->cubin.link, "cubin", INPUT_CUBIN);
    return PLAN_DONE;
}

static bool codegen_has_spoken(const Plan *plan, size_t from) {
    for (size_t i = from; i < plan->results.count; i++) {
        const Result *result = plan->results.items[i];

        if (result->step == STEP_CODEGEN && result->log.input.data.size > 0 &&
            status_is_cacheable(result->meta.status))
            return true;
    }
    return false;
}

/* What libNVVM says of a part has placeholders for lines and names, so it must say it of the whole.
 */
static PlanState try_first(Plan *plan, Target *target, Backend backend) {
    const CompileReply reply_before = plan->reply;
    size_t read_before = plan->results.count;
    PlanState state = try_backend(plan, target, &target->first, backend);

    if (state == PLAN_PENDING || !is_split(plan) || !was_rewritten(&target->first) ||
        backend_of(&target->first) != BACKEND_NVVM || !codegen_has_spoken(plan, read_before))
        return state;
    plan->results.count = read_before;
    plan->reply = reply_before;
    return try_backend(plan, target, &target->unsplit, backend);
}

/* The choice of back end. */

/* A run ends at its failure, so that is the last result read. */
static const Result *last_failure(const Plan *plan) {
    return plan->results.items[plan->results.count - 1];
}

static bool llvm_may_do_better(const Target *target, const Result *failure) {
    return target->first.prepare.result && backend_of(&target->first) == BACKEND_NVVM &&
           step_table[failure->step].judges_backend && failure->meta.other_backend_may_work;
}

static const char *reason_for_llvm(Plan *plan, const Result *failure) {
    bool crashed = failure->meta.status == STATUS_CRASHED;

    if (failure->step == STEP_CODEGEN)
        return crashed ? "libNVVM crashes on this IR" : failure->meta.message;
    return crashed ? "ptxas crashes on libNVVM's PTX"
                   : arena_printf(&plan->arena, "ptxas refuses libNVVM's PTX: %s",
                                  failure->meta.message);
}

static PlanState try_backends(Plan *plan, Target *target) {
    const CompileRequest *request = plan->request;
    bool only_nvvm = request->raw || request->verify || wants_ltoir(plan);
    Backend backend = only_nvvm ? BACKEND_NVVM : request->backend;
    const CompileReply reply_before = plan->reply;
    size_t read_before = plan->results.count;

    PlanState state = try_first(plan, target, backend);
    if (state != PLAN_FAILED || backend != BACKEND_AUTO ||
        !llvm_may_do_better(target, last_failure(plan)))
        return state;

    /* libNVVM's failure is now only the reason, and its log no part of the answer. */
    const Result *failure = last_failure(plan);
    plan->results.count = read_before;
    plan->reply.backend_reason = plan->reply.backend_reason ?: reason_for_llvm(plan, failure);
    state = try_backend(plan, target, &target->second, BACKEND_LLVM);
    if (state != PLAN_FAILED || failure->step == STEP_CODEGEN ||
        !status_is_cacheable(plan->reply.status))
        return state;

    /* Then ptxas was right about the program, as with too much shared memory. */
    plan->results.count = read_before;
    plan->reply = reply_before;
    return try_first(plan, target, backend);
}

static PlanState run_target(Plan *plan, Target *target) {
    PlanState state = try_backends(plan, target);

    if (target->attempt->parts)
        plan->reply.backend = MAX(plan->reply.backend, backend_of(target->attempt));
    return state;
}

PlanState run_targets(Plan *plan) {
    PlanState all = PLAN_DONE, state = PLAN_DONE;

    for (size_t i = 0; i < plan->target_count && state != PLAN_FAILED; i++) {
        state = run_target(plan, &plan->targets[i]);
        all = gather(all, state);
    }
    return all;
}
