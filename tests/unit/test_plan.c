/* Which steps a request becomes, and how their results are read. */

#include "daemon/plan/plan.h"
#include "tests/unit/engine_support.h"

static CompileRequest request;
static Artifacts inputs;
static Plan plan;
static PlanState progress;

static void wake(Requester *requester, bool tool_changed) {
    (void)requester;
    assert_false(tool_changed);
    progress = plan_run(&plan);
}

static int set_up(void **state) {
    request = (CompileRequest){0};
    inputs = (Artifacts){0};
    engine_set_up(state);
    config.workers = 8;
    return 0;
}

static int tear_down(void **state) {
    plan_deinit(&plan);
    return engine_tear_down(state);
}

#define PLAN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void add_input(InputKind kind, const char *text) {
    *array_push(&scratch_arena, &inputs) = artifact_of(kind, text);
}

static void start(Emit emit, const char *arch) {
    request.emit = emit;
    *array_push(&scratch_arena, &request.archs) = arch;
    requester_set_up(&plan.requester, alice, wake);
    plan_init(&plan, &request, &inputs);
    progress = plan_run(&plan);
    settle();
}

/* The running job of that step whose first input is that text. */
static size_t job(Step step, const char *input) {
    for (size_t i = 0; i < running_count(); i++) {
        JobSpec spec = running_spec(i);

        if (spec.step == step && bytes_equal(spec.inputs.items[0].data, bytes_of_string(input)))
            return i;
    }
    fail_msg("no %s job has %s", step_table[step].name, input);
    return 0;
}

static void prepared_as(Backend backend, const char *parts) {
    answer_job(job(STEP_PREPARE, "ir"),
               (JobResult){STATUS_OK, .arch = "sm_80", .backend = backend, .unchanged = !*parts},
               parts);
}

static void assert_output(const char *text) {
    assert_int_equal(progress, PLAN_DONE);
    assert_true(holds_text(&plan.output, text));
    assert_int_equal(running_count(), 0);
}

static void ir_becomes_a_cubin_in_three_steps(void **state) {
    (void)state;
    add_input(INPUT_IR, "ir");
    start(EMIT_CUBIN, "sm_80");
    prepared_as(BACKEND_NVVM, "lowered");
    succeed_job(job(STEP_CODEGEN, "lowered"), "ptx");
    succeed_job(job(STEP_ASSEMBLE, "ptx"), "cubin");
    assert_output("cubin");
}

static void llvm_takes_over_where_libnvvm_fails(void **state) {
    (void)state;
    add_input(INPUT_IR, "ir");
    start(EMIT_CUBIN, "sm_80");
    prepared_as(BACKEND_NVVM, "");
    answer_job(job(STEP_CODEGEN, "ir"),
               (JobResult){STATUS_COMPILE_ERROR, "refused", .other_backend_may_work = true}, "");
    assert_int_equal(running_spec(0).backend, BACKEND_LLVM);
    prepared_as(BACKEND_LLVM, "lowered");
    succeed_job(job(STEP_CODEGEN, "lowered"), "ptx");
    succeed_job(job(STEP_ASSEMBLE, "ptx"), "cubin");
    assert_output("cubin");
    assert_string_equal(plan.reply.backend_reason, "refused");
}

static void refuse_ptx(Step step, const char *ptx, const char *message) {
    answer_job(job(step, ptx),
               (JobResult){STATUS_COMPILE_ERROR, message, .other_backend_may_work = true}, "");
}

static void ptx_that_ptxas_refuses_is_made_again_by_llvm(void **state) {
    (void)state;
    add_input(INPUT_IR, "ir");
    start(EMIT_PTX, "sm_80");
    prepared_as(BACKEND_NVVM, "lowered");
    succeed_job(job(STEP_CODEGEN, "lowered"), "bad.ptx");
    refuse_ptx(STEP_CHECK, "bad.ptx", "syntax error");
    prepared_as(BACKEND_LLVM, "lowered");
    succeed_job(job(STEP_CODEGEN, "lowered"), "good.ptx");
    assert_int_equal(progress, PLAN_PENDING);
    succeed_job(job(STEP_CHECK, "good.ptx"), "");
    assert_output("good.ptx");
    assert_int_equal(plan.reply.backend, BACKEND_LLVM);
    assert_string_equal(plan.reply.backend_reason, "ptxas refuses libNVVM's PTX: syntax error");
}

