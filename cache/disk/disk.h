#pragma once

/*
 * The disk tier: one compressed, checksummed file an entry, least recently used out first. Any
 * thread may call it. Calls block unless they say otherwise.
 */

#include "cache/blob.h"
#include "cache/disk/entry_files.h"

typedef struct DiskTier DiskTier;

/*
 * Returns at once; a thread of its own indexes what is there, and look-ups work meanwhile. A folder
 * that cannot be made or written gives a tier whose puts fail. NULL without memory.
 */
DiskTier *disk_tier_new(const char *folder, TierLimits limits);
void disk_tier_free(DiskTier *tier);

/* NULL for an entry that is missing or damaged. Sets `owner` to the one who stored it. */
Blob *disk_tier_get(DiskTier *tier, const Address *address, uint32_t *owner);
int disk_tier_put(DiskTier *tier, const Address *address, Bytes value);
/* As disk_tier_get(), but not counted as a use. */
Blob *disk_tier_peek(DiskTier *tier, const Address *address);
/* Visits the entries' addresses, without owners, as entry_files_walk() does. */
void disk_tier_walk(DiskTier *tier, const Address *after, EntryVisitor *visit, void *context);
/* Brings the index up to date with what others have done to the folder. */
void disk_tier_scan(DiskTier *tier);
/* Returns how many entries went. */
uint64_t disk_tier_clear(DiskTier *tier, uint32_t owner);

typedef struct DiskCheck {
    uint64_t checked, damaged;
} DiskCheck;

/* Reads every entry of the owner, and removes the damaged ones. */
DiskCheck disk_tier_verify(DiskTier *tier, uint32_t owner);

/* These three do no I/O and wait for none, so an event loop may call them. */

/* Counts a use of an entry that was served from memory. */
void disk_tier_touch(DiskTier *tier, const Address *address);
void disk_tier_set_limits(DiskTier *tier, TierLimits limits);
TierUsage disk_tier_usage(DiskTier *tier, uint32_t owner);
