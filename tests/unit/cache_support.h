#pragma once

/* What the tests of the cache share. */

#include "cache/disk/disk.h"
#include "protocol/base/arena.h"
#include "tests/unit/unit.h"

#define ROOMY ((TierLimits){.bytes = GIB, .entries = 1000000})

/* A test's own folder, and an arena for its paths and values. Both go when it ends. */
extern const char *scratch;
extern Arena scratch_arena;

int scratch_set_up(void **state);
int scratch_tear_down(void **state);
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_set_up, scratch_tear_down)

const char *scratch_path(const char *name);
/* Returns the path. */
const char *scratch_file(const char *name, Bytes content);
Bytes content_of(const char *path);
bool exists(const char *path);
/* Below the scratch folder. */
size_t count_files(void);

/* From the sequence that `scratch_set_up` seeds. */
unsigned random_below(unsigned bound);
/* They do not compress. */
Bytes random_bytes(size_t size);

Address numbered_address(const char *domain, uint32_t owner, unsigned number);
const char *entry_path(Address address);

/* In the scratch folder, and scanned. */
DiskTier *open_tier(TierLimits limits);
void put(DiskTier *tier, Address address, Bytes value);
/* Whether it hits. A hit with other bytes or another owner fails the test. */
bool hits(DiskTier *tier, Address address, Bytes value);

DEFINE_CLEANUP(DiskTier *, disk_tier_free)
