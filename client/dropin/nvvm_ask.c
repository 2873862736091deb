/*
 * Turns a call of libNVVM into a request, and the reply into libNVVM's answer. The request is raw,
 * so the answer is the real library's own, unless NVVMD_PREPARE=1 asks for the IR to be prepared.
 */

#include <pthread.h>
#include <stdio.h>

#include "client/dropin/nvvm.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"
#include "protocol/toolkit.h"

/*
 * A module's name is in the cache key, but PTX does not depend on it. So a name that may be a
 * temporary file's is sent as this and a number, and put back in the log.
 */
#define PLACEHOLDER "nvvmd-module-"

/* libNVVM reads these, and the daemon's workers do not get them. */
static const char *const libnvvm_variables[] = {
    "NVVM_IR_VER_CHK", "NV_NVVM_VERSION", "LIBNVVM_NVVM_VERSION", "LLVM_OVERRIDE_PRODUCER", NULL,
};

typedef struct Question {
    const NvvmCall *call;
    const char *library;
    bool prepare, lto;
    bool verbatim; /* send every module as it is: its own name, and libdevice's bytes */
    Arena arena;
} Question;

static NvvmcClient *client;
/* Kept for the paths of the libdevices that the daemon has. */
static NvvmcReply *hello;

static void client_init(void) {
    client = nvvmc_client_new(NULL, 0);
    hello = nvvmc_command(client, NVVMC_HELLO, NULL, NULL, 0);
}

static bool file_equals(const char *path, Bytes bytes) {
    _cleanup_(buffer_deinit) Buffer file = {0};
    struct stat status;

    return path && stat(path, &status) == 0 && (size_t)status.st_size == bytes.size &&
           read_file(path, bytes.size, &file) == 0 && bytes_equal(buffer_bytes(&file), bytes);
}

/* The path of a libdevice with these bytes that the daemon can read for itself, or NULL. */
static const char *find_libdevice(Question *question, Bytes module) {
    Arena *arena = &question->arena;
    const char *folder = path_parent(question->library, arena);
    const NvvmcTool *tool;

    if (!bytes_start_with(module, "BC") && !bytes_start_with(module, "\xde\xc0\x17\x0b"))
        return NULL;
    /* The library lies in ROOT/lib or ROOT/nvvm/lib64. */
    for (int depth = 0; depth < 2 && (folder = path_parent(folder, arena)); depth++) {
        const char *path = toolkit_find_tool(folder, TOOL_LIBDEVICE, arena);

        if (file_equals(path, module))
            return path;
    }
    for (size_t i = 0; (tool = nvvmc_reply_tool(hello, i)); i++)
        if (streq(tool->tool, "libdevice") && file_equals(tool->path, module))
            return tool->path;
    return NULL;
}

static const char *name_to_send(Question *question, const Module *module) {
    /* LTO-IR has the names in it, and some versions replace an empty one. */
    if (question->verbatim || question->lto || !*module->name)
        return module->name;
    return arena_printf(&question->arena, PLACEHOLDER "%td.ll",
                        module - question->call->program->modules.items)
               ?: module->name;
}

/* Returns whether one of them is a libdevice. */
static bool add_modules(Question *question, NvvmcRequest *request) {
    bool has_libdevice = false;

    array_foreach (module, &question->call->program->modules) {
        const char *name = name_to_send(question, module);
        const char *libdevice = has_libdevice ? NULL : find_libdevice(question, module->data);
        unsigned flags = module->lazy ? NVVMC_INPUT_LAZY : 0;

        has_libdevice |= libdevice != NULL;
        if (libdevice && !question->verbatim) {
            nvvmc_request_set_tool(request, "libdevice", libdevice);
            nvvmc_request_add_input(request, name, NULL, 0, flags | NVVMC_INPUT_LIBDEVICE);
        } else {
            nvvmc_request_add_input(request, name, module->data.data, module->data.size,
                                    flags | NVVMC_INPUT_IR);
        }
    }
    return has_libdevice;
}

static void add_options(const Question *question, NvvmcRequest *request) {
    for (int i = 0; i < question->call->option_count; i++) {
        const char *option = question->call->options[i], *arch = startswith(option, "-arch=");

        if (question->prepare && arch)
            nvvmc_request_set(request, NVVMC_ARCH, arch);
        else if (!question->prepare || !streq(option, "-gen-lto"))
            nvvmc_request_set(request, NVVMC_NVVM_OPTION, option);
    }
    if (question->lto)
        nvvmc_request_set(request, NVVMC_EMIT, "ltoir");
}

