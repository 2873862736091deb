#include "client/cli/build.h"

#include "client/cli/output.h"
#include "client/lib/request.h"
#include "protocol/base/io.h"
#include "protocol/frame.h"
#include "protocol/input.h"
#include "protocol/paths.h"

void build_init(Build *build, const Options *options) {
    uint64_t now = now_usec();

    *build = (Build){.options = options, .arena = CLI_ARENA, .began = now, .ended = now};
}

void build_deinit(Build *build) {
    nvvmc_reply_free(build->reply);
    nvvmc_request_free(build->request);
    array_foreach (content, &build->contents)
        buffer_deinit(content);
    arena_deinit(&build->arena);
}

static Outcome read_inputs(Build *build) {
    size_t room = FRAME_MAX_BODY;

    array_foreach (input, &build->options->inputs) {
        Buffer *content = array_push(&build->arena, &build->contents);
        int r = streq(input->path, "-") ? read_to_end(STDIN_FILENO, room, content)
                                        : read_file(input->path, room, content);

        if (r == -EFBIG)
            return FAILURE(&build->arena, STATUS_TOO_LARGE,
                           "%s is too large: a request is limited to %zu GiB", input->path,
                           FRAME_MAX_BODY / GIB);
        if (r < 0)
            return FAILURE(&build->arena, r == -ENOMEM ? STATUS_INTERNAL : STATUS_INVALID_INPUT,
                           "cannot read %s: %s", input->path, strerror(-r));

        room -= content->size;
        nvvmc_request_add_input(build->request, input->name, content->data, content->size,
                                input->lazy ? NVVMC_INPUT_LAZY : 0);
    }
    return OUTCOME_OK;
}

static bool has_only_ir(const Build *build) {
    array_foreach (content, &build->contents)
        if (input_kind_of(buffer_bytes(content)) != INPUT_IR)
            return false;
    return true;
}

static bool splits_by_default(const Build *build, const char *emit) {
    const Options *options = build->options;

    return options->watching && !options->no_split &&
           !(options->flags & (NVVMC_RAW | NVVMC_VERIFY | NVVMC_JIT | NVVMC_RELOCATABLE)) &&
           !streq(emit, "ltoir") && !streq(emit, "ir") && has_only_ir(build);
}

/* pip and conda have it in a package of its own, which may lie elsewhere than the toolkit. */
void request_find_disassembler(NvvmcRequest *request, Arena *arena) {
    const char *root = request ? request->fields.toolkit ?: toolkit_find_root(arena) : NULL;
    const char *name = tool_names[TOOL_NVDISASM];
    char path[PATH_MAX];

    if (!root || root[0] != '/' || toolkit_find_tool(root, TOOL_NVDISASM, arena) ||
        !find_on_path(name, tool_is_binary, path))
        return;
    nvvmc_request_set(request, NVVMC_TOOLKIT, root);
    nvvmc_request_set_tool(request, name, path_make_absolute(path, arena) ?: path);
}

/* A setter's failure shows in the reply. */
static void apply_options(Build *build) {
    const Options *options = build->options;
    const char *emit = options->emit ?: has_only_ir(build) ? "ptx" : "cubin";

    nvvmc_request_set(build->request, NVVMC_EMIT, emit);
    array_foreach (arch, &options->archs)
        nvvmc_request_set(build->request, NVVMC_ARCH, *arch);
    array_foreach (setting, &options->settings)
        nvvmc_request_set(build->request, setting->option, setting->value);
    if (streq(emit, "sass"))
        request_find_disassembler(build->request, &build->arena);
    nvvmc_request_enable(build->request,
                         options->flags | (splits_by_default(build, emit) ? NVVMC_SPLIT : 0));
}

bool build_prepare(Build *build) {
    build->request = nvvmc_request_new();
    build->outcome = read_inputs(build);
    if (!failed(build->outcome))
        apply_options(build);
    return !failed(build->outcome);
}

static Outcome write_one(Build *build, const char *path, Bytes content) {
    if (!path)
        return OUTCOME_OK;

    bool standard = streq(path, "-");
    if (standard && isatty(STDOUT_FILENO) && memchr(content.data, '\0', content.size))
        return outcome_of(STATUS_INVALID_OPTION, "the output is binary; name a file with -o");

    int r = standard ? write_all(STDOUT_FILENO, content) : output_write(path, content);
    if (r == 0)
        return OUTCOME_OK;
    return (Outcome){EXIT_SERVICE, "output_error",
                     arena_printf(&build->arena, "cannot write %s: %s",
                                  standard ? "to standard output" : path, strerror(-r))};
}

/* The header goes first: a build system takes the output as proof that both are there. */
static Outcome write_outputs(Build *build) {
    Bytes output, header;

    output.data = nvvmc_reply_output(build->reply, &output.size);
    header.data = (const uint8_t *)nvvmc_reply_header(build->reply, &header.size);

    Outcome outcome = write_one(build, build->options->header, header);
    return failed(outcome) ? outcome : write_one(build, build->options->output, output);
}

void build_finish(Build *build, NvvmcReply *reply) {
    build->reply = reply;
    build->outcome = reply_status(reply) == STATUS_OK
                         ? write_outputs(build)
                         : outcome_of(reply_status(reply), nvvmc_reply_message(reply));
    build->ended = now_usec();
}
