/* A request is the protocol's CompileRequest behind a handle. It owns all but its inputs' bytes. */

#include "client/lib/request.h"

#include "protocol/paths.h"

/* The protocol's key for each option, and for each flag by its bit. The schema knows the rest. */
static const char *const option_keys[] = {
    [NVVMC_ARCH] = "archs",
    [NVVMC_NVVM_OPTION] = "nvvm_options",
    [NVVMC_PTXAS_OPTION] = "ptxas_options",
    [NVVMC_KEEP] = "keep",
    [NVVMC_EMIT] = "emit",
    [NVVMC_BACKEND] = "backend",
    [NVVMC_ATOMICS] = "atomics",
    [NVVMC_PRIORITY] = "priority",
    [NVVMC_DEVICE] = "device",
    [NVVMC_TOOLKIT] = "toolkit",
    [NVVMC_TAG] = "tag",
    [NVVMC_NAME] = "name",
};
static const char *const flag_keys[] = {
    "raw", "no_libdevice", "verify", "relocatable", "split", "jit", "header", "report", "explain",
};

NvvmcRequest *nvvmc_request_new(void) {
    return calloc(1, sizeof(NvvmcRequest));
}

void nvvmc_request_free(NvvmcRequest *request) {
    if (!request)
        return;
    arena_deinit(&request->arena);
    free(request);
}

static int lack_memory(NvvmcRequest *request) {
    if (request && request->error == 0)
        request->error = -ENOMEM;
    return -ENOMEM;
}

_printf_(2, 3) static int refuse(NvvmcRequest *request, const char *format, ...) {
    va_list arguments;

    if (request->error == 0) {
        va_start(arguments, format);
        request->problem = arena_vprintf(&request->arena, format, arguments);
        va_end(arguments);
        request->error = request->problem ? -EINVAL : -ENOMEM;
    }
    return -EINVAL;
}

/* The word's index among the names, or -EINVAL. */
static int choose(NvvmcRequest *request, const char *what, const char *const *names,
                  const char *word) {
    _cleanup_(buffer_deinit) Buffer choices = {0};

    int index = name_index(names, word);
    if (index >= 0)
        return index;

    for (const char *const *name = names; *name; name++)
        buffer_printf(&choices, "%s%s", name == names ? "" : name[1] ? ", " : " or ", *name);
    return refuse(request, "unknown %s \"%s\": use %s", what, word, buffer_string(&choices));
}

static const Field *field_of(const char *key) {
    const Field *field = compile_request_schema.fields;

    while (!streq(field->key, key))
        field++;
    return field;
}

static void *member_of(NvvmcRequest *request, const Field *field) {
    return (char *)&request->fields + field->offset;
}

static int input_kind_of_flags(unsigned flags) {
    switch (flags & ~(unsigned)NVVMC_INPUT_LAZY) {
    case 0:
        return INPUT_UNKNOWN;
    case NVVMC_INPUT_IR:
        return INPUT_IR;
    case NVVMC_INPUT_PTX:
        return INPUT_PTX;
    case NVVMC_INPUT_LIBDEVICE:
        return INPUT_LIBDEVICE;
    default:
        return -EINVAL;
    }
}

int nvvmc_request_add_input(NvvmcRequest *request, const char *name, const void *data, size_t size,
                            unsigned flags) {
    if (!request)
        return -ENOMEM;

    int kind = input_kind_of_flags(flags);
    if (kind < 0)
        return refuse(request, "unknown or conflicting input flags %#x", flags);
    if (!data && size > 0)
        return refuse(request, "an input of %zu bytes has no data", size);

    const char *copy = name ? arena_strdup(&request->arena, name) : NULL;
    Input *input = copy || !name ? array_push(&request->arena, &request->fields.inputs) : NULL;
    if (!input)
        return lack_memory(request);

    *input = (Input){
        .name = copy,
        .kind = (InputKind)kind,
        .lazy = flags & NVVMC_INPUT_LAZY,
        /* Any size past the limit is refused alike, and sums of these cannot wrap. */
        .data = BYTES(data, MIN(size, FRAME_MAX_BODY + 1)),
    };
    return 0;
}

int nvvmc_request_set(NvvmcRequest *request, NvvmcOption option, const char *value) {
    if (!request)
        return -ENOMEM;
    if ((size_t)option >= ARRAY_SIZE(option_keys))
        return refuse(request, "unknown option number %d", option);

    const Field *field = field_of(option_keys[option]);
    void *member = member_of(request, field);
    if (!value)
        return refuse(request, "no value for %s", field->key);

    if (field->type == FIELD_ENUM) {
        int index = choose(request, field->key, field->detail, value);
        if (index < 0)
            return index;
        *(unsigned *)member = (unsigned)index;
        return 0;
    }

    const char *copy = arena_strdup(&request->arena, value), **place = member;
    if (copy && field->type == FIELD_STRINGS)
        place = array_push(&request->arena, (Strings *)member);
    if (!copy || !place)
        return lack_memory(request);
    *place = copy;
    return 0;
}

int nvvmc_request_enable(NvvmcRequest *request, unsigned flags) {
    if (!request)
        return -ENOMEM;
    if (flags >> ARRAY_SIZE(flag_keys))
        return refuse(request, "unknown request flags %#x", flags);

    for (size_t bit = 0; bit < ARRAY_SIZE(flag_keys); bit++)
        if (flags & 1U << bit)
            *(bool *)member_of(request, field_of(flag_keys[bit])) = true;
    return 0;
}

int nvvmc_request_set_tool(NvvmcRequest *request, const char *tool, const char *path) {
    if (!request)
        return -ENOMEM;
    if (!tool || !path)
        return refuse(request, "a tool needs a name and a path");

    int index = choose(request, "tool", tool_names, tool);
    if (index < 0)
        return index;

    const char *absolute = path_make_absolute(path, &request->arena);
    ToolFile *file = NULL;
    array_foreach (earlier, &request->fields.tools)
        if (earlier->tool == (Tool)index)
            file = earlier;
    if (absolute && !file)
        file = array_push(&request->arena, &request->fields.tools);
    if (!absolute || !file)
        return lack_memory(request);

    *file = (ToolFile){.tool = (Tool)index, .path = absolute};
    return 0;
}

int nvvmc_request_on_progress(NvvmcRequest *request, NvvmcProgress *function, void *context) {
    if (!request)
        return -ENOMEM;
    request->on_progress = function;
    request->progress_context = context;
    request->fields.progress = request->on_progress || request->on_slow;
    return 0;
}

int nvvmc_request_on_slow(NvvmcRequest *request, NvvmcSlow *function, void *context) {
    if (!request)
        return -ENOMEM;
    request->on_slow = function;
    request->slow_context = context;
    request->fields.progress = request->on_progress || request->on_slow;
    return 0;
}
