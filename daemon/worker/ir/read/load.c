/*
 * Turns an input into a verified module, or says where and why it is none. Line numbers are those
 * of the file as it was sent.
 */

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Support.h>
#include <llvm/Config/llvm-config.h>

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/lexer.h"
#include "daemon/worker/ir/read/nesting.h"
#include "daemon/worker/ir/read/new_text.h"
#include "daemon/worker/ir/read/old_text.h"
#include "daemon/worker/ir/unit.h"

/* Text without a layout would get LLVM's default alignments. The file's own line overrides this. */
#define PREAMBLE "target datalayout = \"" LAYOUT_LLVM "\"\n"
#define BUFFER_NAME "ir"
#define MAX_QUOTE 200

_printf_(3, 4) static int refuse(Unit *unit, Diagnostic place, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    const char *text = arena_vprintf(unit->arena, format, arguments);
    va_end(arguments);
    job_diagnose(unit->job, place, "%s", text);
    if (place.line)
        return job_fail(unit->job, STATUS_INVALID_INPUT, "%s:%ju: %s", place.file,
                        (uintmax_t)place.line, text);
    return job_fail(unit->job, STATUS_INVALID_INPUT, "%s: %s", place.file, text);
}

static void set_llvm_options(void) {
    static const char *const options[] = {
        "",
        /* The readers would verify a module with debug info, and abort if it is broken. */
        "-disable-auto-upgrade-debug-info",
        /* It takes the lanes of a vector such as <4 x i40> for the elements of an array. */
        "-disable-vector-combine",
    };
    static bool done;

    if (done)
        return;
    done = true;
    LLVMParseCommandLineOptions(ARRAY_SIZE(options), options, "");
}

LLVMMemoryBufferRef borrow_buffer(Bytes data) {
    return LLVMCreateMemoryBufferWithMemoryRange((const char *)data.data, data.size, BUFFER_NAME,
                                                 false);
}

static int parse_bitcode(Unit *unit, const Input *input, Diagnostic place, LLVMModuleRef *module) {
    unsigned version = bitcode_llvm_version(unit->arena, input->data);

    /* Even if it parses, it may mean something else. */
    if (version > LLVM_VERSION_MAJOR)
        return refuse(unit, place, "the bitcode is from LLVM %u, newer than this LLVM %d", version,
                      LLVM_VERSION_MAJOR);

    const char *problem = nesting_problem_in_bitcode(unit, input->data);

    if (problem)
        return refuse(unit, place, "%s", problem);

    LLVMMemoryBufferRef buffer = borrow_buffer(input->data);
    bool failed = LLVMParseBitcodeInContext2(unit->context, buffer, module);

    LLVMDisposeMemoryBuffer(buffer);
    if (failed)
        return refuse(unit, place, "the bitcode is damaged or cut off: %s",
                      TAKE_PTR(unit->llvm_error) ?: "no reason given");
    return 0;
}

static const char *guess_at_mistake(const char *name, Bytes text) {
    static const char *const source_marks[] = {"#include", "__global__",    "__device__",
                                               "__kernel", "__attribute__", NULL};
    bool is_source = matches("*.@(c|cc|cpp|cxx|cu|cuh|cl|h|hpp|rs|zig|py)", name);

    if (bytes_start_with(text, "\xFF\xFE") || bytes_start_with(text, "\xFE\xFF"))
        return "this is UTF-16 text: save it as UTF-8";
    if (bytes_contain(text, "define ") && !bytes_contain(text, "#define "))
        return NULL;
    if (memchr(text.data, 0, text.size))
        return "this is neither LLVM bitcode nor LLVM IR text";
    for (const char *const *mark = source_marks; *mark; mark++)
        is_source |= bytes_contain(text, *mark);
    return is_source
               ? "this is source code, not LLVM IR: compile it first, as with clang -emit-llvm"
               : NULL;
}

