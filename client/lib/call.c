#include "client/lib/call.h"

Call *call_new(FrameType type, uint32_t id, void *context) {
    _cleanup_free_ Call *call = malloc(sizeof *call);

    if (!call)
        return NULL;
    *call = (Call){.frame = {.type = type, .id = id}, .ending = STATUS_OK};
    list_init(&call->link);

    if (type != FRAME_CANCEL && type != FRAME_PING) {
        call->reply = malloc(sizeof *call->reply);
        if (!call->reply)
            return NULL;
        *call->reply = (NvvmcReply){.context = context};
    }
    return TAKE_PTR(call);
}

void call_free(Call *call) {
    list_unlink(&call->link);
    nvvmc_reply_free(call->reply);
    free(call);
}

bool call_check(Call *call) {
    const NvvmcRequest *request = call->request;

    if (!request || request->error == -ENOMEM)
        reply_fail(call->reply, STATUS_INTERNAL, "out of memory");
    else if (request->error < 0)
        reply_fail(call->reply, STATUS_INVALID_OPTION, "%s", request->problem);
    return request && request->error == 0;
}

static int stage_compile(Call *call, NvvmcQueue *queue) {
    _cleanup_(arena_deinit) Arena arena = {0};
    CompileRequest fields = call->request->fields;
    Frame frame = call->frame;

    call->selector = MAX(call->selector, toolkit_selector_first(&fields, queue->local_selector));
    return toolkit_selector_apply(call->selector, &fields, &queue->settings->toolkit,  &arena)
        ?: frame_set_meta(&frame, &compile_request_schema, &fields, &arena)
        ?: inputs_blobs(&fields.inputs, &frame.blobs, &arena)
        ?: connection_stage(&queue->connection, &frame);
}

bool call_stage(Call *call, NvvmcQueue *queue) {
    int r = call->request ? stage_compile(call, queue)
                          : connection_stage(&queue->connection, &call->frame);

    if (r == -EMSGSIZE)
        reply_fail(call->reply, STATUS_TOO_LARGE, "a request is limited to %zu GiB and %d inputs",
                   FRAME_MAX_BODY / GIB, FRAME_MAX_BLOBS);
    else if (r < 0 && call->reply)
        reply_fail(call->reply, STATUS_INTERNAL, "out of memory");
    return r == 0;
}

const char *call_tag(const Call *call) {
    return call->request ? call->request->fields.tag : NULL;
}

void call_report_progress(const Call *call, const Received *received) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const NvvmcRequest *request = call->request;
    Progress progress = {0};
    Frame frame;

    if (!request || frame_parse_body(&frame, &received->header, received->body, &arena) < 0 ||
        schema_decode(&progress_schema, frame.meta, SCHEMA_LENIENT, &progress, &arena, NULL) < 0)
        return;
    if (request->on_progress)
        request->on_progress(request->progress_context, progress.step ?: "", progress.done,
                             progress.total);
    if (request->on_slow && progress.slow)
        request->on_slow(request->slow_context, progress.slow, progress.advice ?: "");
}
