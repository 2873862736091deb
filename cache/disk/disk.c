/*
 * The folder is the truth, and the index follows it. A keeper thread scans the folder at the start,
 * and again whenever a good share of the limits has been written, which is how daemons on one
 * folder learn of each other's files. It also saves the times of uses that did no I/O.
 *
 * Locks are taken in this order: `scanning`, one of `file_locks`, `lock`. The last is never held
 * during I/O.
 */

#include "cache/disk/disk.h"

#include <stdio.h>

#include "cache/disk/index.h"
#include "cache/entry.h"
#include "cache/thread.h"
#include "protocol/base/clock.h"
#include "protocol/base/io.h"

/* Who pays for a file that is too damaged to tell. */
#define OWNER_UNKNOWN (OWNER_ANY - 1)
/* Another daemon on the folder can overfill it by this fraction of the limits. */
#define SCAN_EVERY_FRACTION 8
/* A hot entry's time is saved this often, which is also what SIGKILL can lose of the order. */
#define SAVE_DELAY_USEC 2000000
/* After this many files, a scan leaves the processor and the disk to a daemon that is starting. */
#define EARLY_SCAN_FILES 1000
#define START_USEC 500000

struct DiskTier {
    char *root;
    pthread_t keeper;
    atomic_bool stopping;
    uint64_t started_at;
    pthread_mutex_t scanning;
    uint64_t files_scanned;
    /* By key: held while a file and its record change together. */
    pthread_mutex_t file_locks[64];

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t wake;
    DiskIndex index;
    uint64_t clock;
    TierUsage written; /* since the last scan began */
    bool scan_wanted, eviction_wanted;
    Buffer unsaved; /* the Address of each record that is so marked */
    uint64_t save_at;
};

static pthread_mutex_t *file_lock(DiskTier *tier, const Address *address) {
    return &tier->file_locks[address->key.bytes[1] % ARRAY_SIZE(tier->file_locks)];
}

/* The time of day, but never the same twice. */
static uint64_t tick(DiskTier *tier) {
    LOCK(&tier->lock);
    tier->clock = MAX(tier->clock + 1, time_of_day_nsec());
    return tier->clock;
}

static void note(DiskTier *tier, const Address *address, EntryFile file) {
    LOCK(&tier->lock);
    disk_index_note(&tier->index, address, file.size, file.used);
}

static void forget(DiskTier *tier, const Address *address) {
    LOCK(&tier->lock);
    disk_index_forget(&tier->index, address);
}

/* A copy of what the index knows of a file: all zero if nothing. */
static LruItem look_up(DiskTier *tier, const Address *address) {
    LOCK(&tier->lock);
    const DiskRecord *record = disk_index_find(&tier->index, address);

    return record ? record->item : (LruItem){0};
}

/* Removes the file, unless it was used after `used`. Returns whether one went. */
static bool remove_unless_used(DiskTier *tier, const Address *address, uint64_t used) {
    LOCK(file_lock(tier, address));

    if (look_up(tier, address).used > used)
        return false;
    forget(tier, address);
    return entry_file_remove(tier->root, address) == 0;
}

/* With `lock` held, which it lets go of meanwhile. */
static bool remove_item(DiskTier *tier, const LruItem *item) {
    Address address = disk_index_address(&tier->index, item);
    uint64_t used = item->used;

    pthread_mutex_unlock(&tier->lock);

    bool removed = remove_unless_used(tier, &address, used);

    pthread_mutex_lock(&tier->lock);
    return removed;
}

/* Safe before a scan has ended: what a part of the files pushes out, all of them would. */
static void evict(DiskTier *tier) {
    LOCK(&tier->lock);

    for (LruItem *victim; !tier->stopping && (victim = lru_victim(&tier->index.lru));)
        if (remove_item(tier, victim))
            tier->index.lru.usage.evictions++;
}

static uint32_t read_owner(int fd) {
    uint8_t prefix[ENTRY_PREFIX_SIZE];
    uint32_t owner;

    if (read_exactly(fd, prefix, sizeof(prefix)) < 0 ||
        !entry_peek_owner(BYTES(prefix, sizeof(prefix)), &owner))
        return OWNER_UNKNOWN;
    return owner;
}

/* Opens only the files that are new to the index. */
static void index_file(DiskTier *tier, Address address) {
    LOCK(file_lock(tier, &address));
    LruItem known = look_up(tier, &address);
    EntryFile file;

    if (known.used > 0) {
        if (entry_file_stat(tier->root, &address, &file) < 0)
            return;
        address.owner = known.owner;
    } else {
        _cleanup_close_ int fd = entry_file_open(tier->root, &address, &file);

        if (fd < 0)
            return;
        address.owner = read_owner(fd);
    }
    /* A file from the future would outlive all others. */
    if (file.used > tick(tier)) {
        file.used = tick(tier);
        entry_file_set_used(tier->root, &address, file.used);
    }
    note(tier, &address, file);
}

