#include "client/lib/queue.h"

#include <limits.h>
#include <poll.h>

#include "client/lib/traffic.h"

int queue_init(NvvmcQueue *queue, const Settings *settings, atomic_bool *daemon_is_suspect) {
    *queue = (NvvmcQueue){
        .settings = settings,
        .poller = POLLER_CLOSED,
        .liveness = {.timeout_usec = settings->endpoint.timeout_usec, .suspect = daemon_is_suspect},
    };
    list_init(&queue->in_process);
    list_init(&queue->in_pool);
    list_init(&queue->waiting);
    list_init(&queue->sent);
    list_init(&queue->done);
    return connection_init(&queue->connection);
}

void queue_deinit(NvvmcQueue *queue) {
    List *lists[] = {&queue->waiting, &queue->sent, &queue->done};

    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        list_foreach (Call, call, lists[i], link)
            call_free(call);
    poller_close(&queue->poller);
    connection_deinit(&queue->connection);
}

void queue_disown(NvvmcQueue *queue) {
    poller_close(&queue->poller);
    closep(&(int){TAKE_FD(queue->connection.fd)});
    queue->forked = true;
}

/* Waiting. */

bool queue_is_idle(const NvvmcQueue *queue) {
    return list_is_empty(&queue->waiting) && list_is_empty(&queue->sent);
}

static struct pollfd awaited_socket(const NvvmcQueue *queue) {
    return (struct pollfd){.fd = list_is_empty(&queue->sent) ? -1 : queue->connection.fd,
                           .events = POLLIN | (queue->sending ? POLLOUT : 0)};
}

static uint64_t awaited_time(const NvvmcQueue *queue) {
    if (!list_is_empty(&queue->done))
        return 0;
    if (queue_is_idle(queue))
        return NEVER;
    return MIN(liveness_next_look(&queue->liveness), traffic_send_time(queue));
}

static void sleep_until(const NvvmcQueue *queue, uint64_t deadline) {
    struct pollfd socket = awaited_socket(queue);
    uint64_t due = MIN(deadline, awaited_time(queue)), now = now_usec();

    if (due > now)
        poll(&socket, 1, due == NEVER ? -1 : (int)MIN((due - now + 999) / 1000, INT_MAX));
}

/* One round of work or sleep. False when there will be no reply by the deadline. */
static bool advance(NvvmcQueue *queue, uint64_t deadline, bool lone_call) {
    traffic_send(queue);
    if (!list_is_empty(&queue->done) || traffic_receive(queue, lone_call && !queue->sending) ||
        traffic_watch(queue))
        return true;
    if (queue_is_idle(queue) || now_usec() >= deadline)
        return false;
    sleep_until(queue, deadline);
    return true;
}

static NvvmcReply *take_reply(NvvmcQueue *queue) {
    Call *call = list_first(&queue->done, Call, link);

    if (!call)
        return NULL;

    NvvmcReply *reply = TAKE_PTR(call->reply);
    call_free(call);
    return reply;
}

static void update_poller(NvvmcQueue *queue) {
    struct pollfd socket = awaited_socket(queue);
    bool has_work = queue->forked || (socket.fd >= 0 && connection_has_frame(&queue->connection));

    poller_watch(&queue->poller, socket.fd, (uint32_t)socket.events,
                 has_work ? 0 : awaited_time(queue));
}

NvvmcReply *queue_wait(NvvmcQueue *queue) {
    queue->turned_away = false;
    while (list_is_empty(&queue->done) && !queue->turned_away)
        advance(queue, NEVER, true);
    return take_reply(queue);
}

NvvmcReply *nvvmc_queue_next(NvvmcQueue *queue, int timeout_ms) {
    uint64_t deadline = timeout_ms < 0 ? NEVER : now_usec() + (uint64_t)timeout_ms * 1000;

    if (!queue)
        return NULL;
    while (list_is_empty(&queue->done) && advance(queue, deadline, false))
        continue;

    NvvmcReply *reply = take_reply(queue);
    update_poller(queue);
    return reply;
}

int nvvmc_queue_fd(NvvmcQueue *queue) {
    if (!queue)
        return -ENOMEM;

    int fd = poller_open(&queue->poller);
    update_poller(queue);
    return fd;
}

/* Adding and ending calls. */

static Call *add_call(NvvmcQueue *queue, FrameType type, void *context) {
    Call *call = call_new(type, traffic_new_id(queue), context);

    if (queue_is_idle(queue))
        liveness_restart(&queue->liveness);
    if (call)
        list_append(&queue->waiting, &call->link);
    return call;
}

static bool has_tag(const Call *call, const char *tag) {
    const char *own = call_tag(call);

    return own && streq(own, tag);
}

/* The daemon supersedes what it holds. But an older call sent again would oust the newer one. */
static void supersede(NvvmcQueue *queue, const Call *newest, const char *tag) {
    list_foreach (Call, call, &queue->sent, link)
        if (has_tag(call, tag))
            call->ending = STATUS_SUPERSEDED;
    list_foreach (Call, call, &queue->waiting, link)
        if (call != newest && has_tag(call, tag)) {
            call->ending = STATUS_SUPERSEDED;
            traffic_repeat(queue, call);
        }
}

int queue_add_compile(NvvmcQueue *queue, const NvvmcRequest *request, void *context) {
    Call *call = add_call(queue, FRAME_COMPILE, context);

    if (!call)
        return -ENOMEM;
    call->request = request;

    const char *tag = call_tag(call);
    if (!call_check(call))
        traffic_finish(queue, call);
    else if (tag)
        supersede(queue, call, tag);
    return 0;
}

int queue_add_command(NvvmcQueue *queue, const Frame *command) {
    Call *call = add_call(queue, command->type, NULL);

    if (!call)
        return -ENOMEM;
    call->frame.meta = command->meta;
    call->frame.blobs = command->blobs;
    return 0;
}

int nvvmc_queue_add(NvvmcQueue *queue, const NvvmcRequest *request, void *context) {
    int r = queue ? queue_add_compile(queue, request, context) : -ENOMEM;

    if (r >= 0)
        update_poller(queue);
    return r;
}

int nvvmc_queue_submit(NvvmcQueue *queue, const NvvmcRequest *request, void *context) {
    int r = queue ? queue_add_compile(queue, request, context) : -ENOMEM;
    if (r < 0)
        return r;

    traffic_send(queue);
    update_poller(queue);
    return 0;
}

int nvvmc_queue_cancel(NvvmcQueue *queue, const void *context) {
    int r = -ENOENT;

    if (!queue)
        return r;

    list_foreach (Call, call, &queue->waiting, link)
        if (call->reply && call->reply->context == context) {
            call->ending = STATUS_CANCELLED;
            traffic_repeat(queue, call);
            r = 0;
        }
    list_foreach (Call, call, &queue->sent, link)
        if (call->reply && call->reply->context == context) {
            Call *cancel = call_new(FRAME_CANCEL, call->frame.id, NULL);

            if (cancel)
                traffic_repeat(queue, cancel);
            call->ending = STATUS_CANCELLED;
            r = cancel ? 0 : -ENOMEM;
        }

    traffic_send(queue);
    update_poller(queue);
    return r;
}
