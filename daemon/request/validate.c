#include "daemon/request/validate.h"

#include "protocol/arch.h"
#include "protocol/subcommand.h"
#include "protocol/tool_options.h"

#define MOST_ARCHS 32
#define MOST_INPUTS 16384
/* The loop encodes these anew for each architecture. */
#define MOST_KEPT 16384
#define MOST_OPTIONS 1024
#define LONGEST_LABEL 4096

typedef struct Check {
    CompileRequest *request;
    CompileReply *refusal;
    Arena *arena;
    size_t ir, ptx, binary; /* inputs of each sort, without the lazy IR */
} Check;

_printf_(3, 4) static int refuse(Check *check, Status status, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    check->refusal->status = status;
    check->refusal->message = arena_vprintf(check->arena, format, arguments);
    va_end(arguments);
    return -EINVAL;
}

static int check_count(Check *check, size_t count, size_t limit, const char *what) {
    if (count <= limit)
        return 0;
    return refuse(check, STATUS_TOO_LARGE, "the request is past the limit of %zu %s", limit, what);
}

static int check_counts(Check *check) {
    const CompileRequest *request = check->request;
    size_t options = request->nvvm_options.count + request->ptxas_options.count;

    if (check_count(check, request->inputs.count, MOST_INPUTS, "inputs") < 0 ||
        check_count(check, request->keep.count, MOST_KEPT, "symbols to keep") < 0)
        return -EINVAL;
    return check_count(check, options, MOST_OPTIONS, "options");
}

static void name_inputs(Check *check) {
    const Inputs *inputs = &check->request->inputs;

    array_foreach (input, inputs)
        if (!input->name)
            input->name = arena_printf(check->arena, "input%td", input - inputs->items + 1);
}

static int check_input(Check *check, const Input *input) {
    if (input->arch)
        return refuse(check, STATUS_UNSUPPORTED, "unknown key \"arch\" in an input");
    if (input->kind == INPUT_UNKNOWN)
        return refuse(check, STATUS_INVALID_INPUT, "%s is empty", input->name);
    if (input->kind == INPUT_LIBDEVICE && input->data.size > 0)
        return refuse(check, STATUS_BAD_REQUEST, "an input of kind libdevice has no bytes");
    if (input->lazy && !input_is_ir(input) && input->kind != INPUT_ARCHIVE)
        return refuse(check, STATUS_INVALID_INPUT, "%s is %s, and only IR can be added lazily",
                      input->name, input_kind_names[input->kind]);

    check->ir += input_is_ir(input) && (!input->lazy || check->request->raw);
    check->ptx += input->kind == INPUT_PTX;
    check->binary += !input_is_ir(input) && input->kind != INPUT_PTX;
    return 0;
}

/* Unless libNVVM is to have its options as they are, -arch is the request's architecture. */
static void take_arch_from_options(Check *check) {
    CompileRequest *request = check->request;
    Strings others = {0};

    array_foreach (option, &request->nvvm_options) {
        const char *arch = startswith(*option, "-arch=");

        *array_push(check->arena, arch ? &request->archs : &others) = arch ?: *option;
    }
    request->nvvm_options = others;
}

static int check_archs(Check *check) {
    CompileRequest *request = check->request;
    Strings archs = {0};

    if (!request->raw || request->archs.count > 0)
        take_arch_from_options(check);
    array_foreach (name, &request->archs) {
        Arch arch;

        if (arch_parse(&arch, *name) < 0)
            return refuse(check, STATUS_INVALID_OPTION,
                          "unknown architecture %s: write it as sm_90, sm_90a, compute_90 or 90",
                          *name);
        if (!strings_contain(&archs, arch.name))
            *array_push(check->arena, &archs) = arena_strdup(check->arena, arch.name);
        if (check_count(check, archs.count, MOST_ARCHS, "architectures") < 0)
            return -EINVAL;
    }
    request->archs = archs;
    return 0;
}

static const char *what_contradicts(const Check *check) {
    const CompileRequest *request = check->request;
    bool is_packed = request->emit == EMIT_FATBIN || request->emit == EMIT_OBJECT;
    bool is_machine_code = is_packed || request->emit == EMIT_CUBIN || request->emit == EMIT_SASS;

    if (request->archs.count > 1 && (!is_packed || request->verify))
        return "several architectures need a fatbin or an object as the output";
    if (check->ptx + check->binary > 0 && (!is_machine_code || request->verify))
        return "inputs that are not IR can only become a cubin, a fatbin, an object or SASS";
    if (request->jit && (request->emit != EMIT_CUBIN || request->relocatable || request->verify))
        return "the driver's JIT makes only cubins that are ready to load";
    if (request->backend == BACKEND_LLVM &&
        (request->raw || request->verify || request->emit == EMIT_LTOIR))
        return "raw output, verifying and LTO-IR are libNVVM's, and cannot be had from the llvm "
               "back end";
    if (request->header && request->emit != EMIT_OBJECT)
        return "a header needs an object as the output";
    if (strings_contain(&request->nvvm_options, "-gen-lto") && request->emit != EMIT_LTOIR &&
        !request->verify)
        return "-gen-lto needs ltoir as the output";
    return NULL;
}

static int check_labels(Check *check) {
    const CompileRequest *request = check->request;
    const char *labels[] = {request->name, request->tag, request->device, request->toolkit,
                            request->directory};

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        if (labels[i] && strlen(labels[i]) > LONGEST_LABEL)
            return refuse(check, STATUS_TOO_LARGE,
                          "a name, tag, device or toolkit is past the limit of %d bytes",
                          LONGEST_LABEL);
    array_foreach (tool, &request->tools)
        if (tool->path ? tool->path[0] != '/' : !tool->content)
            return refuse(check, STATUS_BAD_REQUEST,
                          "the tool %s needs an absolute path, or its content",
                          tool_names[tool->tool]);
    return 0;
}

static int check_subcommand(Check *check, const Config *config) {
    const char *refused = subcommand_check(check->request, check->arena);

    if (refused)
        return refuse(check, STATUS_INVALID_OPTION, "%s", refused);
    /* The front end obeys an #include in its input. */
    if (config->shared && !config->sandbox)
        return refuse(check, STATUS_DENIED,
                      "a shared daemon runs nvcc's sub-commands only in the sandbox");
    return 0;
}

int request_check(CompileRequest *request, const Config *config, CompileReply *refusal,
                  Arena *arena) {
    Check check = {request, refusal, arena, 0, 0, 0};

    if (check_labels(&check) < 0 || check_counts(&check) < 0 || check_archs(&check) < 0)
        return -EINVAL;
    if (request->program)
        return check_subcommand(&check, config);
    name_inputs(&check);
    if (request->jit && !config->driver)
        return refuse(&check, STATUS_DENIED,
                      "this shared daemon does not use the GPU driver; its administrator can set "
                      "driver = yes in [workers]");

    Status status;
    const char *refused = options_check(request, config->shared, &status, arena);
    return refused ? refuse(&check, status, "%s", refused) : 0;
}

int request_check_inputs(CompileRequest *request, CompileReply *refusal, Arena *arena) {
    Check check = {request, refusal, arena, 0, 0, 0};

    if (request->program)
        return 0;
    array_foreach (input, &request->inputs)
        if (check_input(&check, input) < 0)
            return -EINVAL;
    if (check.ir + check.ptx + check.binary == 0)
        return refuse(&check, STATUS_INVALID_INPUT, "there is no input to compile");

    const char *contradiction = what_contradicts(&check);
    return contradiction ? refuse(&check, STATUS_INVALID_OPTION, "%s", contradiction) : 0;
}