/* LLVM's complaint is "ir:LINE:COLUMN: error: MESSAGE", then the line and a caret. */
static int refuse_text(Unit *unit, Bytes text, Diagnostic place, const char *complaint) {
    const char *mistake = guess_at_mistake(place.file, text);
    const char *message = strstr(complaint, "error: ");
    const char *position = startswith(complaint, BUFFER_NAME ":");
    char *end;

    if (mistake)
        return refuse(unit, place, "%s", mistake);
    message = message ? message + strlen("error: ") : complaint;
    if (position) {
        place.line = strtoull(position, &end, 10) - 1; /* without the preamble */
        place.column = strtoull(end + 1, NULL, 10);
    }

    Bytes rest = text, line = {0};
    uint64_t lines = 0;

    while (lines < place.line && bytes_next_line(&rest, &line))
        lines++;

    bool at_end = lines < place.line || (rest.size == 0 && place.column > line.size);

    const char *hint = at_end ? " (the file ends here: is it cut off?)" : "";

    return refuse(unit, place, "%.*s%s", (int)strcspn(message, "\n"), message, hint);
}

static int parse_text(Unit *unit, const Input *input, Diagnostic place, LLVMModuleRef *module) {
    Bytes text = bytes_without_bom(input->data);

    if (!lexer_next(&(Lexer){.rest = text}) && unit->job->spec.inputs.count <= 1)
        return refuse(unit, place, "the file is empty, or holds only comments");

    const char *problem = nesting_problem_in_text(unit, text);

    if (problem)
        return refuse(unit, place, "%s", guess_at_mistake(place.file, text) ?: problem);

    Buffer copy = {0};
    char *complaint = NULL;

    buffer_add_string(&copy, PREAMBLE);
    add_upgraded_text(unit->arena, &copy, respell_literals(unit, text));

    LLVMMemoryBufferRef buffer = borrow_buffer(job_take_buffer(unit->job, &copy));
    bool failed = LLVMParseIRInContext2(unit->context, buffer, module, &complaint);

    LLVMDisposeMemoryBuffer(buffer);
    return failed ? refuse_text(unit, text, place, unit_take_message(unit, complaint)) : 0;
}

static int check_target(Unit *unit, Diagnostic place, LLVMModuleRef module) {
    const char *triple = LLVMGetTarget(module);

    if (!*triple)
        LLVMSetTarget(module, NVPTX_TRIPLE);
    else if (startswith(triple, "nvptx-"))
        return refuse(unit, place, "the target is %s: only 64-bit nvptx64 is supported", triple);
    else if (!startswith(triple, "nvptx64"))
        return refuse(unit, place,
                      "this is a host module or one for another device: its target is %s, not "
                      "nvptx64 (with clang, pass --cuda-device-only)",
                      triple);
    if (!*LLVMGetDataLayoutStr(module))
        LLVMSetDataLayout(module, LAYOUT_LLVM);
    if (layout_pointer_bits(module, SPACE_GENERIC) != 64 ||
        LLVMByteOrder(LLVMGetModuleDataLayout(module)) != LLVMLittleEndian)
        return refuse(unit, place, "the data layout \"%s\" is not that of a 64-bit NVIDIA GPU",
                      LLVMGetDataLayoutStr(module));
    return 0;
}

int unit_parse(Unit *unit, const Input *input, LLVMModuleRef *module) {
    Diagnostic place = {.file = input->name ?: "<input>"};

    set_llvm_options();

    int r = is_bitcode(input->data) ? parse_bitcode(unit, input, place, module)
                                    : parse_text(unit, input, place, module);
    if (r < 0)
        return r;

    const char *problem = nesting_problem_in_module(unit, *module, is_bitcode(input->data));

    if (problem) {
        unit_abandon(unit);
        return refuse(unit, place, "%s", problem);
    }
    LLVMSetModuleIdentifier(*module, place.file, strlen(place.file));
    if (LLVMGetModuleDebugMetadataVersion(*module) != LLVMDebugMetadataVersion())
        LLVMStripModuleDebugInfo(*module);
    return check_target(unit, place, *module);
}

