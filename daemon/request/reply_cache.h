#pragma once

/*
 * The whole request's key is its own bytes. A memo keeps the finished reply under them, so a repeat
 * is one look-up and one write, with no parsing, no SHA-256 and no copy.
 */

#include "daemon/server/connection.h"

typedef struct MemoFacts {
    uint64_t toolkit_id;
    ToolSet tools; /* those that must not have changed */
    Status status;
    uint64_t worker_usec;
} MemoFacts;

/* False if there is no memo, and the request has to be planned. */
bool memo_answer(Connection *connection, const Command *command);

bool memo_can_keep(Bytes request, size_t output_size);
/* `name` and `parts` are for explain_remember(), which a hit has to call as a miss does. */
void memo_keep(const Connection *connection, const char *domain, Bytes request, const Frame *reply,
               MemoFacts facts, const char *name, Bytes parts);
