/*
 * The bitcode is edited in place, so every offset and number in it stays right. A function that is
 * not selected becomes internal, and its body a lone `unreachable`, which spares cicc from reading
 * it. In llvm.used, a selected root takes the place of each other one. cicc then drops the rest.
 */

#include "daemon/worker/formats/part.h"

#include "daemon/worker/formats/bitstream.h"
#include "daemon/worker/formats/ptx.h"

/* From LLVM's LLVMBitCodes.h. */
enum { MODULE_VERSION = 1, MODULE_VARIABLE = 7, MODULE_FUNCTION = 8, MODULE_ALIAS = 14 };
enum { CONSTANT_SET_TYPE = 1, CONSTANT_AGGREGATE = 7, CONSTANT_CAST = 11, CONSTANT_ELEMENT = 20 };
enum { FUNCTION_BLOCK_COUNT = 1, FUNCTION_UNREACHABLE = 15 };
enum { NAME_OFFSET, NAME_SIZE, IS_DECLARATION = 4, INITIALISER = 4, LINKAGE };
enum { POINTER_OPERAND = 2, VERSION_WITH_STRING_TABLE = 2, LINKAGE_INTERNAL = 3 };

typedef ARRAY(BitcodeOperand) Operands;

/* A symbol or a constant. They are numbered in the order of their records. */
typedef struct Value {
    BitcodeBlock block;
    uint64_t code;
    Operands operands;
    Bytes name, body;
    uint64_t id_width; /* of the body */
    bool is_used;      /* it is in llvm.used */
} Value;

typedef struct PartSymbol {
    Bytes name;
    SymbolRole role;
    bool is_foreign; /* another part's root */
} PartSymbol;

typedef struct Cutter {
    Arena *arena;
    Part *part;
    ARRAY(Value) values;
    size_t next_body; /* bodies follow in the order of their functions */
    Bytes strings;
} Cutter;

void selection_add(Buffer *selection, SymbolRole role, Bytes name) {
    buffer_add_byte(selection, role);
    buffer_add(selection, name);
    buffer_add_byte(selection, 0);
}

static int compare_symbols(const void *a, const void *b) {
    return bytes_compare(((const PartSymbol *)a)->name, ((const PartSymbol *)b)->name);
}

static PartSymbol part_symbol(const Part *part, Bytes name) {
    const PartSymbol *found = array_search(&part->symbols, &(PartSymbol){name}, compare_symbols);

    return found ? *found : (PartSymbol){name};
}

static bool is_root(PartSymbol symbol) {
    return symbol.role == ROLE_KERNEL || symbol.role == ROLE_ROOT;
}

/* Reading. */

static void read_selection(Part *part, Bytes selection, Arena *arena) {
    const char *text = arena_copy(arena, selection);

    for (size_t at = 0; at + 1 < selection.size; at += strlen(text + at + 1) + 2)
        *array_push(arena, &part->symbols) =
            (PartSymbol){bytes_of_string(text + at + 1), (SymbolRole)text[at]};
    array_sort(&part->symbols, compare_symbols);
}

static bool is_definition(const Value *value) {
    return value->block == BLOCK_MODULE && value->code == MODULE_FUNCTION &&
           !value->operands.items[IS_DECLARATION].value;
}

/* A cast, or the address of an array's element. */
static bool is_derived(BitcodeBlock block, uint64_t code) {
    return block == BLOCK_CONSTANTS && (code == CONSTANT_CAST || code == CONSTANT_ELEMENT);
}

static void add_value(Cutter *c, const BitcodeRecord *record) {
    bool is_needed = record->block == BLOCK_MODULE || record->code == CONSTANT_AGGREGATE ||
                     is_derived(record->block, record->code);
    Value *value = array_push(c->arena, &c->values);

    *value = (Value){record->block, record->code};
    for (size_t i = 0; is_needed && i < record->count; i++)
        *array_push(c->arena, &value->operands) = record->operands[i];
}

static bool add_body(Cutter *c, const BitcodeRecord *record) {
    while (c->next_body < c->values.count) {
        Value *function = &c->values.items[c->next_body++];

        if (is_definition(function)) {
            function->body = record->blob;
            function->id_width = record->code;
            return true;
        }
    }
    return false;
}

static bool read_record(const BitcodeRecord *record, void *context) {
    Cutter *c = context;

    if (record->block == BLOCK_FUNCTION)
        return add_body(c, record);
    if (record->block == BLOCK_STRING_TABLE) {
        c->strings = record->blob;
    } else if (record->block == BLOCK_CONSTANTS) {
        if (record->code != CONSTANT_SET_TYPE)
            add_value(c, record);
    } else if (record->code == MODULE_VERSION) {
        return record->count == 1 && record->operands[0].value == VERSION_WITH_STRING_TABLE;
    } else if (record->code == MODULE_VARIABLE || record->code == MODULE_FUNCTION) {
        add_value(c, record);
        return record->count > LINKAGE;
    }
    return record->block != BLOCK_MODULE || record->code != MODULE_ALIAS;
}

