#pragma once

/*
 * The whole request's key is its own bytes. This cache keeps the finished reply under them, so a
 * repeat is one look-up and one write, with no parsing, no SHA-256 and no copy.
 */

#include "daemon/server/connection.h"

typedef struct ReplyFacts {
    uint64_t toolkit_id;
    Status status;
    uint64_t worker_usec;
} ReplyFacts;

/* False if no reply is cached, and the request has to be planned. */
bool reply_cache_answer(Connection *connection, const Command *command);

bool reply_cache_can_keep(Bytes request, size_t output_size);
/* `name` and `parts` are for explain_remember(), which a hit has to call as a miss does. */
void reply_cache_put(const Connection *connection, const char *domain, Bytes request,
                     const Frame *reply, ReplyFacts facts, const char *name, Bytes parts);
