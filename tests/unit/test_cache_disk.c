/* The disk tier and the digests of files, in a folder that others meddle with. */

#include <fcntl.h>
#include <xxhash.h>

#include "protocol/base/io.h"
#include "protocol/paths.h"
#include "tests/unit/cache_support.h"
#include <pthread.h>

#define NOBODY 65534
#define VALUE bytes_of_string("a value")

static Address at(unsigned number) {
    return numbered_address("user", 7, number);
}

static void overwrite(Address address, Bytes content) {
    assert_int_equal(make_directories(path_parent(entry_path(address), &scratch_arena), 0700), 0);
    assert_int_equal(write_file_atomically(entry_path(address), content, 0600), 0);
}

static void test_files_are_private(void **state) {
    mode_t mask = umask(0);
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);
    struct stat status;

    (void)state;
    put(tier, at(0), VALUE);
    umask(mask);
    for (const char *path = entry_path(at(0)); !streq(path, scratch);
         path = path_parent(path, &scratch_arena)) {
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(status.st_mode & 077, 0);
    }
    assert_int_equal(disk_tier_put(tier, &(Address){.domain = "../up"}, VALUE), -EINVAL);
}

static void test_a_moved_file_is_a_miss(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);
    Address elsewhere[] = {at(1), numbered_address("other", 7, 0)};

    (void)state;
    put(tier, at(0), VALUE);
    for (size_t i = 0; i < ARRAY_SIZE(elsewhere); i++) {
        overwrite(elsewhere[i], content_of(entry_path(at(0))));
        assert_false(hits(tier, elsewhere[i], VALUE));
        assert_false(exists(entry_path(elsewhere[i])));
    }
    assert_int_equal(disk_tier_usage(tier, OWNER_ANY).damaged, 2);
    assert_true(hits(tier, at(0), VALUE));
}

static void test_a_later_version_is_a_miss_that_stays(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);
    _cleanup_(buffer_deinit) Buffer later = {0};

    (void)state;
    buffer_add_string(&later, "NVME");
    buffer_add_u32(&later, 2);
    buffer_add_u32(&later, 7);
    buffer_add_string(&later, "whatever it may hold");
    buffer_add_u64(&later, XXH3_64bits(later.data, later.size));
    overwrite(at(0), buffer_bytes(&later));

    assert_false(hits(tier, at(0), VALUE));
    assert_int_equal(disk_tier_verify(tier, OWNER_ANY).damaged, 0);
    assert_true(exists(entry_path(at(0))));
    assert_int_equal(disk_tier_usage(tier, 7).bytes, later.size);
}

static void test_verify_removes_the_owners_damaged_entries(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);

    (void)state;
    for (unsigned i = 0; i < 6; i++) {
        put(tier, numbered_address("user", i % 2, i), VALUE);
        if (i < 2)
            assert_int_equal(truncate(entry_path(at(i)), 30), 0);
    }
    overwrite(at(6), (Bytes){0});

    DiskCheck own = disk_tier_verify(tier, 1), all = disk_tier_verify(tier, OWNER_ANY);

    assert_true(own.checked == 3 && own.damaged == 1);
    assert_true(all.checked == 6 && all.damaged == 2);
    assert_int_equal(count_files(), 4);
    assert_int_equal(disk_tier_usage(tier, OWNER_ANY).entries, 4);
}

static void test_files_of_others_are_left_alone(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);

    (void)state;
    for (unsigned i = 0; i < 4; i++)
        put(tier, at(i), VALUE);

    const char *outside = scratch_file("outside", content_of(entry_path(at(1))));
    const char *backup = arena_printf(&scratch_arena, "%s.bak", entry_path(at(0)));
    const char *others[] = {outside, backup, scratch_file("entries/user/README", VALUE),
                            entry_path(at(1)), entry_path(at(2))};

    assert_int_equal(link(entry_path(at(0)), backup), 0);
    assert_int_equal(unlink(entry_path(at(1))) ?: symlink(outside, entry_path(at(1))), 0);
    assert_int_equal(unlink(entry_path(at(2))) ?: mkfifo(entry_path(at(2)), 0600), 0);
    assert_false(hits(tier, at(1), VALUE));
    assert_false(hits(tier, at(2), VALUE));
    assert_int_equal(disk_tier_verify(tier, OWNER_ANY).damaged, 0);
    assert_int_equal(disk_tier_clear(tier, OWNER_ANY), 2);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        assert_true(exists(others[i]));
}

