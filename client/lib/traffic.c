#include "client/lib/traffic.h"

#include <sys/socket.h>

/* With pauses that double from the second on, a daemon has five seconds to come back. */
#define MAX_LOSSES 10
#define FIRST_LOSS_PAUSE_MS 10
#define SHORTEST_BUSY_PAUSE_MS 5
#define LONGEST_BUSY_PAUSE_MS 5000

/* What becomes of calls. The one being sent is the last of `sent`. */

uint32_t traffic_new_id(NvvmcQueue *queue) {
    return queue->last_id = queue->last_id % UINT32_MAX + 1;
}

void traffic_finish(NvvmcQueue *queue, Call *call) {
    list_unlink(&call->link);
    if (call->reply)
        list_append(&queue->done, &call->link);
    else
        call_free(call);
}

static void fail(NvvmcQueue *queue, Call *call, Status status, const char *message) {
    if (call->reply)
        reply_fail(call->reply, status, "%s", message);
    traffic_finish(queue, call);
}

static void fail_waiting(NvvmcQueue *queue, Status status, const char *message) {
    list_foreach (Call, call, &queue->waiting, link)
        fail(queue, call, status, message);
    queue->losses = 0;
    queue->resume_at = 0;
}

void traffic_repeat(NvvmcQueue *queue, Call *call) {
    if (call->ending != STATUS_OK) {
        fail(queue, call, call->ending,
             call->ending == STATUS_CANCELLED ? "the request was cancelled"
                                              : "a newer request has the same tag");
        return;
    }
    list_unlink(&call->link);
    list_insert_before(queue->waiting.next, &call->link);
}

static void pause_for(NvvmcQueue *queue, uint64_t ms) {
    uint64_t now = now_usec(), usec = ms * 1000;

    /* Up to half as long again, so that clients sent away together do not return together. */
    queue->resume_at = now + usec + now * 2654435761U % (usec / 2 + 1);
}

static void wait_out_busy(NvvmcQueue *queue, uint64_t advised_ms) {
    pause_for(queue, MIN(MAX(advised_ms, SHORTEST_BUSY_PAUSE_MS), LONGEST_BUSY_PAUSE_MS));
}

static bool suits_fallback(const NvvmcQueue *queue, const Call *call) {
    return call->request &&
           toolkit_is_named_by_path(&call->request->fields, &queue->settings->toolkit);
}

/* After unknown_toolkit. False if there is no other way to ask, and no other daemon. */
static bool seek_toolkit(NvvmcQueue *queue, Call *call) {
    const Settings *settings = queue->settings;
    const char *fallback = settings->fallback.socket;

    if (toolkit_selector_next(&call->selector, &call->request->fields, &settings->toolkit,
                              &queue->local_selector))
        return true;
    call->lacks_toolkit =
        fallback && !streq(fallback, queue->connection.path) && suits_fallback(queue, call);
    return call->lacks_toolkit;
}

/* Acts on the reply that a call has just got. False if the daemon is leaving. */
static bool settle(NvvmcQueue *queue, Call *call) {
    const CompileReply *reply = &call->reply->fields;

    call->answered = false;
    if (reply->status == STATUS_SHUTTING_DOWN)
        return false;

    queue->losses = 0;
    if (reply->status == STATUS_BUSY) {
        wait_out_busy(queue, reply->retry_after_ms);
        traffic_repeat(queue, call);
    } else if (reply->status == STATUS_UNKNOWN_TOOLKIT && call->request &&
               seek_toolkit(queue, call)) {
        traffic_repeat(queue, call);
    } else {
        traffic_finish(queue, call);
    }
    return true;
}

/* What becomes of the connection. */

static void disconnect(NvvmcQueue *queue) {
    Call *cut_short = TAKE_PTR(queue->sending);

    if (cut_short && cut_short->answered)
        settle(queue, cut_short);
    while (!list_is_empty(&queue->sent))
        traffic_repeat(queue, container_of(queue->sent.previous, Call, link));

    /* The next daemon may be another, which knows other toolkits and none of these ids. */
    list_foreach (Call, call, &queue->waiting, link) {
        call->selector = SELECT_BY_PATH;
        if (!call->reply)
            call_free(call);
    }
    queue->local_selector = SELECT_BY_PATH;
    poller_watch(&queue->poller, -1, 0, NEVER);
    connection_close(&queue->connection);
    queue->forked = false;
}

