/*
 * Joins the PTX of a module's parts into one ordinary module. The parts were compiled apart, so a
 * local name may stand for something different in each: the first part keeps it, and the others'
 * are renamed. Declarations of outside symbols appear once, and line tables get common file
 * numbers.
 */

#include <search.h>

#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/steps/steps.h"

/* A name at the top level of some part, or a source file's name in its quotes. */
typedef struct PtxSymbol {
    Bytes name;
    const struct PtxPart *owner; /* the part in which it keeps its name */
    const PtxStatement *statement;
    const struct PtxPart *renamed_in;
    const char *new_name;
    uint64_t file_number;
} PtxSymbol;

typedef struct FileNumber {
    uint64_t own, common;
} FileNumber;

typedef struct PtxPart {
    const Input *input;
    ARRAY(PtxStatement) statements;
    ARRAY(FileNumber) files;
} PtxPart;

typedef struct Merger {
    Job *job;
    void *symbols; /* a tree */
    Bytes version, target, address_size;
    uint64_t file_count, rename_count;
    Buffer code, files, strings;
} Merger;

static void keep(void *symbol) {
    (void)symbol;
}

static void merger_deinit(Merger *merger) {
    tdestroy(merger->symbols, keep);
    buffer_deinit(&merger->code);
    buffer_deinit(&merger->files);
    buffer_deinit(&merger->strings);
}

static int compare_symbols(const void *a, const void *b) {
    return bytes_compare(((const PtxSymbol *)a)->name, ((const PtxSymbol *)b)->name);
}

static PtxSymbol *find(Merger *merger, Bytes name) {
    PtxSymbol **found = tfind(&(PtxSymbol){.name = name}, &merger->symbols, compare_symbols);

    return found ? *found : NULL;
}

static PtxSymbol *intern(Merger *merger, Bytes name) {
    PtxSymbol *symbol = find(merger, name);

    if (symbol)
        return symbol;
    symbol = arena_new(&merger->job->arena, PtxSymbol, 1);
    symbol->name = name;
    if (!tsearch(symbol, &merger->symbols, compare_symbols))
        merger->job->arena.exhausted();
    return symbol;
}

static bool declares_symbol(const PtxStatement *statement) {
    return statement->kind == PTX_KERNEL || statement->kind == PTX_FUNCTION ||
           statement->kind == PTX_VARIABLE;
}

/* The host finds a kernel by its name, whatever its linkage. */
static bool is_local(const PtxStatement *statement) {
    return statement->linkage == PTX_LOCAL && statement->kind != PTX_KERNEL;
}

static int claim(Merger *merger, const PtxPart *part, const PtxStatement *statement) {
    PtxSymbol *symbol = intern(merger, statement->name);

    if (!symbol->owner || (is_local(symbol->statement) && !is_local(statement))) {
        symbol->owner = part;
        symbol->statement = statement;
    }
    if (symbol->owner == part || is_local(statement))
        return 0;
    if (statement->linkage == symbol->statement->linkage &&
        (statement->linkage == PTX_EXTERN || statement->linkage == PTX_WEAK))
        return 0;
    return job_fail(merger->job, STATUS_INVALID_INPUT, "%s and %s cannot be joined: both have %s",
                    symbol->owner->input->name, part->input->name,
                    arena_copy(&merger->job->arena, symbol->name));
}

/* Line tables name inlined functions by labels in .debug_str, which are local symbols too. */
static void read_labels(Merger *merger, PtxPart *part, Bytes section) {
    for (Bytes previous = {0}, token; (token = ptx_next_token(&section)).size; previous = token)
        if (ptx_token_is(token, ":"))
            *array_push(&merger->job->arena, &part->statements) =
                (PtxStatement){.kind = PTX_VARIABLE, .name = previous};
}

static void read_file_directive(Merger *merger, PtxPart *part, const PtxStatement *statement) {
    Bytes rest = statement->text;

    ptx_next_token(&rest);
    ptx_next_token(&rest);

    Bytes operands = rest;
    PtxSymbol *file = intern(merger, ptx_next_token(&rest));
    if (!file->file_number) {
        file->file_number = ++merger->file_count;
        buffer_printf(&merger->files, "\t.file\t%ju", (uintmax_t)file->file_number);
        buffer_add(&merger->files, operands);
        buffer_add_string(&merger->files, "\n");
    }
    *array_push(&merger->job->arena, &part->files) =
        (FileNumber){ptx_token_number(statement->name), file->file_number};
}

static int read_header(Merger *merger, const PtxPart *part, const PtxStatement *statement) {
    Bytes text = statement->text;

    if (ptx_token_is(statement->name, ".version")) {
        /* Parts may come from both back ends. */
        if (bytes_compare(text, merger->version) > 0)
            merger->version = text;
        return 0;
    }

    Bytes *common =
        ptx_token_is(statement->name, ".target") ? &merger->target : &merger->address_size;
    if (bytes_contain(text, "debug") || (common->size && !bytes_equal(*common, text)))
        return job_fail(merger->job, STATUS_INVALID_INPUT, "%s cannot be joined: it has %s",
                        part->input->name, arena_copy(&merger->job->arena, text));
    *common = text;
    return 0;
}

