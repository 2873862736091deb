#pragma once

/*
 * A connection to Redis. hiredis writes the commands and parses the replies, but the socket is
 * ours: its own is inherited by workers, and times each read, so that a trickle never times out.
 */

#include <hiredis/hiredis.h>

#include "cache/remote/socket.h"
#include "cache/remote/store.h"

#define REDIS_MAX_BATCH 3

/* Commands that go out together, and then their replies. Zero is empty. */
typedef struct RedisBatch {
    Buffer commands;
    size_t count;
    redisReply *replies[REDIS_MAX_BATCH];
} RedisBatch;

void redis_batch_deinit(RedisBatch *batch);
/* The format is hiredis's: spaces part the arguments, and %b takes a pointer and a size. */
void redis_batch_add(RedisBatch *batch, const char *format, ...);

typedef struct RedisLink {
    Store store;
    redisReader *reader; /* NULL while there is no connection */
    int fd;
    SSL *tls; /* or NULL */
    redisReplyObjectFunctions functions;
    Deadline deadline;
} RedisLink;

/* Connects and logs in if need be. A batch may run twice. A reply that is an error is no failure.
 */
int redis_link_run(RedisLink *link, RedisBatch *batch, uint64_t timeout_ms);
void redis_link_close(RedisLink *link);
/* Fails with `error`, for a reply that is not what the command gives. */
int redis_link_fail(RedisLink *link, int error, const char *command, const redisReply *reply);
