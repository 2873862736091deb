#include "protocol/message.h"

const char *const launch_names[] = {
    "hit",
    "miss",
    "failed",
    "no_cuda_source",
    "no_compile",
    "unsupported_option",
    "unsupported_environment",
    "unsupported_command",
    "bad_command_line",
    "other_compiler",
    "side_output",
    "service_error",
    "local_error",
    NULL,
};
const char *const split_names[] = {
    "none",
    "in_parts",
    "unsupported_option",
    "unsupported_toolkit",
    "unsupported_module",
    "messages",
    "unjoinable",
    NULL,
};
const char *const emit_names[] = {"ptx", "cubin", "ltoir", "fatbin", "object", "ir", "sass", NULL};
const char *const backend_names[] = {"auto", "nvvm", "llvm", NULL};
const char *const atomics_names[] = {"auto", "strict", "relaxed", NULL};
const char *const priority_names[] = {"normal", "interactive", "background", NULL};
const char *const cache_use_names[] = {"miss", "joined", "hit", NULL};
const char *const severity_names[] = {"error", "warning", "note", NULL};

/* clang-format off */
const Schema compile_request_schema = SCHEMA(CompileRequest,
    FIELD(CompileRequest, inputs, OBJECTS, .detail = &input_schema),
    FIELD(CompileRequest, archs, STRINGS),
    FIELD(CompileRequest, emit, ENUM, .detail = emit_names),
    FIELD(CompileRequest, backend, ENUM, .detail = backend_names),
    FIELD(CompileRequest, atomics, ENUM, .detail = atomics_names),
    FIELD(CompileRequest, nvvm_options, STRINGS),
    FIELD(CompileRequest, ptxas_options, STRINGS),
    FIELD(CompileRequest, keep, STRINGS),
    FIELD(CompileRequest, raw, BOOL),
    FIELD(CompileRequest, no_libdevice, BOOL),
    FIELD(CompileRequest, verify, BOOL),
    FIELD(CompileRequest, relocatable, BOOL),
    FIELD(CompileRequest, split, BOOL),
    FIELD(CompileRequest, jit, BOOL),
    FIELD(CompileRequest, header, BOOL),
    FIELD(CompileRequest, device, STRING),
    FIELD(CompileRequest, toolkit, STRING),
    FIELD(CompileRequest, tools, OBJECTS, .detail = &tool_file_schema),
    FIELD(CompileRequest, program, STRING),
    FIELD(CompileRequest, arguments, STRINGS),
    FIELD(CompileRequest, outputs, STRINGS),
    FIELD(CompileRequest, environment, STRINGS),
    FIELD(CompileRequest, directory, STRING),
    FIELD(CompileRequest, sources, STRING),
    FIELD(CompileRequest, terminal, BOOL),
    FIELD(CompileRequest, small_parts, BOOL),
    FIELD(CompileRequest, priority, ENUM, .detail = priority_names),
    FIELD(CompileRequest, name, STRING),
    FIELD(CompileRequest, tag, STRING),
    FIELD(CompileRequest, report, BOOL),
    FIELD(CompileRequest, explain, BOOL),
    FIELD(CompileRequest, progress, BOOL));

const Schema diagnostic_schema = SCHEMA(Diagnostic,
    FIELD(Diagnostic, severity, ENUM, .detail = severity_names, .always = true),
    FIELD(Diagnostic, file, TEXT),
    FIELD(Diagnostic, line, NUMBER),
    FIELD(Diagnostic, column, NUMBER),
    FIELD(Diagnostic, message, TEXT));

const Schema kernel_schema = SCHEMA(Kernel,
    FIELD(Kernel, name, TEXT),
    FIELD(Kernel, demangled, TEXT),
    FIELD(Kernel, arch, TEXT),
    FIELD(Kernel, registers, NUMBER, .always = true),
    FIELD(Kernel, spill_stores, NUMBER, .always = true),
    FIELD(Kernel, spill_loads, NUMBER, .always = true),
    FIELD(Kernel, stack, NUMBER, .always = true),
    FIELD(Kernel, shared, NUMBER, .always = true),
    FIELD(Kernel, constant, NUMBER, .always = true),
    FIELD(Kernel, barriers, NUMBER, .always = true),
    FIELD(Kernel, block_size, NUMBER),
    FIELD(Kernel, warps, NUMBER),
    FIELD(Kernel, max_warps, NUMBER),
    FIELD(Kernel, occupancy, NUMBER, .always = true),
    FIELD(Kernel, limited_by, TEXT),
    FIELD(Kernel, file, TEXT),
    FIELD(Kernel, line, NUMBER));

