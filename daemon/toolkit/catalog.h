#pragma once

/*
 * The toolkits that the daemon has loaded, and the choice among them. A private daemon loads any
 * that its owner names. A shared one only compares a client's words with its configured ones.
 */

#include "daemon/config/config.h"
#include "daemon/toolkit/toolkit.h"

typedef struct CatalogWaiter {
    List link;
    void (*wake)(struct CatalogWaiter *waiter);
} CatalogWaiter;

typedef struct Catalog {
    uv_loop_t *loop;
    const Config *config;
    List toolkits; /* least recently used first */
    List waiters;
} Catalog;

void catalog_init(Catalog *catalog, uv_loop_t *loop, const Config *config);
/* Also takes a new configuration: every toolkit is loaded anew when it is next wanted. */
void catalog_reset(Catalog *catalog, const Config *config);

/*
 * Lends the current toolkit that the request asks for. -EAGAIN: one is loading, so wait and ask
 * again. Otherwise a failure sets the status and message of `refusal`.
 */
int catalog_choose(Catalog *catalog, const CompileRequest *request, Toolkit **toolkit,
                   CompileReply *refusal, Arena *arena);
/* Wakes the waiter once, when the next load ends. Unlink it to give up. */
void catalog_wait(Catalog *catalog, CatalogWaiter *waiter);

/* Lends the configured toolkit at this index, which may be loading. NULL past the last. */
Toolkit *catalog_configured(Catalog *catalog, size_t index);
Toolkit *catalog_by_id(Catalog *catalog, uint64_t id);
