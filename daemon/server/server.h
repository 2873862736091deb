#pragma once

/*
 * What all connections share. The server reads frames and keeps the books on calls; what a frame
 * asks for is up to the handler that its route names.
 */

#include "daemon/engine/engine.h"
#include "daemon/toolkit/catalog.h"
#include "daemon/util/channel.h"

typedef struct Connection Connection;

/* A request's frame, and its metadata if that is a ControlRequest. Lent to the handler. */
typedef struct Command {
    const Arrival *arrival;
    uint32_t id;
    ControlRequest meta;
} Command;

typedef void CommandHandler(Connection *connection, const Command *command);

typedef struct Route {
    FrameType type;
    CommandHandler *handle;
    const char *privileged; /* what it does, if that is for administrators only */
    bool decodes_itself;    /* its metadata is no ControlRequest */
} Route;

typedef enum Admission {
    ADMIT_ALL,
    ADMIT_AS_LATE, /* served, but not waited for: their clients repeat them to the next daemon */
    ADMIT_NONE,
} Admission;

typedef struct Server {
    uv_loop_t *loop;
    const Config *config;
    const Route *routes; /* ends with one that has no handler */
    Engine *engine;
    Catalog catalog;

    Admission admission;
    bool is_starting;
    List connections, users;
    List start_waiters; /* ToolkitWaiters */
    size_t calls;       /* requests that have not been answered, but for late ones */
    uint64_t started_ms, used_ms;

    MemoryTier *replies; /* by the bytes of their request */
    MemoryTier *history; /* what was hashed, by user and the request's name */
    Strings sandbox;     /* the measures that the last worker reported */
    Arena sandbox_memory;
} Server;

void server_init(Server *server, Engine *engine, const Route *routes);
/* Until then, hello waits: it tells of the first worker's sandbox. */
void server_finish_starting(Server *server);
/* Closes all connections. */
void server_stop(Server *server);
void server_deinit(Server *server);

void server_reconfigure(Server *server, const Config *config);
/* Closes the connections that have stalled. */
void server_watch(Server *server);
/* Whether every call has been answered, and every answer sent. */
bool server_is_idle(const Server *server);
void server_set_sandbox(Server *server, const Strings *measures);