static void test_another_users_entry_is_not_believed(void **state) {
    (void)state;
    if (geteuid() != 0)
        skip();

    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);

    put(tier, at(0), VALUE);
    assert_int_equal(chown(entry_path(at(0)), NOBODY, NOBODY), 0);
    assert_false(hits(tier, at(0), VALUE));
    assert_int_equal(disk_tier_clear(tier, OWNER_ANY), 0);
}

static void test_the_folder_may_be_deleted(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);

    (void)state;
    for (unsigned i = 0; i < 10; i++)
        put(tier, at(i), VALUE);
    assert_int_equal(remove_tree(scratch), 0);
    assert_false(hits(tier, at(0), VALUE));
    put(tier, at(1), VALUE);
    assert_true(hits(tier, at(1), VALUE));
    disk_tier_scan(tier);
    assert_int_equal(disk_tier_usage(tier, OWNER_ANY).entries, 1);
}

static void test_a_read_only_folder_still_serves(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = NULL;
    bool is_root = geteuid() == 0;

    (void)state;
    if (is_root)
        assert_int_equal(chown(scratch, NOBODY, NOBODY) ?: seteuid(NOBODY), 0);
    tier = open_tier(ROOMY);
    put(tier, at(0), VALUE);
    chmod(scratch_path("entries/user"), 0500);

    Address refused = at(1);
    int r = disk_tier_put(tier, &refused, VALUE);
    bool still_hits = hits(tier, at(0), VALUE);

    chmod(scratch_path("entries/user"), 0700);
    if (is_root)
        assert_int_equal(seteuid(0), 0);
    assert_int_equal(r, -EACCES);
    assert_true(still_hits);
    assert_int_equal(disk_tier_usage(tier, OWNER_ANY).write_errors, 1);
}

static void test_a_file_from_the_future_ages(void **state) {
    const struct timespec future[] = {{.tv_sec = time(NULL) + 86400}, {time(NULL) + 86400, 0}};
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier((TierLimits){GIB, 1, 0});

    (void)state;
    put(tier, at(0), VALUE);
    assert_int_equal(utimensat(AT_FDCWD, entry_path(at(0)), future, 0), 0);
    disk_tier_scan(tier);
    put(tier, at(1), VALUE);
    assert_true(hits(tier, at(1), VALUE));
}

typedef struct Churn {
    DiskTier *tier;
    unsigned seed, hits, faults;
} Churn;

/* Each value is its own key. */
static void *churn(void *context) {
    Churn *churn = context;

    for (int i = 0; i < 600; i++) {
        Address address = {"user", 7, {{0}}};
        unsigned number = (unsigned)rand_r(&churn->seed) % 60;

        address.key = digest_of(BYTES(&number, sizeof(number)));

        _cleanup_(blob_unrefp) Blob *found = disk_tier_get(churn->tier, &address, &address.owner);

        churn->hits += found != NULL;
        churn->faults += found
                             ? !bytes_equal(blob_bytes(found), digest_bytes(&address.key))
                             : disk_tier_put(churn->tier, &address, digest_bytes(&address.key)) < 0;
        disk_tier_touch(churn->tier, &address);
    }
    return NULL;
}

static void test_two_tiers_share_a_folder(void **state) {
    TierLimits limits = {.bytes = GIB, .entries = 32};
    _cleanup_(disk_tier_freep) DiskTier *one = open_tier(limits), *other = open_tier(limits);
    Churn churns[] = {{one, 1, 0, 0}, {one, 2, 0, 0}, {other, 3, 0, 0}, {other, 4, 0, 0}};
    pthread_t threads[ARRAY_SIZE(churns)];

    (void)state;
    put(one, at(100), VALUE);
    assert_true(hits(other, at(100), VALUE));
    for (size_t i = 0; i < ARRAY_SIZE(churns); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &churns[i]), 0);
    for (size_t i = 0; i < ARRAY_SIZE(churns); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < ARRAY_SIZE(churns); i++)
        assert_true(churns[i].hits > 0 && churns[i].faults == 0);
    assert_int_equal(disk_tier_usage(one, OWNER_ANY).damaged, 0);
    disk_tier_free(TAKE_PTR(other));
    disk_tier_scan(one);
    assert_in_range(count_files(), 1, limits.entries);
}

static void test_writing_makes_a_tier_notice_the_others_files(void **state) {
    TierLimits limits = {.bytes = GIB, .entries = 16};
    _cleanup_(disk_tier_freep) DiskTier *one = open_tier(limits), *other = open_tier(limits);

    (void)state;
    for (unsigned i = 0; i < 20; i++)
        put(i < 16 ? one : other, at(i), VALUE);
    for (int tries = 0; exists(entry_path(at(0))) && tries < 60000; tries++)
        usleep(1000);
    assert_false(exists(entry_path(at(0))));
}