static bool scan_file(void *context, const Address *address) {
    DiskTier *tier = context;

    if (++tier->files_scanned == EARLY_SCAN_FILES)
        while (!tier->stopping && now_usec() < tier->started_at + START_USEC)
            usleep(START_USEC / 50);
    index_file(tier, *address);
    return !tier->stopping;
}

static void begin_scan(DiskTier *tier) {
    LOCK(&tier->lock);
    tier->scan_wanted = false;
    tier->written = (TierUsage){0};
    disk_index_begin_round(&tier->index);
}

static void scan(DiskTier *tier) {
    LOCK(&tier->scanning);

    begin_scan(tier);
    if (entry_files_walk(tier->root, NULL, scan_file, tier)) {
        LOCK(&tier->lock);
        disk_index_end_round(&tier->index);
    }
}

void disk_tier_scan(DiskTier *tier) {
    scan(tier);
    evict(tier);
}

static void save_time(DiskTier *tier, const Address *address) {
    LOCK(file_lock(tier, address));
    uint64_t used;

    {
        LOCK(&tier->lock);
        DiskRecord *record = disk_index_find(&tier->index, address);

        if (!record)
            return;
        record->unsaved = false;
        used = record->item.used;
    }
    entry_file_set_used(tier->root, address, used);
}

static void save_times(DiskTier *tier) {
    _cleanup_(buffer_deinit) Buffer unsaved = {0};

    {
        LOCK(&tier->lock);
        unsaved = TAKE(tier->unsaved, (Buffer){0});
        tier->save_at = NEVER;
    }
    for (size_t i = 0; i < unsaved.size / sizeof(Address); i++)
        save_time(tier, (const Address *)unsaved.data + i);
}

/* Returns whether the chores include a scan. */
static bool wait_for_chores(DiskTier *tier) {
    LOCK(&tier->lock);

    while (!tier->stopping && !tier->scan_wanted && !tier->eviction_wanted &&
           now_usec() < tier->save_at)
        condition_wait_until(&tier->wake, &tier->lock, tier->save_at);
    tier->eviction_wanted = false;
    return tier->scan_wanted;
}

static void *keep(void *context) {
    DiskTier *tier = context;

    while (!tier->stopping) {
        if (wait_for_chores(tier))
            scan(tier);
        evict(tier);
        save_times(tier);
    }
    return NULL;
}

DiskTier *disk_tier_new(const char *folder, TierLimits limits) {
    _cleanup_free_ DiskTier *tier = malloc(sizeof(*tier));
    _cleanup_free_ char *root = NULL;

    if (!tier || asprintf(&root, "%s/entries", folder) < 0)
        return NULL;
    *tier = (DiskTier){
        .root = root,
        .started_at = now_usec(),
        .scanning = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .index.lru.limits = limits,
        .scan_wanted = true,
        .save_at = NEVER,
    };
    for (size_t i = 0; i < ARRAY_SIZE(tier->file_locks); i++)
        pthread_mutex_init(&tier->file_locks[i], NULL);
    if (thread_start(&tier->keeper, "nvvmd-disk", keep, tier) < 0)
        return NULL;
    root = NULL;
    return TAKE_PTR(tier);
}

void disk_tier_free(DiskTier *tier) {
    if (!tier)
        return;
    {
        LOCK(&tier->lock);
        tier->stopping = true;
        pthread_cond_signal(&tier->wake);
    }
    pthread_join(tier->keeper, NULL);
    save_times(tier);
    disk_index_deinit(&tier->index);
    free(tier->root);
    free(tier);
}

/* With the file's lock held. Sets the owner. Damage, and only that, removes the file. */
static int load(DiskTier *tier, Address *address, EntryFile *file, Blob **value) {
    int r = entry_file_read(tier->root, address, file, value);

    if (r == -EBADMSG) {
        entry_file_remove(tier->root, address);
        LOCK(&tier->lock);
        tier->index.lru.usage.damaged++;
    }
    if (r == -EBADMSG || r == -ENOENT)
        forget(tier, address);
    return r;
}

Blob *disk_tier_get(DiskTier *tier, const Address *address, uint32_t *owner) {
    LOCK(file_lock(tier, address));
    Address found = *address;
    Blob *value = NULL;
    EntryFile file;

    if (load(tier, &found, &file, &value) < 0)
        return NULL;
    file.used = tick(tier);
    entry_file_set_used(tier->root, address, file.used);
    note(tier, &found, file);
    *owner = found.owner;
    return value;
}

