#include "tests/unit/cache_support.h"

#include <ftw.h>

#include "protocol/base/io.h"

const char *scratch;
Arena scratch_arena = {.exhausted = abort};

static unsigned seed;
static size_t file_count;

int scratch_set_up(void **state) {
    (void)state;
    seed = 1;
    scratch = mkdtemp(arena_strdup(&scratch_arena, "/tmp/nvvmd-cache-XXXXXX"));
    return scratch ? 0 : -1;
}

int scratch_tear_down(void **state) {
    int r = remove_tree(scratch);

    (void)state;
    arena_deinit(&scratch_arena);
    scratch_arena = (Arena){.exhausted = abort};
    return r;
}

const char *scratch_path(const char *name) {
    return arena_printf(&scratch_arena, "%s/%s", scratch, name);
}

const char *scratch_file(const char *name, Bytes content) {
    const char *path = scratch_path(name);

    assert_int_equal(write_file_atomically(path, content, 0600), 0);
    return path;
}

Bytes content_of(const char *path) {
    _cleanup_(buffer_deinit) Buffer content = {0};

    assert_int_equal(read_file(path, GIB, &content), 0);
    return BYTES(arena_copy(&scratch_arena, buffer_bytes(&content)), content.size);
}

bool exists(const char *path) {
    struct stat status;

    return lstat(path, &status) == 0;
}

static int count_file(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)path, (void)status, (void)place;
    file_count += kind == FTW_F || kind == FTW_SL;
    return 0;
}

size_t count_files(void) {
    file_count = 0;
    assert_int_equal(nftw(scratch, count_file, 8, FTW_PHYS), 0);
    return file_count;
}

unsigned random_below(unsigned bound) {
    return (unsigned)rand_r(&seed) % bound;
}

Bytes random_bytes(size_t size) {
    uint8_t *data = arena_alloc(&scratch_arena, size + 1);

    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)random_below(256);
    return BYTES(data, size);
}

Address numbered_address(const char *domain, uint32_t owner, unsigned number) {
    Address address = {.owner = owner, .key = digest_of(BYTES(&number, sizeof(number)))};

    assert_true(address_set_domain(&address, bytes_of_string(domain)));
    return address;
}

const char *entry_path(Address address) {
    char hex[DIGEST_HEX_SIZE];

    bytes_to_hex(digest_bytes(&address.key), hex);
    return arena_printf(&scratch_arena, "%s/entries/%s/%.2s/%s", scratch, address.domain, hex, hex);
}

DiskTier *open_tier(TierLimits limits) {
    DiskTier *tier = disk_tier_new(scratch, limits);

    assert_non_null(tier);
    disk_tier_scan(tier);
    return tier;
}

void put(DiskTier *tier, Address address, Bytes value) {
    assert_int_equal(disk_tier_put(tier, &address, value), 0);
}

bool hits(DiskTier *tier, Address address, Bytes value) {
    uint32_t owner = OWNER_ANY;
    _cleanup_(blob_unrefp) Blob *found = disk_tier_get(tier, &address, &owner);

    if (!found)
        return false;
    assert_true(bytes_equal(blob_bytes(found), value));
    assert_int_equal(owner, address.owner);
    return true;
}
