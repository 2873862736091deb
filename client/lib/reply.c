/* Decodes a reply once. Its accessors only read, so threads can share it. */

#include "client/lib/reply.h"

/* The public statuses are the protocol's, except that success is zero, as callers expect. */
_Static_assert((int)NVVMC_INTERNAL == STATUS_OK && (int)NVVMC_OK == STATUS_INTERNAL &&
                   (int)NVVMC_UNAVAILABLE == STATUS_UNAVAILABLE,
               "nvvmc.h and status.h disagree");

static unsigned swap_ok_and_internal(unsigned status) {
    return status <= 1 ? !status : status;
}

#define ITEM_OR_NULL(array, index) ((index) < (array).count ? &(array).items[index] : NULL)

/* Gives `array` as many zeroed items as `model` has.  */
#define RESERVE_LIKE(array, model, arena)                                                          \
    ((array).count = (model).count,                                                                \
     (array).items = arena_alloc((arena), (model).count * sizeof(array).items[0]))

NvvmcReply *reply_out_of_memory(void) {
    static NvvmcReply reply = {
        .json = "{\"status\":\"internal\",\"message\":\"out of memory\"}",
        .fields.message = "out of memory",
    };

    return &reply;
}

void reply_reset(NvvmcReply *reply) {
    arena_deinit(&reply->arena);
    free(reply->memory);
    *reply = (NvvmcReply){.context = reply->context};
}

void nvvmc_reply_free(NvvmcReply *reply) {
    if (!reply || reply == reply_out_of_memory())
        return;
    reply_reset(reply);
    free(reply);
}

void reply_fail(NvvmcReply *reply, Status status, const char *format, ...) {
    Frame frame = {0};
    va_list arguments;

    reply_reset(reply);
    va_start(arguments, format);
    reply->fields.message = arena_vprintf(&reply->arena, format, arguments);
    va_end(arguments);
    reply->fields.status = status;

    if (reply->fields.message &&
        frame_set_meta(&frame, &compile_reply_schema, &reply->fields, &reply->arena) == 0) {
        reply->json = (const char *)frame.meta.data;
    } else {
        reply->fields = reply_out_of_memory()->fields;
        reply->json = reply_out_of_memory()->json;
    }
}

/* Ends every blob with a NUL. The output, which may be large, stays where it was received. */
static int take_compile_blobs(NvvmcReply *reply, const Frame *frame) {
    for (size_t i = 0; i < frame->blobs.count; i++) {
        Bytes *blob = &frame->blobs.items[i];

        if (i != REPLY_BLOB_OUTPUT)
            blob->data = (const uint8_t *)arena_copy(&reply->arena, *blob);
        if (!blob->data)
            return -ENOMEM;
    }

    reply->log = frame_blob(frame, REPLY_BLOB_LOG);
    reply->output = frame_blob(frame, REPLY_BLOB_OUTPUT);
    reply->header = frame_blob(frame, REPLY_BLOB_HEADER);
    if (reply->output.data)
        ((uint8_t *)reply->output.data)[reply->output.size] = '\0';
    return 0;
}

static int publish_lists(NvvmcReply *reply) {
    const CompileReply *fields = &reply->fields;

    RESERVE_LIKE(reply->diagnostics, fields->diagnostics, &reply->arena);
    RESERVE_LIKE(reply->kernels, fields->kernels, &reply->arena);
    RESERVE_LIKE(reply->key_parts, fields->explain, &reply->arena);
    if (!reply->diagnostics.items || !reply->kernels.items || !reply->key_parts.items)
        return -ENOMEM;

    array_foreach (from, &fields->diagnostics)
        reply->diagnostics.items[from - fields->diagnostics.items] = (NvvmcDiagnostic){
            severity_names[from->severity],
            from->file,
            from->line,
            from->column,
            from->message ?: "",
        };
    array_foreach (from, &fields->kernels)
        reply->kernels.items[from - fields->kernels.items] = (NvvmcKernel){
            .name = from->name ?: "",
            .demangled = from->demangled ?: from->name ?: "",
            .arch = from->arch ?: "",
            .registers = from->registers,
            .spill_stores = from->spill_stores,
            .spill_loads = from->spill_loads,
            .stack = from->stack,
            .shared = from->shared,
            .constant = from->constant,
            .barriers = from->barriers,
            .block_size = from->block_size,
            .warps = from->warps,
            .max_warps = from->max_warps,
            .occupancy = from->occupancy,
            .limited_by = from->limited_by,
            .file = from->file,
            .line = from->line,
        };
    array_foreach (from, &fields->explain)
        reply->key_parts.items[from - fields->explain.items] = (NvvmcKeyPart){
            .part = from->part ?: "",
            .value = from->value ?: "",
            .previous = from->changed ? from->previous ?: "" : NULL,
        };
    return 0;
}