static void count_loss(NvvmcQueue *queue, const char *problem) {
    if (list_is_empty(&queue->waiting))
        return;
    if (++queue->losses > MAX_LOSSES)
        fail_waiting(queue, STATUS_UNAVAILABLE, problem);
    else if (queue->losses > 1)
        pause_for(queue, (uint64_t)FIRST_LOSS_PAUSE_MS << (queue->losses - 2));
}

static void lose_connection(NvvmcQueue *queue, int error) {
    _cleanup_(buffer_deinit) Buffer problem = {0};

    disconnect(queue);
    if (error == -ENOMEM) {
        fail_waiting(queue, STATUS_INTERNAL, "out of memory");
    } else if (error == -EPROTO) {
        buffer_printf(&problem, "%s does not speak version %d of nvvmd's protocol",
                      queue->connection.path, FRAME_VERSION);
        fail_waiting(queue, STATUS_UNAVAILABLE, buffer_string(&problem));
    } else {
        buffer_printf(&problem, "the daemon at %s keeps going away", queue->connection.path);
        count_loss(queue, buffer_string(&problem));
    }
}

static void adopt_socket(NvvmcQueue *queue, int fd) {
    uint64_t usec = liveness_interval(&queue->liveness);
    struct timeval timeout = {(time_t)(usec / 1000000), (suseconds_t)(usec % 1000000)};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    queue->connection.fd = fd;
    queue->liveness.pinged = false;
}

static void connect_for(NvvmcQueue *queue, Call *call) {
    _cleanup_(buffer_deinit) Buffer problem = {0};
    const Settings *settings = queue->settings;

    queue->on_fallback = call->lacks_toolkit;
    int r = endpoint_connect(queue->on_fallback ? &settings->fallback : &settings->endpoint,
                             &queue->connection.path, &problem);
    if (r >= 0)
        adopt_socket(queue, r);
    else if (r == -EAGAIN)
        wait_out_busy(queue, 0);
    else if (r == -ENOENT && call->lacks_toolkit &&
             call->reply->fields.status == STATUS_UNKNOWN_TOOLKIT)
        traffic_finish(queue, call);
    else if (call->lacks_toolkit)
        fail(queue, call, STATUS_UNAVAILABLE, buffer_string(&problem));
    else if (r == -ENOENT && queue->losses > 0 && call->request) /* it may be restarting */
        count_loss(queue, buffer_string(&problem));
    else
        fail_waiting(queue, STATUS_UNAVAILABLE, buffer_string(&problem));
}

static void give_up_on_daemon(NvvmcQueue *queue) {
    _cleanup_(buffer_deinit) Buffer problem = {0};

    buffer_printf(&problem,
                  "the daemon at %s does not answer: it has been silent for %ju s or more",
                  queue->connection.path, (uintmax_t)queue->liveness.timeout_usec / 1000000);
    disconnect(queue);
    fail_waiting(queue, STATUS_UNAVAILABLE, buffer_string(&problem));
}

static bool ping(NvvmcQueue *queue) {
    Call *call =
        list_is_empty(&queue->sent) ? NULL : call_new(FRAME_PING, traffic_new_id(queue), NULL);

    if (call)
        traffic_repeat(queue, call);
    queue->liveness.pinged = call != NULL;
    return call != NULL;
}

bool traffic_watch(NvvmcQueue *queue) {
    if (queue_is_idle(queue))
        return false;

    LivenessVerdict verdict = liveness_look(&queue->liveness);
    if (verdict == LIVENESS_GIVE_UP)
        give_up_on_daemon(queue);
    return verdict == LIVENESS_GIVE_UP || (verdict == LIVENESS_PING && ping(queue));
}

