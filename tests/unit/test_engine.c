/* Key, look up, join, queue, run, store: with no socket and no worker. */

#include "daemon/executor/farm/farm.h"
#include "tests/unit/engine_support.h"

typedef struct Asking {
    Requester requester;
    StepRequest step;
    Artifact input;
    unsigned wakes;
    bool tool_changed;
} Asking;

static void wake(Requester *requester, bool tool_changed) {
    Asking *asking = container_of(requester, Asking, requester);

    asking->wakes++;
    asking->tool_changed = tool_changed;
}

static void asking_deinit(Asking *asking) {
    step_request_deinit(&asking->step);
}

#define ASK(name, user, text)                                                                      \
    _cleanup_(asking_deinit) Asking name = {0};                                                    \
    ask(&name, user, text)

static void ask(Asking *asking, User *user, const char *text) {
    _cleanup_(recipe_deinit) Recipe recipe = {0};

    requester_set_up(&asking->requester, user, wake);
    asking->input = artifact_of(INPUT_PTX, text);
    recipe_init(&recipe, (JobSpec){.step = STEP_ASSEMBLE, .arch = "sm_80"},
                (Artifacts){.items = &asking->input, .count = 1}, toolkit);
    step_request_start(&asking->step, &asking->requester, &recipe);
    settle();
}

static void assert_answered(const Asking *asking, CacheUse use, const char *cubin) {
    assert_non_null(asking->step.result);
    assert_int_equal(asking->step.use, use);
    assert_true(holds_text(result_output(asking->step.result, "cubin"), cubin));
}

static void one_job_serves_all_who_ask_now_or_later(void **state) {
    (void)state;
    ASK(first, alice, "a");
    ASK(second, alice, "a");
    assert_int_equal(running_count(), 1);
    succeed_job(0, "A");
    assert_answered(&first, CACHE_MISS, "A");
    assert_answered(&second, CACHE_JOINED, "A");

    ASK(from_memory, alice, "a");
    assert_answered(&from_memory, CACHE_HIT, "A");
    assert_int_equal(from_memory.wakes, 0);

    engine_forget(&engine, OWNER_ANY);
    ASK(from_disk, alice, "a");
    assert_answered(&from_disk, CACHE_HIT, "A");
    assert_int_equal(from_disk.wakes, 1);
}

static void domains_share_nothing(void **state) {
    (void)state;
    ASK(hers, alice, "a");
    ASK(his, bob, "a");
    assert_int_equal(running_count(), 2);
    succeed_job(0, "hers");
    assert_null(his.step.result);
}

static void no_more_jobs_run_than_the_executor_takes(void **state) {
    (void)state;
    ASK(a, alice, "a");
    ASK(b, alice, "b");
    ASK(c, alice, "c");
    ASK(d, bob, "d");
    assert_int_equal(running_count(), 2);
    succeed_job(0, "A");
    assert_int_equal(running_count(), 2);
    assert_string_equal(running_spec(1).inputs.items[0].name, "d");
}

static void a_job_is_cancelled_when_the_last_one_leaves(void **state) {
    (void)state;
    ASK(first, alice, "a");
    ASK(second, alice, "a");
    asking_deinit(&first);
    assert_int_equal(cancelled_count(), 0);
    asking_deinit(&second);
    assert_int_equal(cancelled_count(), 1);
}

static void a_second_crash_stands_and_is_remembered(void **state) {
    (void)state;
    ASK(first, alice, "a");
    end_job(0, ENDING_FAULTED, STATUS_CRASHED);
    assert_null(first.step.result);
    end_job(0, ENDING_FAULTED, STATUS_CRASHED);
    assert_int_equal(first.step.result->meta.status, STATUS_CRASHED);

    ASK(again, alice, "a");
    assert_int_equal(running_count(), 0);
    assert_int_equal(again.step.result->meta.status, STATUS_CRASHED);
    assert_int_equal(disk_tier_usage(engine.disk, OWNER_ANY).entries, 0);
}

