#include "daemon/worker/ir/read/nesting.h"

#include <llvm-c/DebugInfo.h>

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/ir/graph.h"
#include "daemon/worker/ir/lexer.h"

static const char *too_deep(Unit *unit, const char *what, unsigned limit) {
    return arena_printf(unit->arena, "%s nested deeper than the limit of %u levels", what, limit);
}

/* Text. A level is a pair of brackets in a definition, and holds the definitions that it names. */

typedef struct Level Level;
typedef ARRAY(Level *) Levels;

struct Level {
    Levels inner;
};

/* Those of types, or those of metadata. */
typedef struct Definitions {
    Map by_name;
    Levels all;
} Definitions;

typedef struct Outline {
    Unit *unit;
    Definitions types, metadata;
    TokenKind defining; /* the kind of the current definition's name, or TOKEN_END */
    Levels open;        /* the definition, and then each bracket within its outermost */
} Outline;

static Level *definition_named(Outline *o, const Token *name) {
    Definitions *definitions = name->kind == TOKEN_LOCAL ? &o->types : &o->metadata;
    MapValue *slot = map_slot(o->unit->arena, &definitions->by_name, name_key(o->unit, name->name));

    if (!slot->pointer) {
        slot->pointer = arena_new(o->unit->arena, Level, 1);
        *array_push(o->unit->arena, &definitions->all) = slot->pointer;
    }
    return slot->pointer;
}

static bool is_followed_by(const Lexer *lexer, const char *one, const char *other) {
    Token next = lexer_peek(lexer);

    return token_is(&next, one) || (other && token_is(&next, other));
}

static void outline_token(Outline *o, const Lexer *lexer) {
    Arena *arena = o->unit->arena;
    const Token *token = &lexer->token;
    bool is_name =
        token->kind == TOKEN_LOCAL || (token->kind == TOKEN_METADATA && token_is_numbered(token));

    if (!token->depth && (token_is(token, "define") || token_is(token, "declare"))) {
        o->defining = TOKEN_END;
    } else if (!token->depth && is_followed_by(lexer, "=", NULL)) {
        o->defining = is_name ? token->kind : TOKEN_END;
        o->open.count = 0;
        if (is_name)
            *array_push(arena, &o->open) = definition_named(o, token);
    } else if (o->defining != TOKEN_END) {
        o->open.count = MAX(token->depth, 1);

        Level *level = o->open.items[o->open.count - 1];

        if (token->depth && lexer->depth > token->depth)
            *array_push(arena, &level->inner) = *array_push(arena, &o->open) =
                arena_new(arena, Level, 1);
        /* LLVM forgets what a typed pointer points to. */
        else if (is_name && token->kind == o->defining && !is_followed_by(lexer, "*", "addrspace"))
            *array_push(arena, &level->inner) = definition_named(o, token);
    }
}

static void *inner_level(void *node, unsigned index) {
    const Level *level = node;

    return index < level->inner.count ? level->inner.items[index] : NULL;
}

static bool levels_fit(Unit *unit, const Levels *levels, size_t limit) {
    Search search = {.arena = unit->arena, .successor = inner_level, .longest_path = limit};

    array_foreach (level, levels)
        if (!search_from(&search, *level))
            return false;
    return true;
}

const char *nesting_problem_in_text(Unit *unit, Bytes text) {
    Outline outline = {.unit = unit};

    for (Lexer lexer = {.rest = text}; lexer_next(&lexer);) {
        if (lexer.depth > MAX_NESTING)
            return too_deep(unit, "types, constants or metadata are", MAX_NESTING);
        outline_token(&outline, &lexer);
    }
    if (!levels_fit(unit, &outline.types.all, MAX_NESTING))
        return too_deep(unit, "types are", MAX_NESTING);
    if (!levels_fit(unit, &outline.metadata.all, MAX_METADATA_NESTING))
        return too_deep(unit, "metadata is", MAX_METADATA_NESTING);
    return NULL;
}

/* Bitcode. Its table of types numbers them in order, each after those that it holds. */

enum {
    CODE_TYPE_COUNT = 1,
    CODE_ARRAY = 11,
    CODE_VECTOR = 12,
    CODE_LITERAL_STRUCT = 18,
    CODE_STRUCT_NAME = 19,
    CODE_NAMED_STRUCT = 20,
    CODE_FUNCTION = 21,
    CODE_TARGET_TYPE = 26,
};

typedef struct TypeTable {
    Arena *arena;
    ARRAY(uint16_t) depths;
    bool too_deep;
} TypeTable;

/* Each has one number before its types. Those of a target type are counted by that number. */
static size_t count_inner_types(const BitcodeRecord *record) {
    switch (record->count ? record->code : 0) {
    case CODE_ARRAY:
    case CODE_LITERAL_STRUCT:
    case CODE_NAMED_STRUCT:
    case CODE_FUNCTION:
        return record->count - 1;
    case CODE_VECTOR:
        return record->count > 1;
    case CODE_TARGET_TYPE:
        return MIN(record->operands[0].value, record->count - 1);
    default:
        return 0;
    }
}