static int read_part(Merger *merger, PtxPart *part) {
    PtxStatement next;
    int r = 0;

    for (Bytes rest = ptx_trim(part->input->data); r >= 0 && ptx_next_statement(&rest, &next);) {
        if (next.kind == PTX_HEADER)
            r = read_header(merger, part, &next);
        else if (next.kind == PTX_FILE)
            read_file_directive(merger, part, &next);
        else if (next.kind != PTX_SECTION || ptx_token_is(next.name, ".debug_str"))
            *array_push(&merger->job->arena, &part->statements) = next;
        if (next.kind == PTX_SECTION)
            read_labels(merger, part, next.text);
    }
    array_foreach (statement, &part->statements)
        if (r >= 0 && declares_symbol(statement))
            r = claim(merger, part, statement);
    return r;
}

static void choose_names(Merger *merger, const PtxPart *part) {
    array_foreach (statement, &part->statements) {
        PtxSymbol *symbol = declares_symbol(statement) ? find(merger, statement->name) : NULL;

        if (!symbol || symbol->owner == part || symbol->renamed_in == part || !is_local(statement))
            continue;
        symbol->renamed_in = part;
        do
            symbol->new_name =
                arena_printf(&merger->job->arena, "%.*s$%ju", (int)symbol->name.size,
                             (const char *)symbol->name.data, (uintmax_t)++merger->rename_count);
        while (find(merger, bytes_of_string(symbol->new_name)));
    }
}

static uint64_t common_file_number(const PtxPart *part, uint64_t own) {
    array_foreach (file, &part->files)
        if (file->own == own)
            return file->common;
    return 0;
}

/* A function may be called `exit` or `trap`, and the instructions of those names must stay. */
static bool starts_instruction(Bytes before_last, Bytes last) {
    return (last.size && strchr(";{}:", last.data[0])) || ptx_token_is(before_last, "@") ||
           ptx_token_is(before_last, "!");
}

/* Copies text with its spacing and comments, and with the part's names and files replaced. */
static void copy(Merger *merger, const PtxPart *part, Bytes text, bool is_code, Buffer *output) {
    const uint8_t *copied = text.data;
    Bytes last = {0}, before_last = {0};

    for (Bytes token; (token = ptx_next_token(&text)).size; before_last = last, last = token) {
        bool is_file = ptx_token_is(last, ".loc") || ptx_token_is(last, "inlined_at");
        const PtxSymbol *symbol = is_file ? NULL : find(merger, token);

        if (!is_file && (!symbol || symbol->renamed_in != part ||
                         (is_code && starts_instruction(before_last, last))))
            continue;
        buffer_add(output, BYTES(copied, (size_t)(token.data - copied)));
        if (is_file)
            buffer_printf(output, "%ju",
                          (uintmax_t)common_file_number(part, ptx_token_number(token)));
        else
            buffer_add_string(output, symbol->new_name);
        copied = text.data;
    }
    buffer_add(output, BYTES(copied, (size_t)(text.data - copied)));
}

static Bytes between_braces(Bytes text) {
    const uint8_t *open = memchr(text.data, '{', text.size), *close = text.data + text.size - 1;

    return open && open < close ? BYTES(open + 1, (size_t)(close - open - 1)) : BYTES(close, 0);
}

static void write_part(Merger *merger, const PtxPart *part) {
    choose_names(merger, part);
    array_foreach (statement, &part->statements) {
        const PtxSymbol *symbol = declares_symbol(statement) ? find(merger, statement->name) : NULL;

        if (statement->kind == PTX_SECTION) {
            copy(merger, part, between_braces(statement->text), false, &merger->strings);
        } else if (statement->text.size &&
                   (!symbol || symbol->owner == part || symbol->renamed_in == part)) {
            copy(merger, part, statement->text, statement->has_body, &merger->code);
            buffer_add_string(&merger->code, statement->has_body ? "\n\n" : "\n");
        }
    }
}

/* The comments that open the first part say which compiler made it, and tools look for them. */
static void write_header(Merger *merger, Bytes first_part) {
    const Bytes directives[] = {merger->version, merger->target, merger->address_size};
    Bytes rest = first_part;

    buffer_add(&merger->code,
               BYTES(first_part.data, (size_t)(ptx_next_token(&rest).data - first_part.data)));
    for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
        buffer_add(&merger->code, directives[i]);
        buffer_add_string(&merger->code, "\n");
    }
    buffer_add_string(&merger->code, "\n");
}

int step_merge(Job *job) {
    _cleanup_(merger_deinit) Merger merger = {.job = job};
    const Inputs *inputs = &job->spec.inputs;
    PtxPart *parts = arena_new(&job->arena, PtxPart, inputs->count);

    if (inputs->count < 2) {
        job_add_output(job, inputs->count ? inputs->items[0].data : (Bytes){0});
        return 0;
    }
    for (size_t i = 0; i < inputs->count; i++) {
        parts[i].input = &inputs->items[i];
        if (read_part(&merger, &parts[i]) < 0)
            return -EINVAL;
    }

    write_header(&merger, ptx_trim(inputs->items[0].data));
    for (size_t i = 0; i < inputs->count; i++)
        write_part(&merger, &parts[i]);
    buffer_add(&merger.code, job_take_buffer(job, &merger.files));

    Bytes strings = job_take_buffer(job, &merger.strings);
    if (strings.size)
        buffer_printf(&merger.code, "\t.section\t.debug_str\n\t{%s}\n", (const char *)strings.data);
    *array_push(&job->arena, &job->outputs) = job_take_buffer(job, &merger.code);
    return 0;
}
