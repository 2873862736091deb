#pragma once

/*
 * An intrusive hash table with chaining. It knows hashes, not keys: a look-up walks the items with
 * one hash, and the caller compares. Zero is empty. An insertion cannot fail, since a table that
 * finds no memory to grow in only gets slower.
 */

#include "protocol/base/bytes.h"

typedef struct TableNode {
    struct TableNode *next;
    uint64_t hash;
} TableNode;

typedef struct Table {
    TableNode **buckets;
    TableNode *only_bucket; /* while there are no others */
    size_t mask, count;
} Table;

/* XXH3, seeded anew in each process. Pass an earlier hash as `previous` to join fields, else 0. */
uint64_t table_hash(Bytes bytes, uint64_t previous);

/* Leaves the items alone. */
void table_deinit(Table *table);
void table_insert(Table *table, TableNode *node, uint64_t hash);
/* The node must be in the table. */
void table_remove(Table *table, TableNode *node);

TableNode *table_first_match(const Table *table, uint64_t hash);
TableNode *table_next_match(const TableNode *node);

/* An item's address from its node's, keeping NULL. */
static inline void *table_item(TableNode *node, size_t offset) {
    return node ? (char *)node - offset : NULL;
}

/* Visits the items with this hash. The body may change the table only if it then leaves. */
#define table_foreach_match(type, item, table, hash, member)                                       \
    for (type *item = table_item(table_first_match((table), (hash)), offsetof(type, member));      \
         (item); (item) = table_item(table_next_match(&(item)->member), offsetof(type, member)))
