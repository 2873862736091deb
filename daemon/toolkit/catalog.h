#pragma once

/*
 * The toolkits that the daemon has loaded, and the choice among them. A private daemon loads any
 * that its owner names. A shared one only compares a client's words with its configured ones.
 */

#include "daemon/config/config.h"
#include "daemon/toolkit/check.h"

typedef struct Catalog {
    uv_loop_t *loop;
    const Config *config;
    List toolkits; /* least recently used first */
} Catalog;

void catalog_init(Catalog *catalog, uv_loop_t *loop, const Config *config);
/* Also takes a new configuration: every toolkit is loaded anew when it is next wanted. */
void catalog_reset(Catalog *catalog, const Config *config);

/*
 * Lends the toolkit that the request asks for, as its files were at the waiter's time or later.
 * -EAGAIN: the waiter will be woken, to ask again. Another failure sets the status and message of
 * `refusal`.
 */
int catalog_choose(Catalog *catalog, const CompileRequest *request, ToolkitWaiter *waiter,
                   Toolkit **toolkit, CompileReply *refusal, Arena *arena);
/* The same for the configured toolkit at this index, which may be hung. NULL: wait. */
Toolkit *catalog_configured(Catalog *catalog, size_t index, ToolkitWaiter *waiter);
Toolkit *catalog_by_id(Catalog *catalog, uint64_t id);