const Schema key_part_schema = SCHEMA(KeyPart,
    FIELD(KeyPart, part, TEXT),
    FIELD(KeyPart, value, TEXT),
    FIELD(KeyPart, previous, TEXT),
    FIELD(KeyPart, changed, BOOL));

const Schema compile_reply_schema = SCHEMA(CompileReply,
    FIELD(CompileReply, status, ENUM, .detail = status_names, .always = true),
    FIELD(CompileReply, message, TEXT),
    FIELD(CompileReply, retry_after_ms, NUMBER),
    FIELD(CompileReply, cache, ENUM, .detail = cache_use_names, .always = true),
    FIELD(CompileReply, backend, ENUM, .detail = backend_names),
    FIELD(CompileReply, backend_reason, TEXT),
    FIELD(CompileReply, relaxed_atomics, BOOL),
    FIELD(CompileReply, tool_status, NUMBER),
    FIELD(CompileReply, parts, NUMBER),
    FIELD(CompileReply, split, ENUM, .detail = split_names),
    FIELD(CompileReply, split_detail, TEXT),
    FIELD(CompileReply, diagnostics, OBJECTS, .detail = &diagnostic_schema),
    FIELD(CompileReply, kernels, OBJECTS, .detail = &kernel_schema),
    FIELD(CompileReply, explain, OBJECTS, .detail = &key_part_schema));

const Schema progress_schema = SCHEMA(Progress,
    FIELD(Progress, step, STRING),
    FIELD(Progress, done, NUMBER, .always = true),
    FIELD(Progress, total, NUMBER, .always = true),
    FIELD(Progress, slow, STRING),
    FIELD(Progress, advice, STRING));

static const Schema toolkit_info_schema = SCHEMA(ToolkitInfo,
    FIELD(ToolkitInfo, name, TEXT),
    FIELD(ToolkitInfo, root, STRING),
    FIELD(ToolkitInfo, tools, OBJECTS, .detail = &tool_file_schema, .always = true));

const Schema hello_reply_schema = SCHEMA(HelloReply,
    FIELD(HelloReply, status, ENUM, .detail = status_names, .always = true),
    FIELD(HelloReply, message, TEXT),
    FIELD(HelloReply, version, STRING),
    FIELD(HelloReply, features, STRINGS),
    FIELD(HelloReply, pid, NUMBER),
    FIELD(HelloReply, max_request, NUMBER),
    FIELD(HelloReply, shared, BOOL, .always = true),
    FIELD(HelloReply, sharing, STRING),
    FIELD(HelloReply, cache_dir, TEXT),
    FIELD(HelloReply, sandbox, STRINGS, .always = true),
    FIELD(HelloReply, toolkits, OBJECTS, .detail = &toolkit_info_schema, .always = true));

static const Schema problem_schema = SCHEMA(Problem,
    FIELD(Problem, message, TEXT),
    FIELD(Problem, remedy, TEXT));

const Schema diagnose_reply_schema = SCHEMA(DiagnoseReply,
    FIELD(DiagnoseReply, problems, OBJECTS, .detail = &problem_schema, .always = true));

const Schema control_request_schema = SCHEMA(ControlRequest,
    FIELD(ControlRequest, format, STRING),
    FIELD(ControlRequest, all, BOOL),
    FIELD(ControlRequest, remote, BOOL),
    FIELD(ControlRequest, launch, ENUM, .detail = launch_names),
    FIELD(ControlRequest, cursor, STRING));
/* clang-format on */

int frame_set_meta(Frame *frame, const Schema *schema, const void *structure, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer json = {0};

    int r = schema_encode(schema, structure, &json);
    if (r < 0)
        return r;

    frame->meta = BYTES(arena_copy(arena, buffer_bytes(&json)), json.size);
    return frame->meta.data ? 0 : -ENOMEM;
}
