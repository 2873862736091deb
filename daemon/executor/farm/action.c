#include "daemon/executor/farm/action.h"

#include "daemon/util/log.h"

#define STAGE_EXECUTING 3
/* Nobody waits for it, but a daemon that is stopping does. */
#define CANCEL_TIMEOUT_MS 1000

static int compare_pairs(const void *a, const void *b) {
    const Re__Pair *x = *(Re__Pair *const *)a, *y = *(Re__Pair *const *)b;

    return strcmp(x->name, y->name) ?: strcmp(x->value, y->value);
}

/* From NAME=VALUE. */
static Re__Pair *pair_of(const char *text, Arena *arena) {
    Re__Pair *pair = arena_new(arena, Re__Pair, 1);

    re__pair__init(pair);
    pair->value = arena_strdup(arena, text);
    pair->name = strsep(&pair->value, "=");
    return pair;
}

static Re__Platform platform_of(const Strings *properties, Arena *arena) {
    Re__Platform platform = RE__PLATFORM__INIT;

    platform.properties = arena_new(arena, Re__Pair *, properties->count + 1);
    array_foreach (property, properties)
        platform.properties[platform.n_properties++] = pair_of(*property, arena);
    qsort((void *)platform.properties, platform.n_properties, sizeof(Re__Pair *), compare_pairs);
    return platform;
}

static Re__Digest *add_input_root(Action *action, CasBlobs *blobs, Buffer *input) {
    Re__Directory root = RE__DIRECTORY__INIT;
    Frame setup = {.type = FRAME_SETUP};
    Arena *arena = &action->arena;

    action->setup.tools = action->tree->files;
    if (frame_set_meta(&setup, &worker_setup_schema, &action->setup, arena) < 0 ||
        frame_write(&setup, input) < 0 || frame_write(&action->frame, input) < 0)
        return NULL;
    directory_add_file(&root, ACTION_INPUT, cas_add_bytes(blobs, buffer_bytes(input), arena), false,
                       arena);
    directory_add_folder(&root, TOOL_TREE, action->tree->root, arena);
    return cas_add_message(blobs, &root.base, arena);
}

static Re__Digest *add_action(Action *action, Re__Digest *input_root, CasBlobs *blobs) {
    Arena *arena = &action->arena;
    Re__Platform platform = platform_of(&action->config->platform, arena);
    Re__Duration timeout = RE__DURATION__INIT;
    Re__Command command = RE__COMMAND__INIT;
    Re__Action message = RE__ACTION__INIT;

    command.n_arguments = command.n_environment_variables = 1;
    command.arguments = (char *[]){TOOL_TREE "/" ACTION_PROGRAM};
    command.environment_variables =
        (Re__Pair *[]){pair_of("LD_LIBRARY_PATH=" TOOL_TREE "/lib", arena)};
    /* Servers differ in which of the two places they read these from. */
    command.n_output_files = command.n_output_paths = 1;
    command.output_files = command.output_paths = (char *[]){ACTION_OUTPUT};
    command.platform = message.platform = &platform;

    timeout.seconds = (int64_t)howmany(action->patience_ms, 1000);
    message.command_digest = cas_add_message(blobs, &command.base, arena);
    message.input_root_digest = input_root;
    message.timeout = &timeout;
    /* We have a cache, which knows what may be stored and who may have it. */
    message.do_not_cache = true;
    return cas_add_message(blobs, &message.base, arena);
}

static void cancel_operation(const GrpcChannel *failed, char *name, Arena *arena) {
    _cleanup_(grpc_channel_close) GrpcChannel channel = {failed->server, CANCEL_TIMEOUT_MS, -1};
    Re__OperationName request = RE__OPERATION_NAME__INIT;
    Re__Empty *response;

    request.name = name;
    grpc_call(&channel, "/google.longrunning.Operations/CancelOperation", &request.base,
              &re__empty__descriptor, &response, arena);
}

static void *unpack_any(const Re__Any *any, const ProtobufCMessageDescriptor *type, Arena *arena) {
    return any ? message_unpack(type, BYTES(any->value.data, any->value.len), arena) : NULL;
}

/* A farm that is full, or has no machine for the platform, leaves it queued without a word. */
static int follow_operation(Action *action, Re__Operation **operation) {
    GrpcChannel *channel = action->channel;
    uint64_t due_usec = now_usec() + channel->timeout_ms * 1000;

    for (uint64_t now; (now = now_usec()) < due_usec;) {
        int r = grpc_receive(channel, &re__operation__descriptor, operation,
                             howmany(due_usec - now, 1000), &action->arena);

        if (r == -ETIMEDOUT)
            break;
        if (r <= 0)
            return r ?: grpc_fail(channel, -ECONNRESET, "Execute ended without a result");
        if ((*operation)->done)
            return 0;

        const Re__ExecuteOperationMetadata *metadata = unpack_any(
            (*operation)->metadata, &re__execute_operation_metadata__descriptor, &action->arena);
        if (metadata && metadata->stage == STAGE_EXECUTING && !action->is_executing) {
            action->is_executing = true;
            due_usec = now_usec() + action->patience_ms * 1000;
        }
    }
    return grpc_fail(channel, -ETIMEDOUT, "%s",
                     action->is_executing ? "an action did not end in time"
                                          : "an action did not start in time: is the farm full, "
                                            "or has it no machine for the platform?");
}