static void where_ptxas_refuses_both_the_first_complaint_stands(void **state) {
    (void)state;
    add_input(INPUT_IR, "ir");
    start(EMIT_CUBIN, "sm_80");
    prepared_as(BACKEND_NVVM, "");
    succeed_job(job(STEP_CODEGEN, "ir"), "first.ptx");
    refuse_ptx(STEP_ASSEMBLE, "first.ptx", "too much shared data");
    prepared_as(BACKEND_LLVM, "lowered");
    answer_job(job(STEP_CODEGEN, "lowered"), (JobResult){STATUS_INVALID_OPTION, "-Xopt"}, "");
    assert_int_equal(progress, PLAN_FAILED);
    assert_string_equal(plan.reply.message, "too much shared data");
    assert_int_equal(plan.reply.backend, BACKEND_NVVM);
    assert_null(plan.reply.backend_reason);
}

static void the_first_part_to_fail_is_reported_whichever_ends_first(void **state) {
    (void)state;
    request.split = true;
    add_input(INPUT_IR, "ir");
    start(EMIT_CUBIN, "sm_80");
    prepared_as(BACKEND_NVVM, "a b");
    answer_job(job(STEP_CODEGEN, "b"), (JobResult){STATUS_COMPILE_ERROR, "b is wrong"}, "");
    assert_int_equal(progress, PLAN_PENDING);
    answer_job(job(STEP_CODEGEN, "a"), (JobResult){STATUS_COMPILE_ERROR, "a is wrong"}, "");
    assert_int_equal(progress, PLAN_FAILED);
    assert_string_equal(plan.reply.message, "a is wrong");
}

static void parts_that_cannot_be_joined_are_assembled_whole(void **state) {
    (void)state;
    request.split = true;
    add_input(INPUT_IR, "ir");
    start(EMIT_CUBIN, "sm_80");
    prepared_as(BACKEND_NVVM, "a b");
    succeed_job(job(STEP_CODEGEN, "a"), "a.ptx");
    succeed_job(job(STEP_CODEGEN, "b"), "b.ptx");
    succeed_job(job(STEP_ASSEMBLE, "b.ptx"), "b.cubin");
    succeed_job(job(STEP_ASSEMBLE, "a.ptx"), "a.cubin");
    answer_job(job(STEP_LINK, "a.cubin"), (JobResult){STATUS_OK, .unjoinable = true}, "");
    succeed_job(job(STEP_MERGE, "a.ptx"), "whole.ptx");
    succeed_job(job(STEP_ASSEMBLE, "whole.ptx"), "whole.cubin");
    assert_output("whole.cubin");
}

static void the_ptx_of_a_link_is_assembled_side_by_side(void **state) {
    (void)state;
    add_input(INPUT_PTX, "a.ptx");
    add_input(INPUT_CUBIN, "b.cubin");
    add_input(INPUT_PTX, "c.ptx");
    start(EMIT_CUBIN, "sm_80");
    assert_int_equal(running_count(), 2);
    assert_true(running_spec(0).relocatable);
    succeed_job(job(STEP_ASSEMBLE, "c.ptx"), "c.cubin");
    succeed_job(job(STEP_ASSEMBLE, "a.ptx"), "a.cubin");

    Input last = running_spec(job(STEP_LINK, "a.cubin")).inputs.items[2];
    assert_string_equal(last.name, "c.ptx");
    assert_true(bytes_equal(last.data, bytes_of_string("c.cubin")));
    succeed_job(0, "linked");
    assert_output("linked");
}

static void an_object_and_its_header_come_of_one_step(void **state) {
    (void)state;
    request.header = true;
    add_input(INPUT_PTX, "ptx");
    start(EMIT_OBJECT, "sm_80");
    succeed_job(job(STEP_ASSEMBLE, "ptx"), "cubin");
    succeed_job(job(STEP_PACK, "cubin"), "fatbin");
    succeed_job(job(STEP_EMBED, "fatbin"), "object header");
    assert_output("object");
    assert_true(holds_text(&plan.header, "header"));
}

static void a_missing_tool_is_named_before_any_job(void **state) {
    (void)state;
    toolkit->tools[TOOL_NVVM].path = NULL;
    add_input(INPUT_IR, "ir");
    start(EMIT_PTX, "sm_80");
    assert_int_equal(plan.reply.status, STATUS_NO_TOOLKIT);
    assert_non_null(strstr(plan.reply.message, "libNVVM"));
    assert_int_equal(running_count(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PLAN_TEST(ir_becomes_a_cubin_in_three_steps),
        PLAN_TEST(llvm_takes_over_where_libnvvm_fails),
        PLAN_TEST(ptx_that_ptxas_refuses_is_made_again_by_llvm),
        PLAN_TEST(where_ptxas_refuses_both_the_first_complaint_stands),
        PLAN_TEST(the_first_part_to_fail_is_reported_whichever_ends_first),
        PLAN_TEST(parts_that_cannot_be_joined_are_assembled_whole),
        PLAN_TEST(the_ptx_of_a_link_is_assembled_side_by_side),
        PLAN_TEST(an_object_and_its_header_come_of_one_step),
        PLAN_TEST(a_missing_tool_is_named_before_any_job),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
