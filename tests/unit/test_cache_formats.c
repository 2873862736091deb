/* Entries, signatures, leases and the settings of stores, with good bytes and with bad. */

#include <xxhash.h>

#include "cache/remote/action_result.h"
#include "cache/remote/lease.h"
#include "cache/remote/signed_entry.h"
#include "cache/remote/store.h"
#include "tests/unit/cache_support.h"

#define TEXT bytes_of_string
#define VALUE TEXT("PTX PTX PTX PTX PTX PTX PTX PTX and then some")
#define RELEASED "tests/released/version-1/"

static Bytes keep(Buffer *buffer) {
    Bytes kept = BYTES(arena_copy(&scratch_arena, buffer_bytes(buffer)), buffer->size);

    buffer_deinit(buffer);
    return kept;
}

static Bytes flipped(Bytes bytes, size_t bit) {
    uint8_t *copy = (uint8_t *)arena_copy(&scratch_arena, bytes);

    copy[bit / 8] ^= 1U << bit % 8;
    return BYTES(copy, bytes.size);
}

/* With a keyring, the entry is a signed one. Whatever opens must hold VALUE. */
static int try_open(Bytes bytes, const Keyring *keyring, Address address) {
    _cleanup_(blob_unrefp) Blob *value = NULL;
    int r = keyring ? signed_entry_open(bytes, keyring, &address, &value)
                    : entry_open(bytes, &address, &value);

    assert_true(r < 0 || bytes_equal(blob_bytes(value), VALUE));
    return r;
}

static Keyring *new_signer(const char *name) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    Keyring *keyring = keyring_new();

    assert_int_equal(keyring_generate(scratch_path(name), &text, &text), 0);
    assert_int_equal(keyring_load_own(keyring, scratch_path(name), &text), 0);
    return keyring;
}

