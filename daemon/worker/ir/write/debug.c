/*
 * Debug info in LLVM 7's form, with one compile unit. LLVM-C has getters for few of a node's
 * fields, so a node is printed on its own and taken apart; it then names other nodes by address.
 * Fields and values that LLVM 7 lacks are left out.
 */

#include <ctype.h>

#include "daemon/worker/ir/lexer.h"
#include "daemon/worker/ir/write/writer.h"

#define ADDRESS_PREFIX "<0x"

typedef struct DebugField {
    const char *name, *value;
} DebugField;

typedef struct Printed {
    const char *head; /* as in "distinct !DISubprogram" */
    ARRAY(DebugField) fields;
} Printed;

#define PLACE "scope|file|line"
#define TYPE PLACE "|tag|name|baseType|size|align|offset|flags"

static const char *const known_fields[] = {
    [LLVMDILocationMetadataKind] = "",
    [LLVMDIExpressionMetadataKind] = "",
    [LLVMDICompileUnitMetadataKind] = "",
    [LLVMDIGlobalVariableExpressionMetadataKind] = "@(var|expr)",
    [LLVMDISubrangeMetadataKind] = "@(count|lowerBound)",
    [LLVMDIEnumeratorMetadataKind] = "@(name|value|isUnsigned)",
    [LLVMDIBasicTypeMetadataKind] = "@(tag|name|size|align|encoding)",
    [LLVMDIDerivedTypeMetadataKind] = "@(" TYPE "|extraData|dwarfAddressSpace)",
    [LLVMDICompositeTypeMetadataKind] =
        "@(" TYPE "|elements|vtableHolder|templateParams|identifier|discriminator)",
    [LLVMDISubroutineTypeMetadataKind] = "@(flags|types)",
    [LLVMDIFileMetadataKind] = "@(filename|directory)",
    [LLVMDISubprogramMetadataKind] =
        "@(" PLACE "|name|linkageName|type|scopeLine|containingType|virtualIndex|flags|spFlags|"
        "unit|templateParams|declaration|retainedNodes)",
    [LLVMDILexicalBlockMetadataKind] = "@(" PLACE "|column)",
    [LLVMDILexicalBlockFileMetadataKind] = "@(scope|file|discriminator)",
    [LLVMDINamespaceMetadataKind] = "@(name|scope|exportSymbols)",
    [LLVMDIModuleMetadataKind] = "@(name|scope)",
    [LLVMDITemplateTypeParameterMetadataKind] = "@(name|type)",
    [LLVMDITemplateValueParameterMetadataKind] = "@(tag|name|type|value)",
    [LLVMDIGlobalVariableMetadataKind] =
        "@(" PLACE "|name|linkageName|type|isLocal|isDefinition|declaration|align)",
    [LLVMDILocalVariableMetadataKind] = "@(" PLACE "|name|arg|type|flags|align)",
};

/* A subprogram in a line table names no type, and so does not change with one. */
static const char line_table_fields[] = "@(file|line|name|linkageName|scopeLine|spFlags|unit)";

static const char known_flags[] =
    "DIFlag@(Private|Protected|Public|FwdDecl|Virtual|Artificial|Explicit|Prototyped|ObjectPointer|"
    "Vector|StaticMember|[LR]ValueReference|BitField|NoReturn|TypePassByValue|TypePassByReference)";
static const char known_operations[] =
    "@(+([0-9])|DW_OP_@(deref|xderef|plus_uconst|plus|minus|mul|constu|swap|stack_value|"
    "LLVM_fragment))";
static const char known_languages[] =
    "DW_LANG_@(C|C89|C99|C11|C_plus_plus?(_03|_11|_14)|Fortran@(77|90|95|03|08)|OpenCL|Python|D|"
    "Rust|Julia|Swift|Go)";

bool debug_node_is_known(LLVMMetadataRef node) {
    LLVMMetadataKind kind = LLVMGetMetadataKind(node);

    return kind < ARRAY_SIZE(known_fields) && known_fields[kind];
}

static const char *text_between(Writer *w, const Token *first, const Token *end) {
    return arena_copy(&w->arena,
                      BYTES(first->text.data, (size_t)(end->text.data - first->text.data)));
}

/* Without the "<0x5581a0> = " that LLVM may put first. */
static const char *print_node(Writer *w, LLVMMetadataRef node) {
    char *message = LLVMPrintValueToString(metadata_value(w, node));
    Lexer lexer = {.rest = bytes_of_string(message)};

    if (startswith(message, ADDRESS_PREFIX))
        lexer_find(&lexer, "=");

    const char *text = arena_strdup(&w->arena, (const char *)lexer_peek(&lexer).text.data);

    LLVMDisposeMessage(message);
    return text;
}

static bool ends_field(const Token *token) {
    return token->depth == 0 || (token->depth == 1 && token_is(token, ","));
}

