/* Both tiers against a model that is too plain to be wrong, under random operations. */

#include "cache/entry.h"
#include "cache/memory.h"
#include "cache/table.h"
#include "tests/unit/cache_support.h"

#define SLOTS 48
#define OWNERS 4

typedef struct Slot {
    Address address;
    Bytes value;
    uint64_t size, used; /* used is 0 while it is empty */
} Slot;

typedef struct Model {
    Slot slots[SLOTS];
    TierLimits limits;
    uint64_t clock, evictions;
    MemoryTier *memory; /* one of these is under test */
    DiskTier *disk;
} Model;

static bool belongs_to(const Slot *slot, uint32_t owner) {
    return slot->used > 0 && (owner == OWNER_ANY || slot->address.owner == owner);
}

static TierUsage model_usage(const Model *model, uint32_t owner) {
    TierUsage usage = {0};

    for (const Slot *slot = model->slots; slot < model->slots + SLOTS; slot++)
        if (belongs_to(slot, owner)) {
            usage.bytes += slot->size;
            usage.entries++;
        }
    return usage;
}

static void model_drop_oldest(Model *model, uint32_t owner) {
    size_t oldest = SLOTS;

    for (size_t i = 0; i < SLOTS; i++)
        if (belongs_to(&model->slots[i], owner) &&
            (oldest == SLOTS || model->slots[i].used < model->slots[oldest].used))
            oldest = i;
    model->slots[oldest % SLOTS].used = 0;
    model->evictions++;
}

static void model_evict(Model *model) {
    TierLimits limits = model->limits;

    for (uint32_t owner = 0; limits.owner_bytes > 0 && owner < OWNERS; owner++)
        while (model_usage(model, owner).bytes > limits.owner_bytes)
            model_drop_oldest(model, owner);
    while (model_usage(model, OWNER_ANY).bytes > limits.bytes ||
           model_usage(model, OWNER_ANY).entries > limits.entries)
        model_drop_oldest(model, OWNER_ANY);
}

static bool model_fits(const Model *model, uint64_t size) {
    return model->limits.entries > 0 && size <= model->limits.bytes &&
           (model->limits.owner_bytes == 0 || size <= model->limits.owner_bytes);
}

static void do_put(Model *model, Slot *slot) {
    Slot next = {slot->address, random_bytes(random_below(random_below(8) ? 500 : 4000)), 0,
                 ++model->clock};

    next.address.owner = random_below(OWNERS);
    if (model->memory) {
        _cleanup_(blob_unrefp) Blob *blob = blob_copy(next.value);

        memory_tier_put(model->memory, next.address.domain, next.address.owner,
                        digest_bytes(&next.address.key), blob);
        next.size = DIGEST_SIZE + next.value.size;
        slot->used = 0;
    } else {
        _cleanup_(buffer_deinit) Buffer entry = {0};

        entry_write(&entry, &next.address, next.value);
        next.size = entry.size;
        assert_int_equal(disk_tier_put(model->disk, &next.address, next.value),
                         model_fits(model, next.size) ? 0 : -EFBIG);
    }
    if (model_fits(model, next.size))
        *slot = next;
}

static void do_get(Model *model, Slot *slot) {
    if (model->memory) {
        _cleanup_(blob_unrefp) Blob *found =
            memory_tier_get(model->memory, slot->address.domain, digest_bytes(&slot->address.key));

        assert_int_equal(found && bytes_equal(blob_bytes(found), slot->value), slot->used > 0);
        assert_true(!found || slot->used > 0);
    } else if (random_below(2)) {
        assert_int_equal(hits(model->disk, slot->address, slot->value), slot->used > 0);
    } else {
        disk_tier_touch(model->disk, &slot->address);
    }
    if (slot->used > 0)
        slot->used = ++model->clock;
}