/* NULL if the module is sound. */
static const char *complaint_about(Unit *unit, LLVMModuleRef module) {
    char *message = NULL;
    bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
    const char *complaint = unit_take_message(unit, message);

    return broken ? complaint : NULL;
}

static LLVMValueRef first_broken_function(LLVMModuleRef module) {
    function_foreach (function, module)
        if (!LLVMIsDeclaration(function) && LLVMVerifyFunction(function, LLVMReturnStatusAction))
            return function;
    return NULL;
}

/* Moves to the function's name in its definition. */
static bool find_definition(Lexer *lexer, const char *function) {
    while (lexer_find(lexer, "define")) {
        while (lexer_next(lexer) && lexer->token.kind != TOKEN_GLOBAL) {
        }
        if (token_is_named(&lexer->token, function))
            return true;
    }
    return false;
}

/* An instruction with a result is told by that alone, since LLVM may print the rest otherwise. */
static bool starts_as_quoted(Lexer lexer, Bytes instruction) {
    Lexer quote = {.rest = instruction};

    for (; lexer_next(&quote); lexer_next(&lexer)) {
        if (lexer.token.kind != quote.token.kind ||
            !bytes_equal(lexer.token.name, quote.token.name))
            return false;
        if (token_is(&quote.token, "="))
            break;
    }
    return instruction.size > 0;
}

static uint64_t line_of(Bytes text, const Token *token) {
    uint64_t number = 0;

    for (Bytes line; text.data <= token->text.data && bytes_next_line(&text, &line);)
        number++;
    return number;
}

/* The line of the quoted instruction in the given function, or else of the function, or else 0. */
static uint64_t find_line(Bytes text, const char *function, Bytes quote) {
    Lexer lexer = {.rest = text};

    if (!find_definition(&lexer, function))
        return 0;

    Token name = lexer.token;

    while (lexer_next(&lexer) && (lexer.token.depth || !token_is(&lexer.token, "}")))
        if (lexer.token.starts_line && starts_as_quoted(lexer, quote))
            return line_of(text, &lexer.token);
    return line_of(text, &name);
}

static Bytes source_of(const Unit *unit, const char *name) {
    array_foreach (input, &unit->job->spec.inputs)
        if (streq(input->name ?: "<input>", name) && !is_bitcode(input->data))
            return input->data;
    return (Bytes){0};
}

/* The verifier's first line says what is wrong, and the second quotes the culprit. */
static int refuse_broken(Unit *unit, LLVMModuleRef module, const char *complaint) {
    Diagnostic place = {.file = module_name(module)};
    LLVMValueRef function = first_broken_function(module);
    int length = (int)strcspn(complaint, "\n");
    const char *quote = complaint + length + strspn(complaint + length, "\n ");
    int quoted = (int)MIN(strcspn(quote, "\n"), MAX_QUOTE);
    const char *where = "";

    if (function) {
        const char *name = value_name(function);

        place.line = find_line(source_of(unit, place.file), name, BYTES(quote, quoted));
        where = arena_printf(unit->arena, "in %s: ", job_demangle(unit->job, name));
    }
    return refuse(unit, place, "%s%.*s%s%.*s", where, length, complaint, quoted ? " " : "", quoted,
                  quote);
}

int unit_verify(Unit *unit, LLVMModuleRef module) {
    const char *complaint = complaint_about(unit, module);

    if (!complaint)
        return 0;

    /* As in LLVM's own tools, broken debug info costs only the debug info. */
    const char *remaining =
        LLVMStripModuleDebugInfo(module) ? complaint_about(unit, module) : complaint;

    if (remaining)
        return refuse_broken(unit, module, remaining);
    job_diagnose(unit->job, (Diagnostic){.severity = SEVERITY_WARNING, .file = module_name(module)},
                 "ignoring invalid debug info: %.*s", (int)strcspn(complaint, "\n"), complaint);
    unit->differs = true;
    return 0;
}
