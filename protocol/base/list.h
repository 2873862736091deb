#pragma once

/* An intrusive, circular, doubly linked list. An unlinked node points at itself. */

#include "protocol/base/base.h"

typedef struct List {
    struct List *next, *previous;
} List;

static inline void list_init(List *list) {
    list->next = list->previous = list;
}

static inline bool list_is_empty(const List *list) {
    return list->next == list;
}

static inline void list_insert_before(List *place, List *node) {
    node->next = place;
    node->previous = place->previous;
    place->previous->next = node;
    place->previous = node;
}

static inline void list_append(List *list, List *node) {
    list_insert_before(list, node);
}

static inline void list_unlink(List *node) {
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

#define list_first(list, type, member)                                                             \
    (list_is_empty(list) ? NULL : container_of((list)->next, type, member))

/* The body may unlink or free the current item, and no other. */
#define list_foreach(type, item, list, member)                                                     \
    for (type *item = container_of((list)->next, type, member),                                    \
              *item##_next = container_of((list)->next->next, type, member);                       \
         &(item)->member != (list);                                                                \
         (item) = item##_next, item##_next = container_of((item)->member.next, type, member))
