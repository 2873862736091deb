/* Which handler gets each type of frame, and those that act on the daemon as a whole. */

#include "daemon/daemon.h"
#include "daemon/request/request.h"
#include "daemon/server/control.h"
#include "daemon/server/records.h"
#include "daemon/server/transfer.h"
#include "daemon/util/log.h"

static Daemon *daemon_of(const Connection *connection) {
    return container_of(connection->server, Daemon, server);
}

static void handle_stop(Connection *connection, const Command *command) {
    daemon_drain(daemon_of(connection), "asked to stop");
    connection_answer(connection, command->id, NULL, (BytesList){0});
}

static void on_reloaded(void *context, const Problems *problems) {
    _cleanup_free_ PendingCall *call = context;

    if (problems->count > 0)
        connection_refuse(call->connection, call->id, STATUS_INVALID_OPTION, "%s",
                          problems->items[0].message);
    else
        connection_answer(call->connection, call->id, NULL, (BytesList){0});
    call_end(call);
}

static void handle_reload(Connection *connection, const Command *command) {
    _cleanup_free_ PendingCall *call = must_new(PendingCall);

    if (call_begin(call, connection, command->id))
        daemon_reload(daemon_of(connection), on_reloaded, TAKE_PTR(call));
}

static void on_diagnosed(void *context, const Problems *problems) {
    _cleanup_free_ PendingCall *call = context;

    daemon_of(call->connection)->is_diagnosing = false;
    connection_answer(call->connection, call->id,
                      must(schema_to_json(&diagnose_reply_schema, &(DiagnoseReply){*problems})),
                      (BytesList){0});
    call_end(call);
}

/* Anyone may ask, so there is one at a time. */
static void handle_diagnose(Connection *connection, const Command *command) {
    _cleanup_free_ PendingCall *call = must_new(PendingCall);
    Daemon *daemon = daemon_of(connection);

    if (daemon->is_diagnosing) {
        connection_refuse(connection, command->id, STATUS_BUSY, "a diagnosis is under way");
    } else if (call_begin(call, connection, command->id)) {
        daemon->is_diagnosing = true;
        daemon_diagnose(daemon, on_diagnosed, TAKE_PTR(call));
    }
}

const Route daemon_routes[] = {
    {FRAME_COMPILE, request_handle, .decodes_itself = true},
    {FRAME_CANCEL, call_cancel},
    {FRAME_HELLO, control_hello},
    {FRAME_PING, control_ping},
    {FRAME_STATS, control_stats},
    {FRAME_CLEAR, control_clear},
    {FRAME_VERIFY_CACHE, control_verify_cache},
    {FRAME_DIAGNOSE, handle_diagnose},
    {FRAME_GET_RECORD, records_get},
    {FRAME_PUT_RECORD, records_put},
    {FRAME_COUNT, control_count},
    {FRAME_STOP, handle_stop, "stop the daemon"},
    {FRAME_RELOAD, handle_reload, "reload the daemon"},
    {FRAME_EXPORT, transfer_export, "export the cache"},
    {FRAME_IMPORT, transfer_import, "import into the cache"},
    {0},
};
