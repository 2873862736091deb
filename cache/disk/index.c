#include "cache/disk/index.h"

static uint64_t hash_of(const Address *address) {
    return table_hash(digest_bytes(&address->key), table_hash(bytes_of_string(address->domain), 0));
}

static void drop(DiskIndex *index, LruItem *item) {
    DiskRecord *record = container_of(item, DiskRecord, item);

    index->unseen -= record->round != index->round;
    lru_remove(&index->lru, item);
    table_remove(&index->table, &record->node);
    free(record);
}

/* Drops every record, or only those that this round has not seen. */
static void drop_many(DiskIndex *index, bool only_unseen) {
    size_t count = index->lru.usage.entries;
    _cleanup_free_ LruItem **items = calloc(count + 1, sizeof(LruItem *));

    if (!items)
        return;
    lru_list(&index->lru, items);
    /* From the back, where leaving a heap costs nothing. */
    while (count-- > 0)
        if (!only_unseen || container_of(items[count], DiskRecord, item)->round != index->round)
            drop(index, items[count]);
}

void disk_index_deinit(DiskIndex *index) {
    drop_many(index, false);
    lru_deinit(&index->lru);
    table_deinit(&index->table);
    arena_deinit(&index->arena);
}

DiskRecord *disk_index_find(const DiskIndex *index, const Address *address) {
    table_foreach_match (DiskRecord, record, &index->table, hash_of(address), node)
        if (digest_equal(&record->key, &address->key) &&
            streq(index->domains.items[record->domain], address->domain))
            return record;
    return NULL;
}

Address disk_index_address(const DiskIndex *index, const LruItem *item) {
    const DiskRecord *record = container_of(item, DiskRecord, item);
    Address address = {.owner = item->owner, .key = record->key};

    address_set_domain(&address, bytes_of_string(index->domains.items[record->domain]));
    return address;
}

/* Searches from the back, since a scan asks for the newest domain over and over. */
static ssize_t intern_domain(DiskIndex *index, const char *domain) {
    for (size_t i = index->domains.count; i-- > 0;)
        if (streq(index->domains.items[i], domain))
            return (ssize_t)i;

    const char *copy = arena_strdup(&index->arena, domain);
    const char **place = copy ? array_push(&index->arena, &index->domains) : NULL;

    if (!place)
        return -ENOMEM;
    *place = copy;
    return place - index->domains.items;
}

static void add(DiskIndex *index, const Address *address, LruItem item) {
    ssize_t domain = intern_domain(index, address->domain);
    DiskRecord *record = domain >= 0 ? malloc(sizeof(*record)) : NULL;

    if (!record)
        return;
    *record = (DiskRecord){
        .item = item, .domain = (uint32_t)domain, .round = index->round, .key = address->key};
    if (lru_add(&index->lru, &record->item) < 0)
        free(record);
    else
        table_insert(&index->table, &record->node, hash_of(address));
}

void disk_index_note(DiskIndex *index, const Address *address, uint64_t size, uint64_t used) {
    DiskRecord *record = disk_index_find(index, address);
    LruItem item = {.used = used, .size = (uint32_t)MIN(size, UINT32_MAX), .owner = address->owner};

    if (record && record->item.size == item.size && record->item.owner == item.owner) {
        index->unseen -= record->round != index->round;
        record->round = index->round;
        lru_touch(&index->lru, &record->item, used);
        return;
    }
    if (record)
        drop(index, &record->item);
    add(index, address, item);
}

void disk_index_forget(DiskIndex *index, const Address *address) {
    DiskRecord *record = disk_index_find(index, address);

    if (record)
        drop(index, &record->item);
}

void disk_index_begin_round(DiskIndex *index) {
    if (index->unseen > 0) /* the last round was cut short, and goes on */
        return;
    index->round = !index->round;
    index->unseen = index->lru.usage.entries;
}

void disk_index_end_round(DiskIndex *index) {
    if (index->unseen > 0)
        drop_many(index, true);
}