typedef struct Page {
    Address last;
    size_t count, room;
} Page;

static bool add_to_page(void *context, const Address *address) {
    Page *page = context;

    assert_true((strcmp(address->domain, page->last.domain)
                     ?: memcmp(&address->key, &page->last.key, DIGEST_SIZE)) > 0);
    page->last = *address;
    page->count++;
    return --page->room > 0;
}

static void test_a_walk_resumes_where_it_stopped(void **state) {
    _cleanup_(disk_tier_freep) DiskTier *tier = open_tier(ROOMY);
    Page page = {0};

    (void)state;
    for (unsigned i = 0; i < 300; i++)
        put(tier, numbered_address(i % 3 ? "a" : "a.b", 0, i), VALUE);
    while (page.room == 0) {
        Address after = page.last;

        page.room = 1 + random_below(20);
        disk_tier_walk(tier, page.count ? &after : NULL, add_to_page, &page);
    }
    assert_int_equal(page.count, 300);
}

static void assert_digest(const char *path, const char *cache, Bytes content) {
    char hex[DIGEST_HEX_SIZE], expected[DIGEST_HEX_SIZE];
    Digest digest = digest_of(content);
    FileStamp stamp;

    bytes_to_hex(digest_bytes(&digest), expected);
    assert_int_equal(file_hash(path, &hash_sha256, cache, hex, &stamp), 0);
    assert_string_equal(hex, expected);
    assert_true(file_stamp_equal(stamp, file_stamp(path)));
    assert_int_equal(file_hash(path, &hash_xxh3, NULL, expected, &stamp), 0);
    assert_int_equal(file_hash(path, &hash_xxh3, cache, hex, &stamp), 0);
    assert_string_equal(hex, expected);
}

static void test_a_digest_sees_a_write_in_the_same_tick(void **state) {
    const char *path = scratch_file("tool", (Bytes){0});
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CLOEXEC);

    (void)state;
    for (int i = 0; i < 20; i++) {
        Bytes content = random_bytes(100);
        FileStamp before = file_stamp(path);

        assert_int_equal(pwrite(fd, content.data, content.size, 0), content.size);
        assert_false(file_stamp_equal(before, file_stamp(path)));
        assert_digest(path, scratch_path("cache"), content);
    }
    assert_int_equal(count_files(), 3); /* the tool, and a link for each function */
}

static uint64_t bytes_read_so_far(void) {
    const char *figures = (const char *)content_of("/proc/self/io").data;

    return strtoull(startswith(figures, "rchar: "), NULL, 10);
}

static void test_a_digest_is_remembered_where_it_can_be(void **state) {
    Bytes content = random_bytes(MIB);
    const char *path = scratch_file("tool", content);
    char hex[DIGEST_HEX_SIZE];
    FileStamp stamp;

    (void)state;
    assert_digest(path, NULL, content);
    assert_digest(path, scratch_path("tool/is-no-folder"), content);
    assert_digest(path, scratch, content);

    uint64_t before = bytes_read_so_far();

    assert_int_equal(file_hash(path, &hash_sha256, scratch, hex, &stamp), 0);
    assert_true(bytes_read_so_far() - before < content.size);
    assert_digest(path, scratch, content);
    assert_int_equal(file_hash(scratch_path("missing"), &hash_xxh3, scratch, hex, &stamp), -ENOENT);
    assert_int_equal(file_hash(scratch, &hash_xxh3, scratch, hex, &stamp), -EISDIR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_files_are_private),
        SCRATCH_TEST(test_a_moved_file_is_a_miss),
        SCRATCH_TEST(test_a_later_version_is_a_miss_that_stays),
        SCRATCH_TEST(test_verify_removes_the_owners_damaged_entries),
        SCRATCH_TEST(test_files_of_others_are_left_alone),
        SCRATCH_TEST(test_another_users_entry_is_not_believed),
        SCRATCH_TEST(test_the_folder_may_be_deleted),
        SCRATCH_TEST(test_a_read_only_folder_still_serves),
        SCRATCH_TEST(test_a_file_from_the_future_ages),
        SCRATCH_TEST(test_two_tiers_share_a_folder),
        SCRATCH_TEST(test_writing_makes_a_tier_notice_the_others_files),
        SCRATCH_TEST(test_a_walk_resumes_where_it_stopped),
        SCRATCH_TEST(test_a_digest_sees_a_write_in_the_same_tick),
        SCRATCH_TEST(test_a_digest_is_remembered_where_it_can_be),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
