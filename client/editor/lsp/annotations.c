#include "client/editor/lsp/annotations.h"

#include "client/editor/lsp/figures.h"
#include "client/editor/lsp/text.h"

/* One line of the document that defines kernels. */
typedef struct Definition {
    const Document *document;
    Kernels instances;
    uint64_t number;
    Bytes line, rest;
} Definition;

static Definition before_first_definition(const Document *document) {
    return (Definition){document, .rest = buffer_bytes(&document->text)};
}

/* False after the last. A #line directive can put a kernel past the end of the text. */
static bool next_definition(Definition *definition) {
    Kernels all = kernels_at(definition->document, 0);

    array_foreach (kernel, &all) {
        if (kernel->line <= definition->number)
            continue;
        for (; definition->number < kernel->line; definition->number++)
            if (!bytes_next_line(&definition->rest, &definition->line))
                return false;
        definition->line.size -= bytes_contain(definition->line, "\r");
        definition->instances = kernels_at(definition->document, kernel->line);
        return true;
    }
    return false;
}

static cJSON *inlay_hint(const Definition *at) {
    _cleanup_(buffer_deinit) Buffer label = {0}, tooltip = {0};
    cJSON *hint = cJSON_CreateObject();

    figures_add_brief(at->instances, at->document->baseline, &label);
    figures_add_full(at->instances, at->document->baseline, &tooltip);
    cJSON_AddItemToObject(hint, "position", position_in_line(at->number, at->line, at->line.size));
    json_set(hint, "label", buffer_string(&label));
    json_set(hint, "tooltip", buffer_string(&tooltip));
    cJSON_AddTrueToObject(hint, "paddingLeft");
    return hint;
}

cJSON *inlay_hints(const Document *document, const cJSON *params) {
    uint64_t first = position_line(json_at(params, "range.start"));
    uint64_t last = position_line(json_at(params, "range.end")) ?: UINT64_MAX;
    cJSON *hints = cJSON_CreateArray();

    for (Definition at = before_first_definition(document); next_definition(&at);)
        if (at.number >= first && at.number <= last)
            cJSON_AddItemToArray(hints, inlay_hint(&at));
    return hints;
}

static cJSON *listing_command(const Definition *at, const char *title) {
    cJSON *command = cJSON_CreateObject(),
          *arguments = cJSON_AddArrayToObject(command, "arguments");

    json_set(command, "title", title);
    json_set(command, "command", LISTING_COMMAND);
    cJSON_AddItemToArray(arguments, cJSON_CreateString(at->document->uri));
    cJSON_AddItemToArray(arguments, position_in_line(at->number, at->line, 0));
    return command;
}

cJSON *code_lenses(const Document *document, const cJSON *params) {
    cJSON *lenses = cJSON_CreateArray();

    (void)params;
    for (Definition at = before_first_definition(document); next_definition(&at);) {
        _cleanup_(buffer_deinit) Buffer title = {0};
        cJSON *lens = cJSON_CreateObject();

        figures_add_full(at.instances, document->baseline, &title);
        cJSON_AddItemToObject(lens, "range", range_of_line(at.number, at.line));
        cJSON_AddItemToObject(lens, "command", listing_command(&at, buffer_string(&title)));
        cJSON_AddItemToArray(lenses, lens);
    }
    return lenses;
}

cJSON *code_actions(const Document *document, const cJSON *params) {
    uint64_t cursor = position_line(json_at(params, "range.start"));
    cJSON *actions = cJSON_CreateArray();
    Definition above = {0};

    for (Definition at = before_first_definition(document);
         next_definition(&at) && at.number <= cursor;)
        above = at;
    if (above.document)
        cJSON_AddItemToArray(actions, listing_command(&above, "Show the kernel's SASS and PTX"));
    return actions;
}