static int publish_tools(NvvmcReply *reply, Bytes meta) {
    HelloReply hello = {0};

    int r = schema_decode(&hello_reply_schema, meta, SCHEMA_LENIENT, &hello, &reply->arena, NULL);
    if (r < 0)
        return r;

    array_foreach (toolkit, &hello.toolkits)
        array_foreach (file, &toolkit->tools) {
            NvvmcTool *tool = array_push(&reply->arena, &reply->tools);
            if (!tool)
                return -ENOMEM;
            *tool = (NvvmcTool){toolkit->name ?: "", toolkit->root ?: "", tool_names[file->tool],
                                file->path ?: "", file->content ?: ""};
        }
    return 0;
}

static int decode(NvvmcReply *reply, const Received *received, FrameType answers) {
    Frame frame;

    int r = frame_parse_body(&frame, &received->header, received->body, &reply->arena);
    if (r >= 0)
        r = schema_decode(&compile_reply_schema, frame.meta, SCHEMA_LENIENT, &reply->fields,
                          &reply->arena, NULL);
    if (r < 0)
        return r;

    reply->blobs = frame.blobs;
    reply->json = frame.meta.size > 0 ? arena_copy(&reply->arena, frame.meta) : "{}";
    if (!reply->json)
        return -ENOMEM;
    if (reply->fields.status != STATUS_OK && !reply->fields.message)
        reply->fields.message = status_names[reply->fields.status];

    if (answers == FRAME_COMPILE)
        return take_compile_blobs(reply, &frame) ?: publish_lists(reply);
    return answers == FRAME_HELLO ? publish_tools(reply, frame.meta) : 0;
}

void reply_load(NvvmcReply *reply, Received *frame, FrameType answers, const char *socket) {
    reply_reset(reply);
    reply->memory = TAKE_PTR(frame->memory);
    reply->socket = arena_strdup(&reply->arena, socket);

    int r = reply->socket ? decode(reply, frame, answers) : -ENOMEM;
    if (r < 0)
        reply_fail(reply, STATUS_INTERNAL, "cannot read the reply from %s: %s", socket,
                   strerror(-r));
}

const char *nvvmc_status_name(NvvmcStatus status) {
    return (unsigned)status < STATUS_COUNT ? status_names[swap_ok_and_internal(status)] : "unknown";
}

NvvmcStatus nvvmc_reply_status(const NvvmcReply *reply) {
    return (NvvmcStatus)swap_ok_and_internal(reply->fields.status);
}

const char *nvvmc_reply_message(const NvvmcReply *reply) {
    return reply->fields.message ?: "";
}

void *nvvmc_reply_context(const NvvmcReply *reply) {
    return reply->context;
}

static const void *data_of(Bytes bytes, size_t *size) {
    if (size)
        *size = bytes.size;
    return bytes.data ?: (const void *)"";
}

const void *nvvmc_reply_output(const NvvmcReply *reply, size_t *size) {
    return data_of(reply->output, size);
}

const char *nvvmc_reply_log(const NvvmcReply *reply, size_t *size) {
    return data_of(reply->log, size);
}

const char *nvvmc_reply_header(const NvvmcReply *reply, size_t *size) {
    return data_of(reply->header, size);
}

const char *nvvmc_reply_cache(const NvvmcReply *reply) {
    return cache_use_names[reply->fields.cache];
}

const char *nvvmc_reply_backend(const NvvmcReply *reply) {
    return reply->fields.backend == BACKEND_AUTO ? NULL : backend_names[reply->fields.backend];
}

const char *nvvmc_reply_backend_reason(const NvvmcReply *reply) {
    return reply->fields.backend_reason;
}

int nvvmc_reply_relaxed_atomics(const NvvmcReply *reply) {
    return reply->fields.relaxed_atomics;
}

int nvvmc_reply_tool_status(const NvvmcReply *reply) {
    return (int)reply->fields.tool_status;
}

size_t nvvmc_reply_parts(const NvvmcReply *reply) {
    return reply->fields.parts;
}

const NvvmcDiagnostic *nvvmc_reply_diagnostic(const NvvmcReply *reply, size_t index) {
    return ITEM_OR_NULL(reply->diagnostics, index);
}

const NvvmcKernel *nvvmc_reply_kernel(const NvvmcReply *reply, size_t index) {
    return ITEM_OR_NULL(reply->kernels, index);
}

const NvvmcKeyPart *nvvmc_reply_key_part(const NvvmcReply *reply, size_t index) {
    return ITEM_OR_NULL(reply->key_parts, index);
}

const NvvmcTool *nvvmc_reply_tool(const NvvmcReply *reply, size_t index) {
    return ITEM_OR_NULL(reply->tools, index);
}

const char *nvvmc_reply_json(const NvvmcReply *reply) {
    return reply->json;
}

const void *nvvmc_reply_blob(const NvvmcReply *reply, size_t index, size_t *size) {
    return index < reply->blobs.count ? data_of(reply->blobs.items[index], size) : NULL;
}

const char *nvvmc_reply_socket(const NvvmcReply *reply) {
    return reply->socket;
}
