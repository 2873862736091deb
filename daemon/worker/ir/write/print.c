#include "daemon/worker/ir/write/print.h"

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
 * change a compile unit, so this is done as the line is copied.
 */
static void add_line(Buffer *text, Bytes line, bool full_debug) {
    static const char field[] = ", emissionKind: ";
    bool is_unit = bytes_start_with(line, "!") && bytes_contain(line, "distinct !DICompileUnit(");
    const char *start = (const char *)line.data;
    const char *kind = is_unit ? memmem(start, line.size, field, strlen(field)) : NULL;

    if (kind)
        kind += strlen(field);
    if (kind && (startswith(kind, "LineTablesOnly") || (startswith(kind, "Full") && !full_debug))) {
        const char *rest = kind + strcspn(kind, ",)");

        buffer_printf(text, "%.*sDebugDirectivesOnly", (int)(kind - start), start);
        line = BYTES(rest, line.size - (size_t)(rest - start));
    }
    buffer_add(text, line);
    buffer_add_string(text, "\n");
}

Bytes print_for_llvm(Unit *unit) {
    Buffer text = {0};

    LLVMSetModuleIdentifier(unit->module, "", 0);
    LLVMSetSourceFileName(unit->module, "", 0);
    make_names_legal(unit);
    function_foreach (function, unit->module)
        drop_local_names(unit, function);

    char *printed = LLVMPrintModuleToString(unit->module);

    for (Bytes rest = bytes_of_string(printed), line; bytes_next_line(&rest, &line);)
        add_line(&text, line, wants_full_debug(unit));
    LLVMDisposeMessage(printed);
    return job_take_buffer(unit->job, &text);
}
