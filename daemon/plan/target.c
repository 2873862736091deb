/* The plan for one architecture, and the choice of its back end. */

#include "daemon/plan/private.h"

static PlanState try_backend(Plan *plan, Target *target, BackendAttempt *attempt, Backend backend) {
    size_t read_before = plan->results.count;

    target->attempt = attempt;
    if (plan->ir.count > 0)
        AWAIT(compile_ir(plan, target, attempt, backend));
    return wants_machine_code(plan) ? make_cubin(plan, target, read_before) : PLAN_DONE;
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

/* libNVVM's words on a part have placeholders for lines and names, so it gets the whole. */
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
