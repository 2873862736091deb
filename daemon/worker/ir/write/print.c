#include "daemon/worker/ir/write/print.h"

#include "daemon/worker/ir/lexer.h"
#include "daemon/worker/ir/symbols.h"

static void drop_local_names(Unit *unit, LLVMValueRef function) {
    unsigned source_position = LLVMGetMDKindIDInContext(unit->context, "srcloc", strlen("srcloc"));

    chain_foreach (LLVMValueRef, parameter, LLVMGetFirstParam(function), LLVMGetNextParam)
        LLVMSetValueName2(parameter, "", 0);
    block_foreach (block, function)
        LLVMSetValueName2(LLVMBasicBlockAsValue(block), "", 0);
    instruction_foreach (instruction, function) {
        LLVMSetValueName2(instruction, "", 0);
        LLVMSetMetadata(instruction, source_position, NULL);
    }
}

static void make_names_legal(Unit *unit) {
    Values symbols = symbols_of(unit, unit->module);
    Map roots = set_of(unit->arena, symbols_roots(unit));
    unsigned count = 0;

    array_foreach (symbol, &symbols) {
        const char *name = symbol_ptx_name(unit->arena, *symbol, set_has(&roots, *symbol), &count);

        if (name != value_name(*symbol))
            LLVMSetValueName2(*symbol, name, strlen(name));
    }
}

/*
 * Any other kind makes the PTX a debug target, which an optimising ptxas refuses. LLVM-C cannot
 * change a compile unit, so this is done as the text is copied.
 */
static void add_with_debug_directives(Buffer *out, Bytes text, bool full_debug) {
    for (Lexer lexer = {.rest = text}; lexer_find(&lexer, "emissionKind:") && lexer_next(&lexer);)
        if (token_is(&lexer.token, "LineTablesOnly") ||
            (token_is(&lexer.token, "FullDebug") && !full_debug))
            token_replace(&lexer.token, "DebugDirectivesOnly", &text, out);
    buffer_add(out, text);
}

Bytes print_for_llvm(Unit *unit) {
    Buffer text = {0};

    LLVMSetModuleIdentifier(unit->module, "", 0);
    LLVMSetSourceFileName(unit->module, "", 0);
    make_names_legal(unit);
    function_foreach (function, unit->module)
        drop_local_names(unit, function);

    char *printed = LLVMPrintModuleToString(unit->module);

    add_with_debug_directives(&text, bytes_of_string(printed), wants_full_debug(unit));
    LLVMDisposeMessage(printed);
    return job_take_buffer(unit->job, &text);
}