static bool measure_type(const BitcodeRecord *record, void *context) {
    TypeTable *table = context;
    uint16_t depth = 0;

    if (record->block != BLOCK_TYPES) /* the module's own records come after them */
        return !table->depths.count;
    if (record->code == CODE_TYPE_COUNT || record->code == CODE_STRUCT_NAME)
        return true;
    for (size_t i = count_inner_types(record); i > 0; i--)
        if (record->operands[i].value < table->depths.count)
            depth = MAX(depth, table->depths.items[record->operands[i].value] + 1);
    *array_push(table->arena, &table->depths) = depth;
    table->too_deep = depth > MAX_NESTING;
    return !table->too_deep;
}

const char *nesting_problem_in_bitcode(Unit *unit, Bytes bitcode) {
    TypeTable table = {.arena = unit->arena};

    bitcode_visit(unit->arena, bitcode, BLOCK_BIT(BLOCK_MODULE) | BLOCK_BIT(BLOCK_TYPES),
                  measure_type, &table);
    return table.too_deep ? too_deep(unit, "types are", MAX_NESTING) : NULL;
}

/* A module. */

typedef struct Gauge {
    Unit *unit;
    Search constants, metadata;
    bool with_metadata;
    const char *problem;
} Gauge;

static bool nests(LLVMValueRef value) {
    return value && (LLVMIsAMDNode(value) || LLVMIsAGlobalAlias(value) ||
                     (LLVMIsAConstant(value) && !LLVMIsAGlobalValue(value) &&
                      LLVMGetNumOperands(value) > 0));
}

/* In place of an operand that leads no further, the value itself, which a search passes over. */
static void *inner_value(void *value, unsigned index) {
    if ((int)index >= LLVMGetNumOperands(value))
        return NULL;

    LLVMValueRef operand = LLVMGetOperand(value, index);

    return nests(operand) ? operand : value;
}

static void measure_value(Gauge *g, LLVMValueRef value) {
    if (g->problem || !nests(value))
        return;
    if (!LLVMIsAMDNode(value) && !search_from(&g->constants, value))
        g->problem = too_deep(g->unit, "constants or aliases are", MAX_NESTING);
    else if (LLVMIsAMDNode(value) && g->with_metadata && !search_from(&g->metadata, value))
        g->problem = too_deep(g->unit, "metadata is", MAX_METADATA_NESTING);
}

static void measure_node(Gauge *g, LLVMMetadataRef node) {
    measure_value(g, node ? LLVMMetadataAsValue(g->unit->context, node) : NULL);
}

static void measure_attachments(Gauge *g, LLVMValueRef holder) {
    size_t count;
    LLVMValueMetadataEntry *entries =
        LLVMIsAInstruction(holder) ? LLVMInstructionGetAllMetadataOtherThanDebugLoc(holder, &count)
                                   : LLVMGlobalCopyAllMetadata(holder, &count);

    for (unsigned i = 0; i < count; i++)
        measure_node(g, LLVMValueMetadataEntriesGetMetadata(entries, i));
    LLVMDisposeValueMetadataEntries(entries);
}

/* An instruction, a function or a variable. */
static void measure_holder(Gauge *g, LLVMValueRef holder) {
    for (int i = 0; i < LLVMGetNumOperands(holder); i++)
        measure_value(g, LLVMGetOperand(holder, i));
    if (g->with_metadata && (!LLVMIsAInstruction(holder) || LLVMHasMetadata(holder)))
        measure_attachments(g, holder);
    if (!g->with_metadata || !LLVMIsAInstruction(holder))
        return;
    measure_node(g, LLVMInstructionGetDebugLoc(holder));
    chain_foreach (LLVMDbgRecordRef, record, LLVMGetFirstDbgRecord(holder), LLVMGetNextDbgRecord) {
        measure_node(g, LLVMDbgRecordGetDebugLoc(record));
        if (LLVMDbgRecordGetKind(record) != LLVMDbgRecordLabel)
            measure_node(g, LLVMDbgVariableRecordGetVariable(record));
    }
}

static void measure_named_metadata(Gauge *g, LLVMModuleRef module) {
    chain_foreach (LLVMNamedMDNodeRef, list, LLVMGetFirstNamedMetadata(module),
                   LLVMGetNextNamedMetadata) {
        Values nodes =
            named_nodes(g->unit->arena, module, LLVMGetNamedMetadataName(list, &(size_t){0}));

        array_foreach (node, &nodes)
            measure_value(g, *node);
    }
}

const char *nesting_problem_in_module(Unit *unit, LLVMModuleRef module, bool with_metadata) {
    Gauge g = {
        .unit = unit,
        .constants = {unit->arena, inner_value, .longest_path = MAX_NESTING},
        .metadata = {unit->arena, inner_value, .longest_path = MAX_METADATA_NESTING},
        .with_metadata = with_metadata,
    };

    alias_foreach (alias, module)
        measure_value(&g, alias);
    variable_foreach (variable, module)
        measure_holder(&g, variable);
    function_foreach (function, module) {
        measure_holder(&g, function);
        instruction_foreach (instruction, function)
            measure_holder(&g, instruction);
    }
    if (with_metadata)
        measure_named_metadata(&g, module);
    return g.problem;
}