static void a_time_out_is_remembered_for_that_user(void **state) {
    (void)state;
    ASK(first, alice, "a");
    end_job(0, ENDING_FAILED, STATUS_TIMEOUT);
    ASK(again, alice, "a");
    assert_int_equal(again.step.result->meta.status, STATUS_TIMEOUT);
    ASK(his, bob, "a");
    assert_int_equal(running_count(), 1);
}

static void a_bequeathed_job_runs_until_it_is_released(void **state) {
    Requester heir;

    (void)state;
    requester_set_up(&heir, alice, wake);
    ASK(wanted, alice, "a");
    ASK(outdated, alice, "b");
    step_request_bequeath(&wanted.step, &heir);
    step_request_bequeath(&outdated.step, &heir);
    asking_deinit(&wanted);
    asking_deinit(&outdated);
    assert_int_equal(cancelled_count(), 0);

    ASK(again, alice, "a");
    requester_release(&heir);
    assert_int_equal(cancelled_count(), 1);
    succeed_job(0, "A");
    assert_answered(&again, CACHE_MISS, "A");
}

static void a_bequeathed_job_that_dies_is_not_tried_again(void **state) {
    Requester heir;

    (void)state;
    requester_set_up(&heir, alice, wake);
    ASK(older, alice, "a");
    step_request_bequeath(&older.step, &heir);
    asking_deinit(&older);
    end_job(0, ENDING_DIED, STATUS_CRASHED);
    assert_int_equal(running_count(), 0);
    assert_true(list_is_empty(&heir.held));
}

static void only_a_failure_that_would_recur_is_stored(void **state) {
    (void)state;
    ASK(refused, alice, "a");
    ASK(unlucky, alice, "b");
    answer_job(0, (JobResult){STATUS_COMPILE_ERROR}, "");
    answer_job(0, (JobResult){STATUS_MEMORY_LIMIT}, "");

    ASK(refused_again, alice, "a");
    ASK(unlucky_again, alice, "b");
    assert_int_equal(refused_again.step.result->meta.status, STATUS_COMPILE_ERROR);
    assert_null(unlucky_again.step.result);
}

static void a_result_whose_tool_changed_is_thrown_away(void **state) {
    (void)state;
    ASK(asking, alice, "a");
    scratch_file("ptxas", bytes_of_string("another ptxas"));
    succeed_job(0, "A");
    assert_true(asking.tool_changed);
    assert_null(asking.step.result);
    assert_int_equal(disk_tier_usage(engine.disk, OWNER_ANY).entries, 0);
}

static void a_farm_takes_only_what_may_be_worth_the_trip(void **state) {
    Executor *farm;

    (void)state;
    config.farm.url = "grpc://127.0.0.1:1";
    assert_int_equal(farm_new(&farm, engine.loop, &config, NULL), 0);
    assert_true(farm->methods->can_run(farm, &(Job){.is_portable = true}));
    assert_true(
        farm->methods->can_run(farm, &(Job){.is_portable = true, .expected_usec = 5000000}));
    assert_false(farm->methods->can_run(farm, &(Job){.is_portable = true, .expected_usec = 5000}));
    assert_false(farm->methods->can_run(farm, &(Job){.expected_usec = 5000000}));
    farm->methods->free(farm);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(one_job_serves_all_who_ask_now_or_later),
        ENGINE_TEST(domains_share_nothing),
        ENGINE_TEST(no_more_jobs_run_than_the_executor_takes),
        ENGINE_TEST(a_job_is_cancelled_when_the_last_one_leaves),
        ENGINE_TEST(a_second_crash_stands_and_is_remembered),
        ENGINE_TEST(a_time_out_is_remembered_for_that_user),
        ENGINE_TEST(a_bequeathed_job_runs_until_it_is_released),
        ENGINE_TEST(a_bequeathed_job_that_dies_is_not_tried_again),
        ENGINE_TEST(only_a_failure_that_would_recur_is_stored),
        ENGINE_TEST(a_result_whose_tool_changed_is_thrown_away),
        ENGINE_TEST(a_farm_takes_only_what_may_be_worth_the_trip),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