static bool read_values(Cutter *c) {
    uint32_t blocks = BLOCK_BIT(BLOCK_MODULE) | BLOCK_BIT(BLOCK_CONSTANTS) |
                      BLOCK_BIT(BLOCK_FUNCTION) | BLOCK_BIT(BLOCK_STRING_TABLE);

    if (!bitcode_visit(c->arena, c->part->bitcode, blocks, read_record, c))
        return false;
    array_foreach (value, &c->values) {
        Reader strings = {.rest = c->strings};

        if (value->block != BLOCK_MODULE)
            continue;
        reader_bytes(&strings, value->operands.items[NAME_OFFSET].value);
        value->name = reader_bytes(&strings, value->operands.items[NAME_SIZE].value);
        if (strings.failed || (is_definition(value) && !value->body.size))
            return false;
    }
    return true;
}

static Value *value_at(const Cutter *c, uint64_t number) {
    return number < c->values.count ? &c->values.items[number] : NULL;
}

/* Through a change of address space and one to a pointer to bytes. NULL if it is no symbol. */
static Value *symbol_behind(const Cutter *c, uint64_t number) {
    Value *value = value_at(c, number);

    for (int depth = 0; depth < 2; depth++)
        if (value && is_derived(value->block, value->code) &&
            value->operands.count > POINTER_OPERAND)
            value = value_at(c, value->operands.items[POINTER_OPERAND].value);
    return value && value->block == BLOCK_MODULE ? value : NULL;
}

/* Editing. */

static bool leave_in_used(Cutter *c, const Value *list) {
    const BitcodeOperand *kept = NULL;
    Operands others = {0};

    if (!list || list->block != BLOCK_CONSTANTS || list->code != CONSTANT_AGGREGATE)
        return false;
    array_foreach (element, &list->operands) {
        Value *symbol = symbol_behind(c, element->value);

        if (!symbol)
            return false;
        symbol->is_used = true;
        if (is_root(part_symbol(c->part, symbol->name)))
            kept = element;
        else
            *array_push(c->arena, &others) = *element;
    }
    array_foreach (other, &others)
        if (!kept || !bitcode_overwrite(c->part->bitcode, *other, kept->value))
            return false;
    return true;
}

static bool drop_function(Cutter *c, const Value *function) {
    static const uint64_t one_block[] = {FUNCTION_BLOCK_COUNT, 1, 1};
    static const uint64_t unreachable[] = {FUNCTION_UNREACHABLE, 0};

    return bitcode_overwrite(c->part->bitcode, function->operands.items[LINKAGE],
                             LINKAGE_INTERNAL) &&
           bitcode_overwrite_block(function->body, function->id_width,
                                   (const uint64_t *[]){one_block, unreachable, NULL});
}

static bool edit(Cutter *c) {
    array_foreach (value, &c->values) {
        if (bytes_equal(value->name, bytes_of_string("llvm.used")) &&
            !leave_in_used(c, value_at(c, value->operands.items[INITIALISER].value - 1)))
            return false;
        if (is_definition(value) && value->name.size && !part_symbol(c->part, value->name).role &&
            !drop_function(c, value))
            return false;
    }
    return true;
}

static void note_foreign_roots(Cutter *c) {
    PartSymbols symbols = {0};

    array_foreach (value, &c->values) {
        PartSymbol symbol = part_symbol(c->part, value->name);

        symbol.is_foreign = value->is_used && !is_root(symbol);
        if (symbol.is_foreign || is_root(symbol))
            *array_push(c->arena, &symbols) = symbol;
    }
    array_sort(&symbols, compare_symbols);
    c->part->symbols = symbols;
}

const char *part_cut(Part *part, Bytes bitcode, Bytes selection, Arena *arena) {
    Cutter c = {arena, part};

    *part = (Part){.bitcode = BYTES(arena_copy(arena, bitcode), bitcode.size)};
    read_selection(part, selection, arena);
    if (!read_values(&c) || !edit(&c))
        return "the bitcode is not laid out as expected";
    note_foreign_roots(&c);
    return NULL;
}

const char *part_check(const Part *part, Bytes ptx, Arena *arena) {
    PtxStatement statement;
    size_t missing = 0;

    array_foreach (symbol, &part->symbols)
        missing += symbol->role == ROLE_KERNEL;
    while (ptx_next_statement(&ptx, &statement)) {
        PartSymbol symbol = part_symbol(part, statement.name);
        bool is_kernel = statement.kind == PTX_KERNEL;

        if (symbol.is_foreign || (is_kernel && symbol.role != ROLE_KERNEL))
            return arena_printf(arena, "two parts need %s", arena_copy(arena, symbol.name));
        missing -= is_kernel && statement.has_body;
    }
    return missing ? "a part lacks one of its kernels" : NULL;
}
