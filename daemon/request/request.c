#include "daemon/request/request.h"

#include "daemon/plan/plan.h"
#include "daemon/request/explain.h"
#include "daemon/request/reply_cache.h"
#include "daemon/request/validate.h"
#include "daemon/util/log.h"
#include "daemon/util/offload.h"

/* SHA-256 of this much takes about as long as the trip to a thread and back. */
#define HASHED_ON_THE_LOOP (64 * KIB)

typedef struct Request {
    PendingCall call;
    Arena arena;
    Blob *frame;
    uint64_t arrived_usec;
    CompileRequest meta;
    Artifacts inputs;

    List tag_link;
    ToolkitWaiter waiter;
    Plan plan;
    Charge bytes; /* for the frame, which a thread may still read after the call has ended */
    Charge parts; /* for the steps of a plan that has fanned out */
    bool is_hashing, is_counted, is_answered;
} Request;

static const char *name_of(const Request *request) {
    const CompileRequest *meta = &request->meta;

    if (meta->name || meta->inputs.count == 0)
        return meta->name ?: "";
    return meta->inputs.items[0].name ?: "";
}

static void drop_plan(Request *request) {
    plan_deinit(&request->plan);
    toolkit_unref(TAKE_PTR(request->plan.requester.toolkit));
    charge_refund(&request->parts);
}

static void request_free(Request *request) {
    blob_unref(request->frame);
    charge_refund(&request->bytes);
    arena_deinit(&request->arena);
    free(request);
}

static void request_end(Request *request, const CompileReply *reply) {
    const Requester *requester = &request->plan.requester;

    if (requester->engine->config->log_requests)
        log_event("compile", "uid", DECIMAL(requester->user->uid), "name", name_of(request),
                  "status", status_names[reply->status], "cache", cache_use_names[reply->cache],
                  "usec", DECIMAL(now_usec() - request->arrived_usec));

    list_unlink(&request->tag_link);
    list_unlink(&request->waiter.link);
    list_unlink(&request->plan.requester.due);
    drop_plan(request);
    requester_release(&request->plan.requester);
    call_end(&request->call);
    request->is_answered = true;
    if (!request->is_hashing)
        request_free(request);
}

static void count_once(Request *request) {
    request->plan.requester.user->counters.requests += !request->is_counted;
    request->is_counted = true;
}

static void refuse(PendingCall *call, Status status, const char *message) {
    Request *request = container_of(call, Request, call);

    /* After that refusal a client asks again by content, and it is still the same request. */
    if (status != STATUS_UNKNOWN_TOOLKIT) {
        count_once(request);
        call->connection->user->counters.errors +=
            status != STATUS_CANCELLED && status != STATUS_SUPERSEDED;
    }
    connection_refuse(call->connection, call->id, status, "%s", message);
    request_end(request, &(CompileReply){.status = status});
}

static void set_reply(Frame *frame, const CompileReply *reply, Arena *arena) {
    if (frame_set_meta(frame, &compile_reply_schema, reply, arena) < 0)
        out_of_memory();
}

/*
 * The driver can change without a trace in any file. Tagged and --explain requests must reach the
 * planner. A sub-command is one step, and is seldom asked for twice.
 */
static bool is_reply_cacheable(const Request *request) {
    const Plan *plan = &request->plan;

    return status_is_cacheable(plan->reply.status) && !plan->uses_driver && !request->meta.tag &&
           !request->meta.explain && !request->meta.program &&
           reply_cache_can_keep(blob_bytes(request->frame), plan->output.input.data.size);
}

static void remember(Request *request, Frame *frame, Bytes parts, uint64_t worker_usec) {
    const Plan *plan = &request->plan;
    CompileReply hit = plan->reply;

    explain_remember(request->call.connection->server, plan->requester.user, name_of(request),
                     parts);
    if (!is_reply_cacheable(request))
        return;

    hit.cache = CACHE_HIT;
    set_reply(frame, &hit, &request->arena);
    reply_cache_put(request->call.connection, plan->requester.domain, blob_bytes(request->frame),
                    frame, (ReplyFacts){plan->requester.toolkit->id, hit.status, worker_usec},
                    name_of(request), parts);
}