static void test_keys_are_sha256_of_unambiguous_fields(void **state) {
    _cleanup_(buffer_deinit) Buffer fields = {0};
    Digest expected, digest = digest_of(TEXT("abc"));

    (void)state;
    assert_true(digest_parse(&expected,
                             "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
    assert_true(digest_equal(&digest, &expected));
    key_add_field(&fields, 'i', TEXT("ab"));
    assert_true(bytes_equal(buffer_bytes(&fields), BYTES("i\2\0\0\0\0\0\0\0ab", 11)));
}

/* Never write this file anew: every release must open it. */
static void test_the_released_entry_opens(void **state) {
    Address address = {.domain = "user-1000", .key = digest_of(TEXT("version 1"))};
    _cleanup_(blob_unrefp) Blob *value = NULL;

    (void)state;
    assert_int_equal(entry_open(content_of(RELEASED "entry"), &address, &value), 0);
    assert_true(bytes_equal(blob_bytes(value), VALUE));
    assert_int_equal(address.owner, 1000);
}

static void test_every_cut_and_flip_is_damage(void **state) {
    Address address = numbered_address("user", 1, 0);
    Buffer buffer = {0};

    (void)state;
    assert_int_equal(entry_write(&buffer, &address, VALUE), 0);

    Bytes entry = keep(&buffer);

    assert_int_equal(try_open(entry, NULL, address), 0);
    for (size_t size = 0; size < entry.size; size++)
        assert_int_equal(try_open(BYTES(entry.data, size), NULL, address), -EBADMSG);
    for (size_t bit = 0; bit < 8 * entry.size; bit++)
        assert_int_equal(try_open(flipped(entry, bit), NULL, address), -EBADMSG);
}

static void test_a_right_checksum_does_not_unbound_the_parser(void **state) {
    Bytes released = content_of(RELEASED "entry");
    unsigned refused = 0;

    (void)state;
    for (int round = 0; round < 5000; round++) {
        _cleanup_(buffer_deinit) Buffer mutant = {0};
        _cleanup_(blob_unrefp) Blob *value = NULL;
        Entry entry;

        buffer_add(&mutant, BYTES(released.data, released.size - 8));
        for (unsigned changes = 1 + random_below(3); changes > 0; changes--)
            mutant.data[random_below((unsigned)mutant.size)] = (uint8_t)random_below(256);
        buffer_truncate(&mutant, random_below(8 * (unsigned)mutant.size));
        buffer_add_u64(&mutant, XXH3_64bits(mutant.data, mutant.size));
        if (entry_parse(&entry, buffer_bytes(&mutant)) < 0 || entry_unpack(&entry, &value) < 0)
            refused++;
        else
            assert_true(value->size == VALUE.size && domain_is_valid(entry.address.domain));
    }
    assert_in_range(refused, 1000, 4900);
}

static void test_only_a_trusted_whole_entry_opens_at_its_address(void **state) {
    _cleanup_(keyring_freep) Keyring *signer = new_signer("a"), *other = new_signer("b");
    Address address = numbered_address("team", 1, 0);
    Buffer buffer = {0};

    (void)state;
    assert_int_equal(signed_entry_write(&buffer, signer, &address, VALUE), 0);

    Bytes entry = keep(&buffer);

    assert_int_equal(try_open(entry, signer, address), 0);
    assert_int_equal(try_open(entry, other, address), -EKEYREJECTED);
    assert_int_equal(keyring_trust(other, scratch_path("a.pub"), &buffer), 0);
    assert_int_equal(try_open(entry, other, address), 0);
    assert_int_equal(try_open(entry, other, numbered_address("team", 1, 1)), -EBADMSG);
    assert_int_equal(try_open(entry, other, numbered_address("rivals", 1, 0)), -EBADMSG);
    for (size_t i = 0; i < entry.size; i++) {
        assert_true(try_open(BYTES(entry.data, i), other, address) < 0);
        assert_true(try_open(flipped(entry, 8 * i + random_below(8)), other, address) < 0);
    }
}

static void test_a_lease_counts_if_trusted_and_fresh(void **state) {
    _cleanup_(keyring_freep) Keyring *holder = new_signer("a"), *other = new_signer("b");
    Address step = numbered_address("team", 0, 0), another = numbered_address("team", 0, 1);
    Buffer buffer = {0};

    (void)state;
    assert_int_equal(lease_write(&buffer, holder, &step, 0), 0);

    Bytes lease = keep(&buffer);

    usleep(2000);
    assert_true(lease_is_valid(lease, holder, &step, 600000));
    assert_false(lease_is_valid(lease, holder, &step, 0));
    assert_false(lease_is_valid(lease, other, &step, 600000));
    assert_false(lease_is_valid(lease, holder, &another, 600000));
    assert_int_equal(try_open(lease, holder, step), -EBADMSG);
}

/* As an editor on Windows would save it. */
static const char *resaved(const char *name, const char *heading) {
    Bytes rest = content_of(scratch_path(name)), line;
    Buffer text = {0};

    buffer_printf(&text, "\xef\xbb\xbf%s", heading);
    while (bytes_next_line(&rest, &line))
        buffer_printf(&text, "%.*s\r\n", (int)line.size, line.data);
    return scratch_file(name, keep(&text));
}

static void test_key_files_as_people_save_them(void **state) {
    _cleanup_(keyring_freep) Keyring *keyring = new_signer("key"), *again = keyring_new();
    _cleanup_(buffer_deinit) Buffer problem = {0};
    Bytes before = content_of(scratch_path("key"));

    (void)state;
    assert_true(keyring_can_sign(keyring) && !keyring_can_sign(again));
    assert_int_equal(keyring_generate(scratch_path("key"), &problem, &problem), -EEXIST);
    assert_true(bytes_equal(content_of(scratch_path("key")), before));
    assert_int_equal(keyring_load_own(again, scratch_path("key.pub"), &problem), -EINVAL);
    assert_int_equal(keyring_load_own(again, resaved("key", ""), &problem), 0);
    assert_int_equal(keyring_trust(again, resaved("key.pub", "# CI\r\n\r\n  "), &problem), 0);
    assert_int_equal(keyring_trust(again, "ed25519:abc", &problem), -EINVAL);
    assert_int_equal(keyring_trust(again, scratch_path("key"), &problem), -EINVAL);
    assert_true(bytes_contain(buffer_bytes(&problem), "/key:1: a trusted key is"));
    assert_false(bytes_contain(buffer_bytes(&problem), "PRIVATE"));
}

static void test_an_action_result_may_gain_fields(void **state) {
    /* An exit code before, and execution_metadata { worker: "w" } after. */
    Bytes entry = random_bytes(300), found;
    Buffer buffer = {0};

    (void)state;
    buffer_add_string(&buffer, "\x20\x96\x01");
    action_result_wrap(&buffer, entry);
    buffer_add_string(&buffer, "\x4a\x03\x0a\x01w");

    Bytes message = keep(&buffer);

    assert_memory_equal(message.data + 3, "\x2a\xac\x02", 3);
    assert_true(action_result_unwrap(message, &found) && bytes_equal(found, entry));
    for (size_t size = 0; size < 306; size++)
        assert_false(action_result_unwrap(BYTES(message.data, size), &found));
}

/* Returns the problem, S3's place, or Redis's "user host port path database". Nothing connects. */
static const char *read_url(const char *url) {
    _cleanup_(store_config_deinit) StoreConfig config = {0};
    const char *secret = scratch_file("secret", TEXT("\xef\xbb\xbfhunter2\r\n"));
    Buffer text = {0};

    if (store_config_init(&config, url, secret, NULL, &text) == 0) {
        assert_string_equal(config.secret, "hunter2");
        if (config.kind == &s3_store)
            buffer_printf(&text, "%s://%s%s", config.s3.scheme, config.s3.host, config.s3.path);
        else
            buffer_printf(&text, "%s %s %s %s %s", config.user ?: "-", config.redis.host ?: "-",
                          config.redis.port ?: "-", config.redis.path ?: "-",
                          config.redis.database ?: "-");
    }
    return (const char *)keep(&text).data;
}

static void test_urls(void **state) {
    static const char *const cases[][2] = {
        {"redis://cache.example", "- cache.example 6379 - -"},
        {"redis://ci@cache.example:7000/3", "ci cache.example 7000 - 3"},
        {"redis://[::1]:7000/", "- ::1 7000 - -"},
        {"redis+unix:///run/user@1/redis?db=2", "- - - /run/user@1/redis 2"},
        {"redis+unix://ci@/run/redis", "ci - - /run/redis -"},
        {"redis:///run/redis", "- - - /run/redis -"},
        {"redis://", "a Redis URL is"},
        {"redis://cache.example:70000", "a Redis URL is"},
        {"redis://cache.example?password=hunter2", "a Redis URL is"},
        {"redis://:hunter2@cache.example", "the remote URL holds a password"},
        {"https://ci:hunter2/@cache.example", "the remote URL holds a password"},
        {"https://cache.example/?token=hunter2", "an HTTP URL is"},
        {"rediss://ci@cache.example/3", "ci cache.example 6379 - 3"},
        {"rediss:///run/redis", "a Redis URL is"},
        {"memcached://cache.example", "the remote URL must start with"},
        {"s3://ID@team?region=eu-west-1", "https://team.s3.eu-west-1.amazonaws.com"},
        {"s3://ID@a.team/ci/?region=us-east-2", "https://s3.us-east-2.amazonaws.com/a.team/ci"},
        {"s3://ID@team/a/b?endpoint=http://[::1]:9000/&region=x", "http://[::1]:9000/team/a/b"},
        {"s3://ID@team?endpoint=ftp://cache.example", "an S3 endpoint is"},
        {"s3://ID@team/../other", "an S3 URL is"},
        {"s3://ID@team?secret=hunter2", "an S3 URL is"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *read = read_url(cases[i][0]);

        if (!startswith(read, cases[i][1]) || strstr(read, "hunter2"))
            fail_msg("%s: %s", cases[i][0], read);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_keys_are_sha256_of_unambiguous_fields),
        SCRATCH_TEST(test_the_released_entry_opens),
        SCRATCH_TEST(test_every_cut_and_flip_is_damage),
        SCRATCH_TEST(test_a_right_checksum_does_not_unbound_the_parser),
        SCRATCH_TEST(test_only_a_trusted_whole_entry_opens_at_its_address),
        SCRATCH_TEST(test_a_lease_counts_if_trusted_and_fresh),
        SCRATCH_TEST(test_key_files_as_people_save_them),
        SCRATCH_TEST(test_an_action_result_may_gain_fields),
        SCRATCH_TEST(test_urls),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
