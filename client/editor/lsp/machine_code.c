#include "client/editor/lsp/machine_code.h"

#include <inttypes.h>

#include "client/cli/build.h"
#include "client/editor/analysis/listing.h"
#include "client/editor/lsp/figures.h"
#include "protocol/base/io.h"

#define MOST_HOVER_FUNCTIONS 3
#define MOST_HOVER_INSTRUCTIONS 40

typedef struct Part {
    Bytes text;
    Listing ptx, sass;
    NvvmcReply *reply; /* NULL until its SASS is needed */
} Part;

typedef struct Printer {
    const CodeQuery *query;
    const Analysis *analysis;
    Arena arena;
    Sources sources;
    NvvmcClient *client;
    ARRAY(Part) parts;
    Buffer text;
} Printer;

static void printer_init(Printer *printer, const CodeQuery *query) {
    *printer = (Printer){query, query->document->current.analysis, CLI_ARENA};
    printer->sources = workspace_sources(query->workspace, &printer->arena);
    printer->client = nvvmc_client_new(NULL, 0);
    if (printer->analysis->ptx.count == 0 || chdir(printer->analysis->command.directory) < 0)
        return;
    array_foreach (ptx, &printer->analysis->ptx)
        *array_push(&printer->arena, &printer->parts) =
            (Part){*ptx, listing_of_ptx(*ptx, &printer->arena)};
}

static void printer_finish(Printer *printer) {
    write_all(STDOUT_FILENO, buffer_bytes(&printer->text));
    array_foreach (part, &printer->parts)
        nvvmc_reply_free(part->reply);
    nvvmc_client_free(printer->client);
    buffer_deinit(&printer->text);
    arena_deinit(&printer->arena);
}

/* Returns NULL, or why there is none. */
static const char *disassemble(Printer *printer, Part *part) {
    if (!part->reply) {
        _cleanup_(nvvmc_request_freep) NvvmcRequest *request =
            assembler_request(&printer->analysis->assembler, part->text, "sass");
        Bytes sass;

        request_find_disassembler(request, &printer->arena);
        part->reply = nvvmc_compile(printer->client, request);
        sass.data = nvvmc_reply_output(part->reply, &sass.size);
        part->sass = listing_of_sass(sass, &printer->arena);
    }
    return nvvmc_reply_status(part->reply) == NVVMC_OK ? NULL : nvvmc_reply_message(part->reply);
}

/* nvdisasm pads its columns to twice an editor's pop-up. */
static void add_instruction(Printer *printer, Bytes text) {
    bool after_blank = false;

    for (size_t i = 0; i < text.size; i++) {
        bool is_blank = text.data[i] == ' ' || text.data[i] == '\t';

        if (!is_blank || !after_blank)
            buffer_add(&printer->text, is_blank ? BYTES(" ", 1) : BYTES(text.data + i, 1));
        after_blank = is_blank;
    }
    buffer_add_string(&printer->text, "\n");
}

/* Hover. */

static bool is_of_line(const Printer *printer, const Instruction *instruction) {
    return place_is_within(instruction->place, document_path(printer->query->document),
                           printer->query->line);
}

static size_t count_of_line(const Printer *printer, const Function *function) {
    size_t count = 0;

    array_foreach (instruction, &function->instructions)
        count += is_of_line(printer, instruction) &&
                 instruction->text.data[instruction->text.size - 1] != ':';
    return count;
}

static const char *readable_name(const Printer *printer, const char *name) {
    array_foreach (kernel, &printer->analysis->kernels)
        if (streq(kernel->name, name))
            return kernel->demangled ?: name;
    return name;
}

static void add_excerpt(Printer *printer, const char *language, const Function *function) {
    size_t count = count_of_line(printer, function), shown = 0;

    buffer_printf(&printer->text, "**%s** in `%s`: %zu instruction%s\n```asm\n", language,
                  readable_name(printer, function->name), count, count == 1 ? "" : "s");
    array_foreach (instruction, &function->instructions)
        if (is_of_line(printer, instruction) && shown++ < MOST_HOVER_INSTRUCTIONS)
            add_instruction(printer, instruction->text);
    buffer_add_string(&printer->text, shown > MOST_HOVER_INSTRUCTIONS ? "...\n```\n" : "```\n");
}

