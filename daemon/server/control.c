#include "daemon/server/control.h"

#include "daemon/server/stats.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

typedef struct Hello {
    PendingCall call;
    ToolkitWaiter waiter;
} Hello;

/* A walk over the disk tier. */
typedef struct Walk {
    PendingCall call;
    DiskTier *disk;
    uint32_t owner;
    cJSON *reply;
} Walk;

static Strings list_features(const Config *config) {
    static const char *features[] = {
        "cancel",  "progress", "tag",       "explain",          "report", "prepare",  "split",
        "link",    "fatbin",   "object",    "export",           "ping",   "diagnose", "subcommand",
        "records", "sass",     "occupancy", "split_subcommand", "jit",
    };

    /* The last is offered only where the driver may be used. */
    return (Strings){.items = features, .count = ARRAY_SIZE(features) - !config->driver};
}

/* False if the waiter has to wait for one. */
static bool list_toolkits(Server *server, ToolkitWaiter *waiter, HelloReply *reply, Arena *arena) {
    for (size_t i = 0; i < server->config->toolkits.count; i++) {
        const Toolkit *toolkit = catalog_configured(&server->catalog, i, waiter);

        if (!toolkit)
            return false;

        ToolFiles files = toolkit->loading ? (ToolFiles){0} : toolkit_files(toolkit, arena);
        while (files.count > 0 && files.items[files.count - 1].tool >= FIRST_LATER_TOOL)
            files.count--;
        if (toolkit->root && !toolkit->loading)
            *array_push(arena, &reply->toolkits) =
                (ToolkitInfo){server->config->toolkits.items[i].name, toolkit->root, files};
    }
    return true;
}

static void answer_hello(ToolkitWaiter *waiter) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Hello *hello = container_of(waiter, Hello, waiter);
    Server *server = hello->call.connection->server;
    const Config *config = server->config;
    Frame frame = {.type = FRAME_REPLY, .id = hello->call.id};
    HelloReply reply = {
        .status = STATUS_OK,
        .version = NVVMD_VERSION,
        .features = list_features(config),
        .sandbox = server->sandbox,
        .pid = (uint64_t)getpid(),
        .max_request = config->request_size,
        .shared = config->shared,
        .sharing = sharing_names[config->sharing],
        .cache_dir = config->cache_dir,
    };

    if (server->is_starting)
        list_append(&server->start_waiters, &waiter->link);
    if (server->is_starting || !list_toolkits(server, waiter, &reply, &arena))
        return;

    if (frame_set_meta(&frame, &hello_reply_schema, &reply, &arena) < 0)
        out_of_memory();
    channel_send(&hello->call.connection->channel, &frame, NULL);
    call_end(&hello->call);
    free(hello);
}

static void cancel_hello(PendingCall *call, Status status, const char *message) {
    _cleanup_free_ Hello *hello = container_of(call, Hello, call);

    list_unlink(&hello->waiter.link);
    connection_refuse(call->connection, call->id, status, "%s", message);
    call_end(call);
}

void control_hello(Connection *connection, const Command *command) {
    _cleanup_free_ Hello *hello = must_new(Hello);

    if (!call_begin(&hello->call, connection, command->id))
        return;
    hello->call.cancel = cancel_hello;
    hello->waiter = (ToolkitWaiter){.since_usec = now_usec(), .wake = answer_hello};
    answer_hello(&TAKE_PTR(hello)->waiter);
}

void control_ping(Connection *connection, const Command *command) {
    connection_answer(connection, command->id, NULL, (BytesList){0});
}

void control_stats(Connection *connection, const Command *command) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    const char *format = command->meta.format ?: "json";
    const User *only = connection->identity.administrator ? NULL : connection->user;

    if (!streq(format, "json") && !streq(format, "prometheus")) {
        connection_refuse(connection, command->id, STATUS_UNSUPPORTED, "unknown format \"%.64s\"",
                          format);
        return;
    }

    cJSON *stats = stats_collect(connection->server, only);
    if (streq(format, "prometheus"))
        stats_to_prometheus(stats, &text);

    Bytes blob = buffer_bytes(&text);
    connection_answer(connection, command->id, stats,
                      (BytesList){.items = &blob, .count = blob.size > 0});
}

static void on_walked(void *context) {
    _cleanup_free_ Walk *walk = context;

    walk->call.connection->user->is_walking_the_cache = false;
    connection_answer(walk->call.connection, walk->call.id, walk->reply, (BytesList){0});
    call_end(&walk->call);
}

/* One at a time for each user, since a walk keeps a thread that everyone's look-ups need. */
static bool start_walk(Connection *connection, uint32_t id, uint32_t owner, OffloadFunction *work) {
    _cleanup_free_ Walk *walk = must_new(Walk);

    if (connection->user->is_walking_the_cache) {
        connection_refuse(connection, id, STATUS_BUSY,
                          "this user is already clearing or verifying the cache");
        return false;
    }
    if (!call_begin(&walk->call, connection, id))
        return false;

    connection->user->is_walking_the_cache = true;
    walk->disk = connection->server->engine->disk;
    walk->owner = owner;
    walk->reply = must(cJSON_CreateObject());
    offload(connection->server->loop, work, on_walked, TAKE_PTR(walk));
    return true;
}

static void clear_disk(void *context) {
    Walk *walk = context;

    cJSON_AddNumberToObject(walk->reply, "removed",
                            (double)disk_tier_clear(walk->disk, walk->owner));
}

void control_clear(Connection *connection, const Command *command) {
    Server *server = connection->server;
    /* A private daemon's folder is all its owner's, even what another uid stored in an image. */
    uint32_t owner =
        command->meta.all || !server->config->shared ? OWNER_ANY : connection->user->uid;

    if (owner == OWNER_ANY && !connection->identity.administrator) {
        connection_refuse(connection, command->id, STATUS_DENIED,
                          "only an administrator may clear everyone's entries");
        return;
    }
    if (!start_walk(connection, command->id, owner, clear_disk))
        return;

    log_event("clear", "uid", DECIMAL(connection->user->uid), "scope",
              owner == OWNER_ANY ? "all" : "own");
    engine_forget(server->engine, owner);
    memory_tier_clear(server->replies, owner);
}

static void verify_disk(void *context) {
    Walk *walk = context;
    DiskCheck check = disk_tier_verify(walk->disk, walk->owner);

    cJSON_AddNumberToObject(walk->reply, "checked", (double)check.checked);
    cJSON_AddNumberToObject(walk->reply, "damaged", (double)check.damaged);
}

void control_verify_cache(Connection *connection, const Command *command) {
    start_walk(connection, command->id,
               connection->identity.administrator ? OWNER_ANY : connection->user->uid, verify_disk);
}

void control_count(Connection *connection, const Command *command) {
    connection->user->counters.launches[command->meta.launch]++;
    connection_answer(connection, command->id, NULL, (BytesList){0});
}
