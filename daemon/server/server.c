#include "daemon/server/server.h"

#include "daemon/server/connection.h"
#include "daemon/util/log.h"

void server_init(Server *server, Engine *engine, const Route *routes) {
    *server = (Server){
        .loop = engine->loop,
        .config = engine->config,
        .routes = routes,
        .engine = engine,
        .is_starting = true,
        .started_ms = uv_now(engine->loop),
        .used_ms = uv_now(engine->loop),
        .replies = must(memory_tier_new(half_of_memory(engine->config))),
        .history = must(memory_tier_new(NOTE_LIMITS)),
        .sandbox_memory = MUST_ARENA,
    };
    list_init(&server->connections);
    list_init(&server->users);
    list_init(&server->start_waiters);
    catalog_init(&server->catalog, server->loop, server->config);
}

void server_finish_starting(Server *server) {
    server->is_starting = false;
    list_foreach (ToolkitWaiter, waiter, &server->start_waiters, link) {
        list_unlink(&waiter->link);
        waiter->wake(waiter);
    }
}

void server_stop(Server *server) {
    list_foreach (Connection, connection, &server->connections, link)
        connection_close(connection);
}

void server_deinit(Server *server) {
    catalog_reset(&server->catalog, NULL);
    users_free(&server->users);
    arena_deinit(&server->sandbox_memory);
    memory_tier_free(server->history);
    memory_tier_free(server->replies);
}

void server_reconfigure(Server *server, const Config *config) {
    server->config = config;
    /* A cached reply skips the checks of its request, and those may have changed. */
    memory_tier_clear(server->replies, OWNER_ANY);
    memory_tier_set_limits(server->replies, half_of_memory(config));
    catalog_reset(&server->catalog, config);
    list_foreach (Connection, connection, &server->connections, link)
        connection_reconfigure(connection);
}

void server_watch(Server *server) {
    list_foreach (Connection, connection, &server->connections, link)
        connection_watch(connection);
}

bool server_is_idle(const Server *server) {
    list_foreach (Connection, connection, &server->connections, link)
        if (!list_is_empty(&connection->channel.output))
            return false;
    return server->calls == 0;
}

void server_set_sandbox(Server *server, const Strings *measures) {
    Arena *arena = &server->sandbox_memory;

    arena_deinit(arena);
    server->sandbox = (Strings){0};
    array_foreach (measure, measures)
        *array_push(arena, &server->sandbox) = arena_strdup(arena, *measure);
}