static bool has_line(const Printer *printer, const Listing *listing) {
    array_foreach (function, listing)
        if (count_of_line(printer, function) > 0)
            return true;
    return false;
}

/* Returns how many functions have had the line so far. */
static size_t add_excerpts(Printer *printer, const char *language, const Listing *listing,
                           size_t count) {
    array_foreach (function, listing)
        if (count_of_line(printer, function) > 0 && count++ < MOST_HOVER_FUNCTIONS)
            add_excerpt(printer, language, function);
    return count;
}

static void add_line(Printer *printer) {
    size_t in_sass = 0, in_ptx = 0;
    const char *problem = NULL;

    array_foreach (part, &printer->parts)
        if (!problem && in_sass < MOST_HOVER_FUNCTIONS && has_line(printer, &part->ptx)) {
            problem = disassemble(printer, part);
            in_sass = add_excerpts(printer, "SASS", &part->sass, in_sass);
        }
    if (problem)
        buffer_printf(&printer->text, "No SASS: %s\n\n", problem);
    array_foreach (part, &printer->parts)
        in_ptx = add_excerpts(printer, "PTX", &part->ptx, in_ptx);
    if (in_ptx > MOST_HOVER_FUNCTIONS)
        buffer_printf(&printer->text, "The line is in %zu functions.\n", in_ptx);
}

void print_hover(void *query) {
    Printer printer;

    printer_init(&printer, query);
    const Document *document = printer.query->document;
    Kernels instances = kernels_at(document, printer.query->line);

    if (instances.count > 0) {
        figures_add_table(instances, document->baseline, &printer.text);
        buffer_add_string(&printer.text, "\n");
    }
    add_line(&printer);
    printer_finish(&printer);
}

/* A listing. */

/* The outermost place is the one in the kernel's own text. */
static void add_source_line(Printer *printer, const Place *place, const Place **shown) {
    while (place->caller)
        place = place->caller;
    if (*shown && (*shown)->line == place->line && streq((*shown)->file, place->file))
        return;

    Bytes line = without_indentation(sources_line(&printer->sources, place->file, place->line));
    buffer_printf(&printer->text, "// %s:%" PRIu64 ": %.*s\n", basename(place->file), place->line,
                  (int)line.size, line.data);
    *shown = place;
}

static void add_function(Printer *printer, const char *language, const Function *function) {
    const Place *shown = NULL;

    if (!function)
        return;
    buffer_printf(&printer->text, "\n// %s\n", language);
    array_foreach (instruction, &function->instructions) {
        add_source_line(printer, instruction->place, &shown);
        buffer_add_string(&printer->text, "        ");
        add_instruction(printer, instruction->text);
    }
}

static void add_kernel(Printer *printer, Kernel *kernel, Part *part) {
    const char *problem = disassemble(printer, part);

    buffer_printf(&printer->text, "%s// %s\n// ", printer->text.size ? "\n\n" : "",
                  kernel->demangled ?: kernel->name);
    figures_add_full((Kernels){kernel, 1}, printer->query->document->baseline, &printer->text);
    buffer_add_string(&printer->text, "\n");
    if (problem)
        buffer_printf(&printer->text, "\n// No SASS: %s\n", problem);
    add_function(printer, "SASS", listing_find(&part->sass, kernel->name));
    add_function(printer, "PTX", listing_find(&part->ptx, kernel->name));
}

void print_listing(void *query) {
    Printer printer;

    printer_init(&printer, query);
    Kernels instances = kernels_at(printer.query->document, printer.query->line);

    array_foreach (kernel, &instances)
        array_foreach (part, &printer.parts)
            if (listing_find(&part->ptx, kernel->name))
                add_kernel(&printer, kernel, part);
    printer_finish(&printer);
}