static int peek(DiskTier *tier, Address address, Blob **value) {
    LOCK(file_lock(tier, &address));
    return load(tier, &address, &(EntryFile){0}, value);
}

Blob *disk_tier_peek(DiskTier *tier, const Address *address) {
    Blob *value = NULL;

    peek(tier, *address, &value);
    return value;
}

static bool has_room_for(DiskTier *tier, size_t size) {
    LOCK(&tier->lock);
    return lru_has_room_for(&tier->index.lru, size);
}

static int write_file(DiskTier *tier, const Address *address, Bytes bytes) {
    _cleanup_(entry_draft_deinit) EntryDraft draft = ENTRY_DRAFT_INIT;
    int r = entry_draft_write(&draft, tier->root, address, bytes);

    if (r < 0)
        return r;

    LOCK(file_lock(tier, address));
    EntryFile file = {.size = bytes.size, .used = tick(tier)};

    r = entry_draft_publish(&draft, tier->root, address, file.used);
    if (r == 0)
        note(tier, address, file);
    return r;
}

static void count_write(DiskTier *tier, size_t size, int result) {
    LOCK(&tier->lock);
    Lru *lru = &tier->index.lru;

    if (result < 0) {
        lru->usage.write_errors++;
        return;
    }
    tier->written.bytes += size;
    tier->written.entries++;
    if (tier->written.bytes > lru->limits.bytes / SCAN_EVERY_FRACTION ||
        tier->written.entries > lru->limits.entries / SCAN_EVERY_FRACTION) {
        tier->scan_wanted = true;
        pthread_cond_signal(&tier->wake);
    }
}

int disk_tier_put(DiskTier *tier, const Address *address, Bytes value) {
    _cleanup_(buffer_deinit) Buffer bytes = {0};
    int r = entry_write(&bytes, address, value);

    if (r == 0 && !has_room_for(tier, bytes.size))
        return -EFBIG;
    if (r == 0)
        r = write_file(tier, address, buffer_bytes(&bytes));
    count_write(tier, bytes.size, r);
    evict(tier);
    return r;
}

void disk_tier_walk(DiskTier *tier, const Address *after, EntryVisitor *visit, void *context) {
    entry_files_walk(tier->root, after, visit, context);
}

uint64_t disk_tier_clear(DiskTier *tier, uint32_t owner) {
    scan(tier);

    /* What comes in meanwhile stays, or a busy daemon would never finish. */
    uint64_t start = tick(tier), removed = 0;
    LOCK(&tier->lock);

    for (LruItem *item; (item = lru_oldest(&tier->index.lru, owner)) && item->used < start;)
        removed += remove_item(tier, item);
    return removed;
}

typedef struct Verification {
    DiskTier *tier;
    uint32_t owner;
    DiskCheck check;
} Verification;

static bool verify_file(void *context, const Address *address) {
    Verification *verification = context;
    _cleanup_(blob_unrefp) Blob *value = NULL;
    LruItem known = look_up(verification->tier, address);

    if (verification->owner != OWNER_ANY && (known.used == 0 || known.owner != verification->owner))
        return true;

    int r = peek(verification->tier, *address, &value);

    verification->check.checked += r == 0 || r == -EBADMSG;
    verification->check.damaged += r == -EBADMSG;
    return true;
}

DiskCheck disk_tier_verify(DiskTier *tier, uint32_t owner) {
    Verification verification = {.tier = tier, .owner = owner};

    scan(tier);
    entry_files_walk(tier->root, NULL, verify_file, &verification);
    return verification.check;
}

void disk_tier_touch(DiskTier *tier, const Address *address) {
    uint64_t now = tick(tier);
    LOCK(&tier->lock);
    DiskRecord *record = disk_index_find(&tier->index, address);

    if (!record)
        return;
    lru_touch(&tier->index.lru, &record->item, now);
    if (record->unsaved)
        return;
    buffer_add(&tier->unsaved, BYTES(address, sizeof(*address)));
    record->unsaved = !tier->unsaved.failed;
    if (tier->save_at == NEVER) {
        tier->save_at = now_usec() + SAVE_DELAY_USEC;
        pthread_cond_signal(&tier->wake);
    }
}

void disk_tier_set_limits(DiskTier *tier, TierLimits limits) {
    LOCK(&tier->lock);
    tier->index.lru.limits = limits;
    tier->eviction_wanted = true;
    pthread_cond_signal(&tier->wake);
}

TierUsage disk_tier_usage(DiskTier *tier, uint32_t owner) {
    LOCK(&tier->lock);
    return lru_usage(&tier->index.lru, owner);
}
