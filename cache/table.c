#include "cache/table.h"

#include <unistd.h>
#include <xxhash.h>

#define FIRST_BUCKET_COUNT 16

static uint64_t process_seed;

__attribute__((constructor)) static void choose_seed(void) {
    (void)!getentropy(&process_seed, sizeof(process_seed));
}

uint64_t table_hash(Bytes bytes, uint64_t previous) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, process_seed ^ previous);
}

void table_deinit(Table *table) {
    free(table->buckets);
    *table = (Table){0};
}

static TableNode **bucket_of(Table *table, uint64_t hash) {
    return table->buckets ? &table->buckets[hash & table->mask] : &table->only_bucket;
}

static void grow(Table *table) {
    size_t count = table->buckets ? 2 * (table->mask + 1) : FIRST_BUCKET_COUNT;
    Table grown = {.buckets = calloc(count, sizeof(TableNode *)), .mask = count - 1};

    if (!grown.buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++)
        for (TableNode *node = *bucket_of(table, i), *next; node; node = next) {
            next = node->next;
            node->next = TAKE(grown.buckets[node->hash & grown.mask], node);
        }
    grown.count = table->count;
    free(table->buckets);
    *table = grown;
}

void table_insert(Table *table, TableNode *node, uint64_t hash) {
    if (table->count > table->mask)
        grow(table);

    TableNode **bucket = bucket_of(table, hash);

    *node = (TableNode){.next = *bucket, .hash = hash};
    *bucket = node;
    table->count++;
}

void table_remove(Table *table, TableNode *node) {
    TableNode **link = bucket_of(table, node->hash);

    while (*link != node)
        link = &(*link)->next;
    *link = TAKE_PTR(node->next);
    table->count--;
}

static TableNode *skip_to_match(TableNode *node, uint64_t hash) {
    while (node && node->hash != hash)
        node = node->next;
    return node;
}

TableNode *table_first_match(const Table *table, uint64_t hash) {
    return skip_to_match(table->buckets ? table->buckets[hash & table->mask] : table->only_bucket,
                         hash);
}

TableNode *table_next_match(const TableNode *node) {
    return skip_to_match(node->next, node->hash);
}
