#include "tests/unit/unit.h"

#include "daemon/engine/counters.h"
#include "daemon/engine/queue.h"
#include "daemon/util/quota.h"

static bool any(const QueueEntry *entry) {
    (void)entry;
    return true;
}

static uint64_t next_random(uint64_t *seed, uint64_t bound) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % bound;
}

static void orders_a_users_own_work(void **state) {
    Queue queue;
    Share user;
    QueueEntry entries[] = {
        {.priority = PRIORITY_INTERACTIVE, .batch = 9},
        {.priority = PRIORITY_NORMAL, .batch = 2, .size = 500},
        {.priority = PRIORITY_NORMAL, .batch = 2, .size = 10},
        {.priority = PRIORITY_NORMAL, .batch = 3, .size = 900},
        {.priority = PRIORITY_BACKGROUND, .batch = 1},
    };

    (void)state;
    queue_init(&queue);
    share_init(&user);
    for (size_t i = ARRAY_SIZE(entries); i-- > 0;) {
        entries[i].share = &user;
        queue_add(&queue, &entries[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++)
        assert_ptr_equal(queue_take(&queue, 100, any), &entries[i]);
    assert_null(queue_take(&queue, 100, any));
}

static void a_stream_of_requests_is_no_endless_batch(void **state) {
    Share user;

    (void)state;
    share_init(&user);
    uint64_t first = share_batch_at(&user, 1000000);
    assert_int_equal(share_batch_at(&user, 1060000), first);
    assert_true(share_batch_at(&user, 1120000) > first);
}

static void keeps_the_turn_between_a_requests_steps(void **state) {
    Queue queue;
    Share busy, light;
    QueueEntry flood[] = {{.share = &busy}, {.share = &busy}}, step = {.share = &light};

    (void)state;
    queue_init(&queue);
    share_init(&busy);
    share_init(&light);
    queue_add(&queue, &flood[0]);
    queue_add(&queue, &flood[1]);
    assert_ptr_equal(queue_take(&queue, 1, any), &flood[0]);
    queue_add(&queue, &step);
    queue_finish(&queue, &busy, 1000000);

    for (int i = 0; i < 3; i++) {
        assert_ptr_equal(queue_take(&queue, 1, any), &step);
        queue_finish(&queue, &light, 10000);
        queue_expect(&queue, (Turn){&light});
        assert_null(queue_take(&queue, 1, any));
        queue_stop_expecting((Turn){&light});
        queue_add(&queue, &step);
    }
    queue_remove(&step);
    assert_ptr_equal(queue_take(&queue, 1, any), &flood[1]);
}

static void a_turn_that_took_no_time_counts(void **state) {
    Queue queue;
    Share first, second;
    QueueEntry cancelled = {.share = &first}, next = {.share = &first}, other = {.share = &second};

    (void)state;
    queue_init(&queue);
    share_init(&first);
    share_init(&second);
    queue_add(&queue, &cancelled);
    assert_ptr_equal(queue_take(&queue, 1, any), &cancelled);
    queue_add(&queue, &next);
    queue_add(&queue, &other);
    queue_finish(&queue, &first, 0);
    assert_ptr_equal(queue_take(&queue, 1, any), &other);
}

static void a_kept_turn_keeps_only_one_worker(void **state) {
    enum { WORKERS = 4 };
    Queue queue;
    Share busy, light;
    QueueEntry flood[WORKERS];

    (void)state;
    queue_init(&queue);
    share_init(&busy);
    share_init(&light);
    queue_expect(&queue, (Turn){&light});
    for (size_t i = 0; i < WORKERS; i++) {
        flood[i] = (QueueEntry){.share = &busy};
        queue_add(&queue, &flood[i]);
    }
    for (size_t i = 0; i < WORKERS - 1; i++)
        assert_ptr_equal(queue_take(&queue, WORKERS, any), &flood[i]);
    assert_null(queue_take(&queue, WORKERS, any));
}

/* Users who always have work get the same time, to within one job, from whenever they arrive. */
static void shares_time_equally(void **state) {
    enum { USERS = 4, LONGEST = 1000, ROUNDS = 2000 };

    (void)state;
    for (uint64_t round = 1; round <= 50; round++) {
        uint64_t seed = round, served[USERS] = {0};
        QueueEntry entries[USERS];
        Share users[USERS];
        Queue queue;

        queue_init(&queue);
        for (size_t joined = 0; joined < USERS; joined++) {
            share_init(&users[joined]);
            entries[joined] = (QueueEntry){.share = &users[joined]};
            queue_add(&queue, &entries[joined]);
            memset(served, 0, sizeof served);

            for (int i = 0; i < ROUNDS; i++) {
                QueueEntry *entry = queue_take(&queue, 1, any);
                size_t user = (size_t)(entry - entries);
                uint64_t usec = 1 + next_random(&seed, LONGEST / (user + 1));

                queue_add(&queue, entry);
                queue_finish(&queue, entry->share, usec);
                served[user] += usec;
            }
            for (size_t user = 1; user <= joined; user++)
                assert_in_range(MAX(served[user], served[0]) - MIN(served[user], served[0]), 0,
                                2 * LONGEST);
        }
    }
}

static void a_quota_is_the_sum_of_its_charges(void **state) {
    enum { LIMIT = 1000 };
    Charge charges[16] = {0};
    Quota quota = {0};
    uint64_t seed = 1;

    (void)state;
    for (int i = 0; i < 100000; i++) {
        Charge *charge = &charges[next_random(&seed, ARRAY_SIZE(charges))];
        uint64_t amount = next_random(&seed, 300), before = quota.used, sum = 0;

        if (next_random(&seed, 2))
            assert_int_equal(charge_take(charge, &quota, amount, LIMIT), before + amount <= LIMIT);
        else
            charge_refund(charge);
        for (size_t j = 0; j < ARRAY_SIZE(charges); j++)
            sum += charges[j].amount;
        assert_int_equal(quota.used, sum);
        assert_in_range(sum, 0, LIMIT);
    }
    assert_false(charge_take(&charges[0], &quota, UINT64_MAX, LIMIT));
}

static void percentiles_are_within_an_eighth(void **state) {
    (void)state;
    for (uint64_t usec = 1; usec < UINT64_C(3600000000); usec += usec / 7 + 1) {
        Histogram histogram = {0};

        for (int i = 0; i < 100; i++)
            histogram_record(&histogram, i < 49 ? 0 : i < 90 ? usec : UINT64_MAX / 100);
        assert_in_range(histogram_percentile(&histogram, 50), usec - usec / 8, usec + usec / 8);
        assert_in_range(histogram_percentile(&histogram, 90), usec - usec / 8, usec + usec / 8);
        assert_true(histogram_percentile(&histogram, 99) > usec);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_a_users_own_work),
        cmocka_unit_test(a_stream_of_requests_is_no_endless_batch),
        cmocka_unit_test(keeps_the_turn_between_a_requests_steps),
        cmocka_unit_test(a_turn_that_took_no_time_counts),
        cmocka_unit_test(a_kept_turn_keeps_only_one_worker),
        cmocka_unit_test(shares_time_equally),
        cmocka_unit_test(a_quota_is_the_sum_of_its_charges),
        cmocka_unit_test(percentiles_are_within_an_eighth),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