static void send_reply(Request *request, Frame *frame, Bytes log) {
    Connection *connection = request->call.connection;
    const Plan *plan = &request->plan;
    Artifact usual[] = {plan->output, plan->header};
    Artifacts outputs = request->meta.program ? plan->files : (Artifacts){usual, ARRAY_SIZE(usual)};
    Blob **owners = arena_new(&request->arena, Blob *, 1 + outputs.count);
    size_t size = log.size;

    *array_push(&request->arena, &frame->blobs) = log;
    array_foreach (output, &outputs) {
        owners[frame->blobs.count] = output->owner;
        *array_push(&request->arena, &frame->blobs) = output->input.data;
        size += output->input.data.size;
    }
    set_reply(frame, &plan->reply, &request->arena);
    if (connection_has_room(connection, frame->id, size) &&
        channel_send(&connection->channel, frame, owners) < 0)
        connection_refuse(connection, frame->id, STATUS_TOO_LARGE,
                          "the reply is past the limit of 1 GiB");
}

static void answer(Request *request) {
    _cleanup_(buffer_deinit) Buffer log = {0};
    _cleanup_(buffer_deinit) Buffer parts = {0};
    Connection *connection = request->call.connection;
    Plan *plan = &request->plan;
    uint64_t worker_usec = plan_report(plan, &log);

    if (plan->reply.status != STATUS_OK)
        plan->output = plan->header = (Artifact){0};
    explain_describe(&parts, plan, &request->inputs);
    if (request->meta.explain) {
        plan->reply.explain =
            explain_compare(connection->server, connection->user, name_of(request),
                            buffer_bytes(&parts), &request->arena);
        explain_add_steps(&plan->reply.explain, plan, &request->arena);
    }

    Frame frame = {FRAME_REPLY, request->call.id};
    send_reply(request, &frame, buffer_bytes(&log));
    counters_answer(&connection->user->counters, plan->reply.cache, plan->reply.status,
                    now_usec() - request->arrived_usec);
    connection->user->counters.splits[plan->reply.split]++;
    remember(request, &frame, buffer_bytes(&parts), worker_usec);
    request_end(request, &plan->reply);
}

static void note_progress(Request *request) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Connection *connection = request->call.connection;
    Progress progress = plan_progress(&request->plan);
    Frame frame = {.type = FRAME_PROGRESS, .id = request->call.id};

    /* The call itself has paid for one. */
    charge_refund(&request->parts);
    charge_force(&request->parts, &connection->user->jobs,
                 MAX(progress.total - progress.done, 1) - 1);
    if (request->meta.progress && frame_set_meta(&frame, &progress_schema, &progress, &arena) >= 0)
        channel_send(&connection->channel, &frame, NULL);
}

static void start_plan(ToolkitWaiter *waiter);

static void advance(Requester *requester, bool tool_changed) {
    Request *request = container_of(requester, Request, plan.requester);
    PlanState state = tool_changed ? PLAN_PENDING : plan_run(&request->plan);

    if (tool_changed || requester->toolkit->stale) {
        drop_plan(request);
        start_plan(&request->waiter);
    } else if (state == PLAN_PENDING) {
        if (plan_has_fanned_out(&request->plan))
            requester_release(requester);
        note_progress(request);
    } else {
        answer(request);
    }
}

static void start_plan(ToolkitWaiter *waiter) {
    Request *request = container_of(waiter, Request, waiter);
    Requester *requester = &request->plan.requester;
    Catalog *catalog = &request->call.connection->server->catalog;
    CompileReply refusal = {0};
    Toolkit *toolkit;

    int r = catalog_choose(catalog, &request->meta, waiter, &toolkit, &refusal, &request->arena);
    if (r == -EAGAIN)
        return;
    if (r < 0) {
        refuse(&request->call, refusal.status, refusal.message);
    } else {
        count_once(request);
        requester->toolkit = toolkit_ref(toolkit);
        plan_init(&request->plan, &request->meta, &request->inputs);
        advance(requester, false);
    }
}