static NvvmcReply *send_question(Question *question) {
    _cleanup_(nvvmc_request_freep) NvvmcRequest *request = nvvmc_request_new();
    bool has_libdevice = add_modules(question, request);

    add_options(question, request);
    nvvmc_request_set_tool(request, "nvvm", question->library);
    /* libNVVM keeps external symbols. Prepared IR may call libdevice where the original did not. */
    nvvmc_request_enable(request, question->prepare ? NVVMC_RELOCATABLE : NVVMC_RAW);
    if (!question->prepare || has_libdevice)
        nvvmc_request_enable(request, NVVMC_NO_LIBDEVICE);
    if (question->call->verify)
        nvvmc_request_enable(request, NVVMC_VERIFY);
    return nvvmc_compile(client, request);
}

/* The nvvmResult for a failure that the daemon reports in its own words, or -1. */
static int translate_failure(const Question *question, NvvmcStatus status) {
    int refused = question->call->verify ? NVVM_ERROR_INVALID_IR : NVVM_ERROR_COMPILATION;

    switch (status) {
    case NVVMC_CRASHED:
    case NVVMC_TIMEOUT:
        return refused;
    case NVVMC_MEMORY_LIMIT:
        return NVVM_ERROR_OUT_OF_MEMORY;
    case NVVMC_INVALID_INPUT:
    case NVVMC_COMPILE_ERROR:
        return question->prepare ? refused : -1;
    case NVVMC_INVALID_OPTION:
        return question->prepare ? NVVM_ERROR_INVALID_OPTION : -1;
    default:
        return -1;
    }
}

static void take_log(Question *question, const NvvmcReply *reply) {
    Program *program = question->call->program;

    buffer_deinit(&program->log);
    buffer_add(&program->log, reply_log(reply));
    if (!reply_is_from_tool(reply))
        buffer_printf(&program->log, "nvvmd: error: %s", nvvmc_reply_message(reply));
    array_foreach (module, &program->modules) {
        const char *sent = name_to_send(question, module);

        if (sent != module->name)
            restore_name(&program->log, sent, module->name);
    }
    buffer_add_byte(&program->log, 0);
}

static int take_reply(Question *question, const NvvmcReply *reply) {
    Buffer *result = &question->call->program->result;
    int status = reply_is_from_tool(reply) ? nvvmc_reply_tool_status(reply)
                                           : translate_failure(question, nvvmc_reply_status(reply));

    if (status < 0)
        return status;
    take_log(question, reply);
    if (!question->call->verify) {
        buffer_deinit(result);
        buffer_add(result, reply_output(reply));
        if (!question->lto)
            buffer_add_byte(result, 0);
    }
    return status;
}

/* JSON carries only UTF-8. */
static bool can_be_sent(const char *text) {
    _cleanup_(buffer_deinit) Buffer clean = {0};

    if (!text)
        return false;
    buffer_add_utf8(&clean, bytes_of_string(text));
    return streq(buffer_string(&clean), text);
}

/* False for a misuse, which the real library answers at once and in its own way. */
static bool question_init(Question *question) {
    const NvvmCall *call = question->call;
    bool has_code = false;

    if (call->option_count < 0 || (call->option_count > 0 && !call->options))
        return false;
    for (int i = 0; i < call->option_count; i++) {
        if (!can_be_sent(call->options[i]))
            return false;
        question->lto |= streq(call->options[i], "-gen-lto");
    }
    array_foreach (module, &call->program->modules) {
        if (module->data.size == 0 || !can_be_sent(module->name))
            return false;
        has_code |= !module->lazy;
    }
    question->prepare = streq(getenv("NVVMD_PREPARE") ?: "", "1");
    return has_code && (question->prepare || !environment_has_any(libnvvm_variables));
}

int nvvm_ask(const NvvmCall *call, const char *library) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    Question question = {.call = call, .library = library};

    if (!question_init(&question))
        return -1;
    pthread_once(&once, client_init);

    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply = send_question(&question);
    /* A shared daemon may have this libNVVM and this libdevice in different toolkits. */
    if (nvvmc_reply_status(reply) == NVVMC_UNKNOWN_TOOLKIT ||
        bytes_contain(reply_output(reply), PLACEHOLDER)) {
        question.verbatim = true;
        nvvmc_reply_free(reply);
        reply = send_question(&question);
    }

    report_outage(reply, "libNVVM");
    int status = take_reply(&question, reply);
    arena_deinit(&question.arena);
    return status;
}