/* It is believed no more than a worker is. */
static int take_output(Action *action, Bytes output) {
    size_t frame_size = output.size - MIN(output.size, sizeof action->step_usec);
    Reader reader = {.rest = output};
    Bytes frame = reader_bytes(&reader, frame_size);

    action->step_usec = reader_u64(&reader);
    action->result = must(blob_copy(frame));
    if (result_check(blob_bytes(action->result), action->step, &action->meta, &action->arena) == 0)
        return 0;
    return grpc_fail(action->channel, -EBADMSG, "an action gave a malformed result");
}

static int fetch_output(Action *action, Cas *cas, const Re__ActionResult *result) {
    _cleanup_(buffer_deinit) Buffer output = {0};
    const Re__Digest *digest = result->n_output_files == 1 ? result->output_files[0]->digest : NULL;

    if (result->exit_code != 0 || !digest)
        return grpc_fail(action->channel, -ENOEXEC, "an action gave no output, and exit status %d",
                         result->exit_code);
    if ((uint64_t)digest->size_bytes > action->setup.output_limit)
        return grpc_fail(action->channel, -EFBIG, "an action's output is past the limit");
    return cas_download(cas, digest, &output) ?: take_output(action, buffer_bytes(&output));
}

static int conclude(Action *action, Cas *cas, const Re__Operation *operation) {
    const Re__ExecuteResponse *response =
        unpack_any(operation->response, &re__execute_response__descriptor, &action->arena);
    const Re__Status *status = operation->error ?: response ? response->status : NULL;

    if (status && status->code != GRPC_OK)
        return grpc_fail(action->channel, -EREMOTEIO, "an action ended with %s",
                         grpc_status_name(status->code));
    if (!response || !response->result)
        return grpc_fail(action->channel, -EBADMSG, "an action ended without a result");
    return fetch_output(action, cas, response->result);
}

static int execute(Action *action, Cas *cas, Re__Digest *digest) {
    Re__ExecuteRequest request = RE__EXECUTE_REQUEST__INIT;
    GrpcChannel *channel = action->channel;
    Re__Operation *operation = NULL, *another;

    request.instance_name = (char *)cas->instance;
    request.skip_cache_lookup = true;
    request.action_digest = digest;

    int r = grpc_ask(channel, REAPI("Execution", "Execute"), &request.base)
                ?: follow_operation(action, &operation);
    if (r < 0 && operation && *operation->name)
        cancel_operation(channel, operation->name, &action->arena);
    if (r < 0 || !operation)
        return r;
    /* Its end, so that the connection can take the next call. */
    grpc_receive(channel, &re__operation__descriptor, &another, CANCEL_TIMEOUT_MS, &action->arena);
    return conclude(action, cas, operation);
}

static int try_action(Action *action, Cas *cas, uint64_t tools_since_usec) {
    _cleanup_(buffer_deinit) Buffer input = {0};
    uint64_t uploaded_before = cas->uploaded;
    CasBlobs blobs = {0};
    int r = tool_tree_upload(action->tree, cas, tools_since_usec);

    if (r < 0)
        return r;
    action->uploaded_tools |= cas->uploaded > uploaded_before;
    action->is_executing = false;

    Re__Digest *input_root = add_input_root(action, &blobs, &input);
    if (!input_root)
        return grpc_fail(action->channel, -EFBIG, "a job is too large to send");

    Re__Digest *digest = add_action(action, input_root, &blobs);
    return cas_upload(cas, &blobs) ?: execute(action, cas, digest);
}

void action_run(Action *action) {
    Cas cas = {action->channel, action->config->instance ?: "", &action->arena};
    uint64_t began_usec = now_usec();

    action->error = try_action(action, &cas, 0);
    /* A store forgets, and servers do not agree on the status that says so. */
    if (action->error == -EREMOTEIO || action->error == -ECONNRESET)
        action->error = try_action(action, &cas, began_usec);
    action->uploaded = cas.uploaded;
}

int farm_ask_capabilities(GrpcChannel *channel, const char *instance) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Re__GetCapabilitiesRequest request = RE__GET_CAPABILITIES_REQUEST__INIT;
    Re__ServerCapabilities *response;

    request.instance_name = (char *)instance;

    int r = grpc_call(channel, REAPI("Capabilities", "GetCapabilities"), &request.base,
                      &re__server_capabilities__descriptor, &response, &arena);

    if (r < 0 ||
        (response->execution_capabilities && response->execution_capabilities->exec_enabled))
        return r;
    return grpc_fail(channel, -EOPNOTSUPP, "it is only a cache, and does not execute");
}