static Printed take_apart(Writer *w, LLVMMetadataRef node) {
    Lexer lexer = {.rest = bytes_of_string(print_node(w, node))};
    const Token *token = &lexer.token;
    Token first = lexer_peek(&lexer);

    lexer_find(&lexer, "(");

    Printed printed = {.head = text_between(w, &first, token)};

    while (lexer_next(&lexer) && token->kind == TOKEN_LABEL) {
        DebugField *field = array_push(&w->arena, &printed.fields);

        field->name = arena_copy(&w->arena, token->name);
        first = lexer_peek(&lexer);
        while (lexer_next(&lexer) && !ends_field(token)) {
        }
        field->value = text_between(w, &first, token);
    }
    return printed;
}

static const char *field_value(const Printed *printed, const char *name) {
    array_foreach (field, &printed->fields)
        if (streq(field->name, name))
            return field->value;
    return NULL;
}

static LLVMMetadataRef node_at(const char *value) {
    const char *digits = value ? startswith(value, ADDRESS_PREFIX) : NULL;

    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return digits ? (LLVMMetadataRef)(uintptr_t)strtoull(digits, NULL, 16) : NULL;
}

/* The words of a list that match, joined again. `all` is cleared if any does not. */
static const char *filter_words(Writer *w, const char *list, const char *pattern,
                                const char *separator, bool *all) {
    const char *kept = NULL;

    for (Lexer lexer = {.rest = bytes_of_string(list)}; lexer_next(&lexer);) {
        if (lexer.token.kind != TOKEN_WORD && lexer.token.kind != TOKEN_NUMBER)
            continue;

        const char *word = arena_copy(&w->arena, lexer.token.text);

        if (!matches(pattern, word))
            *all = false;
        else
            kept = kept ? text_of(w, "$s$s$s", kept, separator, word) : word;
    }
    return kept;
}

static bool is_known_expression(Writer *w, const char *expression) {
    bool all = true;

    filter_words(w, expression, known_operations, "", &all);
    return all;
}

static const char *truth(const char *flags, const char *flag) {
    return lexer_find(&(Lexer){.rest = bytes_of_string(flags)}, flag) ? "true" : "false";
}

/* Later versions also take a variable or an expression where LLVM 7 takes a number. */
static bool is_number(const char *value) {
    return *value == '-' || isdigit((uint8_t)*value);
}

static bool fits_64_bits(const char *number) {
    errno = 0;
    (void)(*number == '-' ? (uint64_t)strtoll(number, NULL, 10) : strtoull(number, NULL, 10));
    return errno != ERANGE;
}

/* The field as LLVM 7 has it, or NULL. */
static const char *translate(Writer *w, LLVMMetadataKind kind, DebugField field) {
    const char *value = field.value;
    bool all;

    if (streq(field.name, "spFlags"))
        return text_of(w, "isLocal: $s, isDefinition: $s, isOptimized: $s",
                       truth(value, "DISPFlagLocalToUnit"), truth(value, "DISPFlagDefinition"),
                       truth(value, "DISPFlagOptimized"));
    if (w->typed && kind == LLVMDIEnumeratorMetadataKind && !fits_64_bits(value))
        refuse(w, "debug info for an enumerator of more than 64 bits");
    if (streq(field.name, "flags"))
        value = filter_words(w, value, known_flags, " | ", &all);
    else if (matches("@(count|lowerBound|size|offset)", field.name))
        value = is_number(value) ? value : NULL;
    else if (node_at(value))
        value = text_of(w, "$M", node_at(value));
    else if (startswith(value, "!DIExpression") && !is_known_expression(w, value))
        value = "!DIExpression()";
    else if (matches("@(value|extraData)", field.name) && matches("@(ptr|bfloat|<)*", value))
        value = "null";
    else if (kind == LLVMDIDerivedTypeMetadataKind && streq(value, "DW_TAG_variable"))
        value = "DW_TAG_member";
    else if (matches("DW_TAG_@(template_alias|immutable_type|LLVM_*)", value))
        value = "DW_TAG_typedef";
    return value ? text_of(w, "$s: $s", field.name, value) : NULL;
}

static void put_location(Writer *w, MetadataNode node) {
    LLVMMetadataRef location = node.metadata, caller = LLVMDILocationGetInlinedAt(location);
    LLVMMetadataRef scope = LLVMDILocationGetScope(location);
    unsigned line = placeholder_for_line(w, scope, LLVMDILocationGetLine(location));

    put(w, "$s!DILocation(line: $u, column: $u, scope: $M", node.distinct ? "distinct " : "", line,
        placeholder_for_column(w, line, LLVMDILocationGetColumn(location)), scope);
    put(w, caller ? ", inlinedAt: !$u)" : ")", caller ? node_number(w, caller, true) : 0);
}