/* A reply with id 0 is the daemon's last word on a connection. */
static void hear_farewell(NvvmcQueue *queue, Received *frame) {
    _cleanup_(reply_reset) NvvmcReply farewell = {0};

    reply_load(&farewell, frame, FRAME_REPLY, queue->connection.path);
    Status status = farewell.fields.status;
    if (status == STATUS_TIMEOUT || status == STATUS_SHUTTING_DOWN || status == STATUS_OK) {
        lose_connection(queue, -ECONNRESET);
        return;
    }

    disconnect(queue);
    if (status == STATUS_BUSY) {
        wait_out_busy(queue, farewell.fields.retry_after_ms);
        queue->turned_away = true;
    } else {
        fail_waiting(queue, status, farewell.fields.message);
    }
}

/* Moving frames. */

static Call *find_sent(NvvmcQueue *queue, uint32_t id) {
    list_foreach (Call, call, &queue->sent, link)
        if (call->frame.id == id && call->reply)
            return call;
    return NULL;
}

static void dispatch(NvvmcQueue *queue, Received *frame) {
    Call *call = find_sent(queue, frame->header.id);

    if (frame->header.type == FRAME_PROGRESS && call)
        call_report_progress(call, frame);
    if (frame->header.type != FRAME_REPLY)
        return;

    if (frame->header.id == 0) {
        hear_farewell(queue, frame);
    } else if (call) {
        reply_load(call->reply, frame, call->frame.type, queue->connection.path);
        /* Its caller may free the inputs once it is done, so it first has to be sent out. */
        if (call == queue->sending)
            call->answered = true;
        else if (!settle(queue, call))
            lose_connection(queue, -ECONNRESET);
    }
}

bool traffic_receive(NvvmcQueue *queue, bool wait) {
    Received frame;

    if (list_is_empty(&queue->sent))
        return false;

    int r = connection_receive(&queue->connection, &frame, wait);
    if (queue->connection.peer_moved)
        liveness_hear(&queue->liveness);
    queue->connection.peer_moved = false;
    if (r == 0) {
        dispatch(queue, &frame);
        free(frame.memory);
    } else if (r != -EAGAIN) {
        lose_connection(queue, r);
    }
    return r != -EAGAIN;
}

/* Once on the fallback, all that it can serve stays there, and is spared the refusals. */
static bool is_for_other_daemon(const NvvmcQueue *queue, const Call *call) {
    if (queue->connection.fd < 0 || !call->reply)
        return false;
    return queue->on_fallback ? !suits_fallback(queue, call) : call->lacks_toolkit;
}

uint64_t traffic_send_time(const NvvmcQueue *queue) {
    const Call *next = list_first(&queue->waiting, Call, link);

    if (!next || queue->sending ||
        (is_for_other_daemon(queue, next) && !list_is_empty(&queue->sent)))
        return NEVER;
    return queue->resume_at;
}

static bool may_send(NvvmcQueue *queue) {
    if (queue->resume_at > 0 && now_usec() >= queue->resume_at)
        queue->resume_at = 0;
    return traffic_send_time(queue) == 0;
}

static void begin_sending(NvvmcQueue *queue, Call *call) {
    bool follows_others = queue->connection.holding;

    if (queue->connection.fd < 0) {
        connect_for(queue, call);
    } else if (is_for_other_daemon(queue, call)) {
        disconnect(queue);
    } else if (call_stage(call, queue)) {
        list_unlink(&call->link);
        list_append(&queue->sent, &call->link);
        /* A held frame is a copy, so its call counts as sent. */
        if (!call->reply || !may_send(queue) || !connection_hold(&queue->connection))
            queue->sending = call;
    } else {
        traffic_finish(queue, call);
        if (follows_others) /* they have nothing to leave with, and are sent anew */
            disconnect(queue);
    }
}

/* A socket that fails here is left to traffic_receive(): the daemon may have said why. */
void traffic_send(NvvmcQueue *queue) {
    if (queue->forked)
        disconnect(queue);

    for (;;) {
        while (may_send(queue))
            begin_sending(queue, container_of(queue->waiting.next, Call, link));
        if (!queue->sending || connection_send(&queue->connection) < 0)
            return;

        Call *call = TAKE_PTR(queue->sending);
        if (!call->reply)
            call_free(call);
        else if (call->answered && !settle(queue, call))
            lose_connection(queue, -ECONNRESET);
    }
}