static void do_clear(Model *model, uint32_t owner) {
    if (model->memory)
        memory_tier_clear(model->memory, owner);
    else
        assert_int_equal(disk_tier_clear(model->disk, owner), model_usage(model, owner).entries);
    for (Slot *slot = model->slots; slot < model->slots + SLOTS; slot++)
        if (belongs_to(slot, owner))
            slot->used = 0;
}

static void do_set_limits(Model *model) {
    model->limits = (TierLimits){.bytes = random_below(16000),
                                 .entries = random_below(SLOTS),
                                 .owner_bytes = random_below(2) ? random_below(5000) : 0};
    if (model->memory) {
        memory_tier_set_limits(model->memory, model->limits);
    } else {
        disk_tier_set_limits(model->disk, model->limits);
        disk_tier_scan(model->disk);
    }
}

static void do_something(Model *model) {
    Slot *slot = &model->slots[random_below(SLOTS)];
    unsigned roll = random_below(100);

    if (roll < 45) {
        do_put(model, slot);
    } else if (roll < 94) {
        do_get(model, slot);
    } else if (roll < 95) {
        do_clear(model, random_below(4) ? random_below(OWNERS) : OWNER_ANY);
    } else if (roll < 97) {
        do_set_limits(model);
    } else if (model->disk) {
        disk_tier_free(model->disk);
        model->disk = open_tier(model->limits);
    }
    model_evict(model);
}

static void assert_usage(Model *model, uint32_t owner) {
    TierUsage usage = model->memory ? memory_tier_usage(model->memory, owner)
                                    : disk_tier_usage(model->disk, owner);

    assert_int_equal(usage.bytes, model_usage(model, owner).bytes);
    assert_int_equal(usage.entries, model_usage(model, owner).entries);
}

static void run_model(Model *model, unsigned operations) {
    /* Each key is in two domains, which must not meet. */
    for (unsigned i = 0; i < SLOTS; i++)
        model->slots[i].address = numbered_address(i % 2 ? "odd" : "even", 0, i / 2);
    while (operations-- > 0) {
        do_something(model);
        assert_usage(model, OWNER_ANY);
        assert_usage(model, random_below(OWNERS));
    }
    assert_true(model->evictions > 100);
}

static void test_memory_follows_the_model(void **state) {
    Model model = {.limits = ROOMY, .memory = memory_tier_new(ROOMY)};

    (void)state;
    run_model(&model, 50000);
    assert_int_equal(memory_tier_usage(model.memory, OWNER_ANY).evictions, model.evictions);
    memory_tier_free(model.memory);
}

static void test_disk_follows_the_model_through_restarts(void **state) {
    Model model = {.limits = ROOMY, .disk = open_tier(ROOMY)};

    (void)state;
    run_model(&model, 3000);
    disk_tier_free(model.disk);
    assert_int_equal(count_files(), model_usage(&model, OWNER_ANY).entries);
}

static void test_table_finds_all_of_a_hash_as_it_grows(void **state) {
    struct Item {
        bool present;
        TableNode node;
    } items[1000] = {0};
    const size_t hashes = 250;
    Table table = {0};

    (void)state;
    for (int step = 0; step < 20000; step++) {
        size_t i = random_below(ARRAY_SIZE(items)), found = 0, expected = 0;

        items[i].present = !items[i].present;
        if (items[i].present)
            table_insert(&table, &items[i].node, i % hashes * 64);
        else
            table_remove(&table, &items[i].node);
        table_foreach_match (struct Item, item, &table, i % hashes * 64, node)
            found += (size_t)(item - items) + 1;
        for (size_t j = i % hashes; j < ARRAY_SIZE(items); j += hashes)
            expected += items[j].present ? j + 1 : 0;
        assert_int_equal(found, expected);
    }
    table_deinit(&table);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_memory_follows_the_model),
        SCRATCH_TEST(test_disk_follows_the_model_through_restarts),
        SCRATCH_TEST(test_table_finds_all_of_a_hash_as_it_grows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
