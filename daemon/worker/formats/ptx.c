#include "daemon/worker/formats/ptx.h"

#include <ctype.h>

#include "protocol/ptx_path.h"

/* What ptxas calls its input when it runs inside nvJitLink or the driver. */
#define PTX_IN_MEMORY "application ptx input"

static bool is_word_character(uint8_t c) {
    return isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static size_t skip_space(Bytes text) {
    size_t at = 0;

    while (at < text.size) {
        uint8_t next = at + 1 < text.size ? text.data[at + 1] : 0;

        if (text.data[at] <= ' ')
            at++;
        else if (text.data[at] == '/' && (next == '/' || next == '*'))
            at = bytes_offset_past(text, at + 2, next == '/' ? "\n" : "*/");
        else
            break;
    }
    return at;
}

static size_t token_size(Bytes text) {
    size_t size = 1;

    if (text.data[0] == '"') {
        while (size < text.size && text.data[size] != '"')
            size += text.data[size] == '\\' ? 2 : 1;
        return MIN(size + 1, text.size);
    }
    if (is_word_character(text.data[0]))
        while (size < text.size && is_word_character(text.data[size]))
            size++;
    return size;
}

Bytes ptx_next_token(Bytes *rest) {
    Reader reader = {.rest = *rest};

    reader_bytes(&reader, skip_space(reader.rest));
    Bytes token = reader_bytes(&reader, reader.rest.size ? token_size(reader.rest) : 0);
    *rest = reader.rest;
    return token;
}

uint64_t ptx_token_number(Bytes token) {
    uint64_t number = 0;

    for (size_t i = 0; i < token.size; i++) {
        if (!isdigit(token.data[i]) || number > UINT32_MAX)
            return 0;
        number = number * 10 + (token.data[i] - '0');
    }
    return number;
}

/* These directives have no semicolon: they end with the last of their operands. */
static void skip_operands(Bytes *rest) {
    Bytes ahead = *rest;

    do {
        ptx_next_token(&ahead);
        *rest = ahead;
    } while (ptx_token_is(ptx_next_token(&ahead), ","));
}

static void note_word(PtxStatement *statement, Bytes word) {
    if (word.data[0] != '.') {
        if (is_word_character(word.data[0]) && !isdigit(word.data[0]))
            statement->name = word;
    } else if (ptx_token_is(word, ".entry")) {
        statement->kind = PTX_KERNEL;
    } else if (ptx_token_is(word, ".func")) {
        statement->kind = PTX_FUNCTION;
    } else if (ptx_token_is(word, ".pragma") || ptx_token_is(word, ".alias")) {
        statement->kind = PTX_OTHER;
    } else if (ptx_token_is(word, ".extern")) {
        statement->linkage = PTX_EXTERN;
    } else if (ptx_token_is(word, ".visible")) {
        statement->linkage = PTX_VISIBLE;
    } else if (ptx_token_is(word, ".weak") || ptx_token_is(word, ".common")) {
        statement->linkage = PTX_WEAK;
    }
}

/* Reads up to a semicolon, or to the brace that ends a body. An initialiser's braces end nothing.
 */
static void read_declaration(Bytes *rest, Bytes token, PtxStatement *statement) {
    bool in_pragma = false; /* one before a function's body has a semicolon of its own */
    size_t depth = 0;

    for (; token.size; token = ptx_next_token(rest)) {
        uint8_t first = token.data[0];

        if (first == '(' || first == '{') {
            depth++;
        } else if (first == ')' || first == '}') {
            depth -= depth > 0;
            statement->has_body = !depth && first == '}' && statement->kind != PTX_VARIABLE;
            if (statement->has_body)
                return;
        } else if (depth) {
            continue;
        } else if (first == ';') {
            if (!in_pragma)
                return;
            in_pragma = false;
        } else if (!statement->name.size) {
            note_word(statement, token);
        } else if (ptx_token_is(token, ".pragma")) {
            in_pragma = true;
        }
    }
}

bool ptx_next_statement(Bytes *rest, PtxStatement *statement) {
    Bytes first = ptx_next_token(rest);

    if (!first.size)
        return false;

    *statement = (PtxStatement){.kind = PTX_VARIABLE};
    if (ptx_token_is(first, ".version") || ptx_token_is(first, ".target") ||
        ptx_token_is(first, ".address_size")) {
        *statement = (PtxStatement){.kind = PTX_HEADER, .name = first};
        skip_operands(rest);
    } else if (ptx_token_is(first, ".file")) {
        *statement = (PtxStatement){.kind = PTX_FILE, .name = ptx_next_token(rest)};
        skip_operands(rest);
    } else if (ptx_token_is(first, ".section")) {
        *statement = (PtxStatement){.kind = PTX_SECTION, .name = ptx_next_token(rest)};
        read_declaration(rest, first, statement);
    } else {
        read_declaration(rest, first, statement);
    }
    statement->text = BYTES(first.data, (size_t)(rest->data - first.data));
    return true;
}

Bytes ptx_trim(Bytes ptx) {
    ptx = bytes_without_bom(ptx);
    while (ptx.size && !ptx.data[ptx.size - 1])
        ptx.size--;
    return ptx;
}

typedef struct SourcePlace {
    uint32_t file, line, column;
} SourcePlace;

typedef struct SourceFile {
    uint64_t number;
    const char *name;
} SourceFile;

typedef struct LineTable {
    ARRAY(SourcePlace) places; /* one for each line of the PTX */
    ARRAY(SourceFile) files;
} LineTable;

static void read_line_table(Bytes ptx, LineTable *table, Arena *arena) {
    SourcePlace place = {0};
    Bytes line;

    while (bytes_next_line(&ptx, &line)) {
        Bytes first = ptx_next_token(&line);

        if (ptx_token_is(first, ".loc")) {
            place.file = (uint32_t)ptx_token_number(ptx_next_token(&line));
            place.line = (uint32_t)ptx_token_number(ptx_next_token(&line));
            place.column = (uint32_t)ptx_token_number(ptx_next_token(&line));
        } else if (ptx_token_is(first, ".file")) {
            uint64_t number = ptx_token_number(ptx_next_token(&line));
            Bytes name = ptx_next_token(&line);

            if (name.size > 2)
                *array_push(arena, &table->files) = (SourceFile){
                    number, ptx_path_unescape(BYTES(name.data + 1, name.size - 2), arena)};
        } else if (bytes_start_with(first, ".")) {
            /* No .loc reaches into the next function. */
            for (; first.size; first = ptx_next_token(&line))
                if (ptx_token_is(first, ".entry") || ptx_token_is(first, ".func"))
                    place = (SourcePlace){0};
        }
        *array_push(arena, &table->places) = place;
    }
}

void ptx_locate_in_source(const Input *ptx, Diagnostics *diagnostics, Arena *arena) {
    LineTable table = {0};

    array_foreach (diagnostic, diagnostics) {
        if (diagnostic->file && streq(diagnostic->file, PTX_IN_MEMORY))
            diagnostic->file = ptx->name;
        if (!diagnostic->file || !ptx->name || !streq(diagnostic->file, ptx->name))
            continue;
        if (!table.places.count)
            read_line_table(ptx->data, &table, arena);
        if (!diagnostic->line || diagnostic->line > table.places.count)
            continue;

        SourcePlace place = table.places.items[diagnostic->line - 1];
        array_foreach (file, &table.files)
            if (place.line && file->number == place.file) {
                diagnostic->file = file->name;
                diagnostic->line = place.line;
                diagnostic->column = place.column;
            }
    }
}