/* All that takes longer with more bytes, since only this may be on a thread. */
static void hash_inputs(void *context) {
    Request *request = context;
    Artifact *artifact = request->inputs.items;

    array_foreach (input, &request->meta.inputs) {
        input->kind = input->kind ?: input_kind_of(input->data);
        *artifact++ = (Artifact){*input, digest_of(input->data), request->frame};
    }
}

static void on_hashed(void *context) {
    Request *request = context;
    CompileReply refusal = {0};

    request->is_hashing = false;
    if (request->is_answered)
        request_free(request);
    else if (request_check_inputs(&request->meta, &refusal, &request->arena) < 0)
        refuse(&request->call, refusal.status, refusal.message);
    else
        start_plan(&request->waiter);
}

static int decode(Request *request, CompileReply *refusal) {
    Bytes bytes = blob_bytes(request->frame);
    Frame frame;

    *refusal = (CompileReply){STATUS_BAD_REQUEST, "malformed frame: its sizes do not add up"};
    int r = frame_parse(&frame, &bytes, &request->arena)
                ?: schema_decode(&compile_request_schema, frame.meta, SCHEMA_STRICT, &request->meta,
                                 &request->arena, &refusal->message);
    if (r == -EOPNOTSUPP)
        refusal->status = STATUS_UNSUPPORTED;
    if (r < 0)
        return r;

    refusal->message = "the request does not have one blob for each input";
    return inputs_attach(&request->meta.inputs, &frame.blobs);
}

static Request *older_with_same_tag(const Request *request) {
    const Requester *requester = &request->plan.requester;

    list_foreach (Request, other, &requester->user->tagged_requests, tag_link)
        if (streq(other->meta.tag, request->meta.tag))
            return other;
    return NULL;
}

static void take_tag(Request *request) {
    Request *older = older_with_same_tag(request);

    /* After an edit of one kernel, the newer one wants most of the same steps. */
    if (older) {
        plan_bequeath(&older->plan, &request->plan.requester);
        refuse(&older->call, STATUS_SUPERSEDED, "a newer request has the same tag");
    }
    list_append(&request->plan.requester.user->tagged_requests, &request->tag_link);
}

static Request *request_new(Connection *connection, const Command *command) {
    _cleanup_free_ Request *request = must_new(Request);

    if (!call_begin(&request->call, connection, command->id))
        return NULL;

    request->call.cancel = refuse;
    request->arena = MUST_ARENA;
    request->frame = must(arrival_keep(command->arrival));
    request->bytes = TAKE(request->call.input, (Charge){0});
    request->arrived_usec = now_usec();
    request->waiter = (ToolkitWaiter){.since_usec = request->arrived_usec, .wake = start_plan};
    list_init(&request->waiter.link);
    list_init(&request->tag_link);

    Requester *requester = &request->plan.requester;
    requester_init(requester, connection->server->engine, connection->user,
                   connection->identity.domain, advance);
    requester->batch = share_batch_at(&requester->user->share, request->arrived_usec);
    return TAKE_PTR(request);
}

void request_handle(Connection *connection, const Command *command) {
    if (reply_cache_answer(connection, command))
        return;

    Request *request = request_new(connection, command);
    CompileReply refusal;
    if (!request)
        return;
    if (decode(request, &refusal) < 0 ||
        request_check(&request->meta, connection->server->config, &refusal, &request->arena) < 0) {
        refuse(&request->call, refusal.status, refusal.message);
        return;
    }

    request->plan.requester.priority = request->meta.priority;
    if (request->meta.tag)
        take_tag(request);
    request->inputs.count = request->meta.inputs.count;
    request->inputs.items = arena_new(&request->arena, Artifact, request->inputs.count);

    request->is_hashing = true;
    if (request->frame->size > HASHED_ON_THE_LOOP) {
        offload(connection->server->loop, hash_inputs, on_hashed, request);
    } else {
        hash_inputs(request);
        on_hashed(request);
    }
}