void put_debug_node(Writer *w, MetadataNode node) {
    LLVMMetadataKind kind = LLVMGetMetadataKind(node.metadata);

    if (kind == LLVMDILocationMetadataKind)
        return put_location(w, node);
    if (kind == LLVMDIExpressionMetadataKind)
        return put(w, "!DIExpression()");

    Printed printed = take_apart(w, node.metadata);
    bool brief = kind == LLVMDISubprogramMetadataKind && !w->source->full_debug;
    const char *separator = "";

    put(w, "$s(", printed.head);
    array_foreach (field, &printed.fields) {
        if (!matches(brief ? line_table_fields : known_fields[kind], field->name))
            continue;
        if (brief || kind == LLVMDILexicalBlockMetadataKind)
            field->value = placeholder_for_field(w, node.metadata, field->name, field->value);

        const char *text = translate(w, kind, *field);
        if (text)
            put(w, "$s$s", TAKE(separator, ", "), text);
    }
    if (brief)
        put(w, "$stype: !DISubroutineType(types: !{})", separator);
    if (kind == LLVMDIGlobalVariableMetadataKind && !field_value(&printed, "name"))
        put(w, "$sname: \"literal\"", separator);
    if (matches("DW_TAG_@(class|union)_type", field_value(&printed, "tag") ?: "") &&
        !field_value(&printed, "file"))
        put(w, "$sfile: !DIFile(filename: \"<unknown>\", directory: \"\")", separator);
    if (kind == LLVMDISubrangeMetadataKind && !is_number(field_value(&printed, "count") ?: ""))
        put(w, "$scount: -1", separator);
    put(w, ")");
}

void put_compile_unit(Writer *w) {
    Printed printed = take_apart(w, w->compile_unit);
    const char *language = field_value(&printed, "language") ?: "";
    bool full = w->source->full_debug;

    put(w, "distinct !DICompileUnit(language: $s, file: $M, producer: $s, isOptimized: $s",
        matches(known_languages, language) ? language : "DW_LANG_C_plus_plus",
        node_at(field_value(&printed, "file")), field_value(&printed, "producer") ?: "\"\"",
        field_value(&printed, "isOptimized") ?: "false");
    put(w, ", emissionKind: $s, globals: !{", full ? "FullDebug" : "DebugDirectivesOnly");
    array_foreach (variable, &w->debug_variables)
        put(w, variable == w->debug_variables.items ? "$M" : ", $M", *variable);
    put(w, "})\n");
}

void put_variable_debug_info(Writer *w, LLVMValueRef variable) {
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(variable, &count);

    for (unsigned i = 0; i < count; i++) {
        LLVMMetadataRef node = LLVMValueMetadataEntriesGetMetadata(entries, i);

        if (LLVMGetMetadataKind(node) == LLVMDIGlobalVariableExpressionMetadataKind) {
            put(w, ", !dbg $M", node);
            *array_push(&w->arena, &w->debug_variables) = node;
        }
    }
    LLVMDisposeValueMetadataEntries(entries);
}

/* A variable's home must be the alloca or parameter itself, and not its cast. */
static const char *located_text(Writer *w, LLVMValueRef value, bool is_home) {
    LLVMTypeRef pointee = NULL;

    if (LLVMIsAAllocaInst(value))
        pointee = LLVMGetAllocatedType(value);
    else if (LLVMIsAArgument(value))
        pointee =
            byval_type(LLVMGetParamParent(value), (unsigned)map_get(&w->locals, value).number);
    if (!w->typed || !is_home || !pointee)
        return text_of(w, "$O", value);
    return text_of(w, "$s %p$N", pointer_text(w, LLVMTypeOf(value), written_type(w, pointee)),
                   value);
}

static void write_record(Writer *w, LLVMDbgRecordRef record) {
    bool is_home = LLVMDbgRecordGetKind(record) == LLVMDbgRecordDeclare;
    const char *expression = print_node(w, LLVMDbgVariableRecordGetExpression(record));
    bool known = is_known_expression(w, expression);
    LLVMValueRef value = known ? LLVMDbgVariableRecordGetValue(record, 0) : NULL;
    const char *callee = is_home ? "void @llvm.dbg.declare" : "void @llvm.dbg.value";

    /* A symbol that only debug info mentions may belong to no part. */
    if (value && LLVMIsAConstant(value) && !LLVMIsAConstantInt(value) && !LLVMIsAConstantFP(value))
        value = NULL;
    if (!value && is_home)
        return;
    declare(w, text_of(w, "$s(metadata, metadata, metadata)", callee));
    put(w, "  call $s(metadata $s, metadata $M, metadata $s), !dbg $M\n", callee,
        value ? located_text(w, value, is_home) : "i32 undef",
        LLVMDbgVariableRecordGetVariable(record), known ? expression : "!DIExpression()",
        LLVMDbgRecordGetDebugLoc(record));
}

void write_debug_records(Writer *w, LLVMValueRef instruction) {
    chain_foreach (LLVMDbgRecordRef, record, LLVMGetFirstDbgRecord(instruction),
                   LLVMGetNextDbgRecord)
        if (LLVMDbgRecordGetKind(record) != LLVMDbgRecordLabel)
            write_record(w, record);
}
