/* Each allocation and each system call of a tier fails in turn, through the linker's --wrap. */

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "cache/memory.h"
#include "tests/unit/cache_support.h"

/* Counts down to the call that fails. Only the test's own thread has faults. */
static _Thread_local unsigned countdown;
static _Thread_local bool die_in_write;

static bool fails(int error) {
    bool now = countdown == 1;

    countdown -= countdown > 0;
    if (now)
        errno = error;
    return now;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(name, parameters, arguments, error, failure)                                          \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    __typeof__(failure) __wrap_##name parameters {                                                 \
        return fails(error) ? failure : __real_##name arguments;                                   \
    }

WRAP(malloc, (size_t size), (size), ENOMEM, NULL)
WRAP(calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL)
WRAP(realloc, (void *old, size_t size), (old, size), ENOMEM, NULL)
WRAP(reallocarray, (void *old, size_t count, size_t size), (old, count, size), ENOMEM, NULL)
WRAP(read, (int fd, void *data, size_t size), (fd, data, size), EIO, (ssize_t)-1)
WRAP(rename, (const char *from, const char *to), (from, to), ENOSPC, -1)

__typeof__(write) __real_write, __wrap_write;

/* Always short, so that a fault finds the file half written. */
ssize_t __wrap_write(int fd, const void *data, size_t size) {
    ssize_t written = fails(ENOSPC) ? -1 : __real_write(fd, data, MIN(size, 1000));

    if (die_in_write)
        (void)raise(SIGKILL);
    return written;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

/* Ends the faults, and tells whether one struck. */
static bool struck(void) {
    return TAKE(countdown, 0) == 0;
}

static void test_a_failed_put_keeps_what_was_stored(void **state) {
    Address address = numbered_address("user", 1, 0);
    Bytes old = random_bytes(3000), next = random_bytes(3500);
    unsigned failures = 0;

    (void)state;
    for (unsigned call = 1, more = true; more; call++) {
        _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);

        put(tier, address, old);
        countdown = call;

        int r = disk_tier_put(tier, &address, next);

        more = struck();
        failures += r < 0;
        assert_true(hits(tier, address, r < 0 ? old : next));
        assert_int_equal(disk_tier_usage(tier, OWNER_ANY).write_errors, r < 0);
        assert_int_equal(disk_tier_usage(tier, OWNER_ANY).entries, 1);
        assert_int_equal(count_files(), 1);
    }
    assert_true(failures >= 6);
}

static void test_a_failed_get_is_no_damage(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);
    Address address = numbered_address("user", 1, 0);
    Bytes value = random_bytes(3000);
    unsigned misses = 0;

    (void)state;
    put(tier, address, value);
    for (unsigned call = 1, more = true; more; call++) {
        countdown = call;
        misses += !hits(tier, address, value);
        more = struck();
        assert_true(hits(tier, address, value));
    }
    assert_true(misses >= 3);
    assert_int_equal(disk_tier_usage(tier, OWNER_ANY).damaged, 0);
}

static void test_memory_without_memory(void **state) {
    _cleanup_(blob_unrefp) Blob *value = blob_copy(random_bytes(10));
    unsigned dropped = 0;

    (void)state;
    for (unsigned call = 1, more = true; more; call++) {
        MemoryTier *tier = memory_tier_new(ROOMY);
        uint64_t found = 0;

        countdown = call;
        for (uint32_t i = 0; i < 40; i++)
            memory_tier_put(tier, "user", i % 2, BYTES(&i, sizeof(i)), value);
        more = struck();
        for (uint32_t i = 0; i < 40; i++) {
            _cleanup_(blob_unrefp) Blob *hit = memory_tier_get(tier, "user", BYTES(&i, sizeof(i)));

            found += hit != NULL;
        }
        assert_in_range(found, 39, 40);
        assert_int_equal(memory_tier_usage(tier, OWNER_ANY).entries, found);
        dropped += found < 40;
        memory_tier_free(tier);
        assert_int_equal(value->references, 1);
    }
    assert_true(dropped >= 40);
}

static void test_a_kill_in_mid_write_leaves_the_old_entry(void **state) {
    Address address = numbered_address("user", 1, 0);
    Bytes old = random_bytes(3000);
    pid_t child = fork();
    int status;

    (void)state;
    if (child == 0) {
        DiskTier *tier = open_tier(ROOMY);

        disk_tier_put(tier, &address, old);
        die_in_write = true;
        _exit(disk_tier_put(tier, &address, random_bytes(3000)));
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_int_equal(count_files(), 2);

    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);

    assert_true(hits(tier, address, old));
    assert_int_equal(count_files(), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_a_failed_put_keeps_what_was_stored),
        SCRATCH_TEST(test_a_failed_get_is_no_damage),
        SCRATCH_TEST(test_memory_without_memory),
        SCRATCH_TEST(test_a_kill_in_mid_write_leaves_the_old_entry),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
