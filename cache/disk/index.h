#pragma once

/*
 * What the disk tier knows of its files, in under 100 bytes for each. It serves eviction and
 * figures only: a look-up goes to the folder, so a wrong index never means a wrong answer. It does
 * no I/O and no locking. Zero is empty.
 */

#include "cache/lru.h"
#include "protocol/base/arena.h"

typedef struct DiskRecord {
    TableNode node;
    LruItem item;
    uint32_t domain : 30; /* its place in `domains` */
    uint32_t round : 1;   /* the last round that saw its file */
    uint32_t unsaved : 1; /* used since its file's time was set */
    Digest key;
} DiskRecord;

typedef struct DiskIndex {
    Table table;
    Lru lru;
    Arena arena;
    Strings domains;
    bool round;
    uint64_t unseen; /* records that this round has not seen */
} DiskIndex;

void disk_index_deinit(DiskIndex *index);

DiskRecord *disk_index_find(const DiskIndex *index, const Address *address);
Address disk_index_address(const DiskIndex *index, const LruItem *item);
/* Notes that a file is there. Without memory, it stays unknown until the next round. */
void disk_index_note(DiskIndex *index, const Address *address, uint64_t size, uint64_t used);
void disk_index_forget(DiskIndex *index, const Address *address);

/* A round ends by forgetting the files that were not noted during it. */
void disk_index_begin_round(DiskIndex *index);
void disk_index_end_round(DiskIndex *index);
