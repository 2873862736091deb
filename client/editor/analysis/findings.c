#include "client/editor/analysis/findings.h"

#include <ctype.h>
#include <regex.h>

#define MOST_FINDINGS 500
#define LONGEST_LINE 4000
#define SEVERITY "(fatal error|catastrophic error|internal error|error|fatal|warning|remark|note)"

/* clang-format off */
const Schema finding_schema = SCHEMA(Finding,
    FIELD(Finding, severity, ENUM, .detail = severity_names, .always = true),
    FIELD(Finding, tool, TEXT),
    FIELD(Finding, file, STRING),
    FIELD(Finding, line, NUMBER),
    FIELD(Finding, column, NUMBER),
    FIELD(Finding, length, NUMBER),
    FIELD(Finding, message, TEXT));
/* clang-format on */

enum { FILE_GROUP = 1, LINE_GROUP, COLUMN_GROUP, SEVERITY_GROUP, MESSAGE_GROUP = 6, GROUPS };

static const char *const forms[] = {
    /* k.cu(7): warning #177-D: variable "x" was declared but never referenced */
    "^([^ ][^:]*)\\(([0-9]+)\\)(): " SEVERITY "( #[-0-9D]+)?: (.*)",
    /* k.cu:3:7: error: use of undeclared identifier 'x' */
    "^([^ ][^:]*):([0-9]+):?([0-9]*): " SEVERITY "(): (.*)",
    /* nvcc fatal   : Unsupported gpu architecture, or clang: error: no such file */
    "^()()()[-+.<>[:alnum:]]*:? ?" SEVERITY "( *): (.*)",
};

typedef struct Parser {
    Sources *sources;
    regex_t patterns[ARRAY_SIZE(forms)];
    Findings found;
    const char *previous_line;
    bool in_instantiation;
} Parser;

static bool is_in_word(uint8_t c) {
    return isalnum(c) || c == '_' || c == '$' || c >= 0x80;
}

/* Of the word, the string or the one character with which the text starts. */
static size_t token_length(Bytes text) {
    size_t length = 0;

    if (bytes_start_with(text, "\""))
        return bytes_offset_past(text, 1, "\"");
    while (length < text.size && is_in_word(text.data[length]))
        length++;
    return length ?: MIN(text.size, 1);
}

static bool has_token_at(Bytes line, size_t at, Bytes token) {
    Bytes rest = BYTES(line.data + at, line.size - at);

    return !(at > 0 && is_in_word(line.data[at - 1]) && is_in_word(token.data[0])) &&
           rest.data[0] == token.data[0] &&
           bytes_equal(BYTES(rest.data, token_length(rest)), token);
}

/*
 * nvcc quotes the preprocessed line, which has other spaces and no macros or comments. So the place
 * is found again as the same occurrence of the token over the caret, which counts characters.
 */
static void place_by_caret(Finding *finding, Bytes quoted, size_t caret, Sources *sources) {
    Bytes line = sources_line(sources, finding->file, finding->line);
    size_t offset = 0, earlier = 0;

    for (; offset < quoted.size && (caret > 0 || (quoted.data[offset] & 0xC0) == 0x80); offset++)
        caret -= (quoted.data[offset] & 0xC0) != 0x80;
    if (offset == quoted.size)
        return;

    Bytes token = BYTES(quoted.data + offset, quoted.size - offset);
    token.size = token_length(token);
    for (size_t at = 0; at < offset; at++)
        earlier += has_token_at(quoted, at, token);
    for (size_t at = 0; at < line.size && !finding->column; at++)
        if (has_token_at(line, at, token) && earlier-- == 0) {
            finding->column = at + 1;
            finding->length = token.size;
        }
}

static void measure(Finding *finding, Sources *sources) {
    Bytes line = sources_line(sources, finding->file, finding->line);

    finding->column = MIN(finding->column, line.size);
    if (finding->column > 0)
        finding->length =
            token_length(BYTES(line.data + finding->column - 1, line.size - finding->column + 1));
}

static Severity severity_of(const char *word) {
    if (strchr("wW", word[0]))
        return SEVERITY_WARNING;
    return strchr("nNrR", word[0]) ? SEVERITY_NOTE : SEVERITY_ERROR;
}

static void add_match(Parser *parser, const char *line, const regmatch_t *groups) {
    Arena *arena = parser->sources->arena;
    Bytes file = BYTES(line, (size_t)groups[FILE_GROUP].rm_eo);
    Finding *finding = array_push(arena, &parser->found);

    finding->severity = severity_of(line + groups[SEVERITY_GROUP].rm_so);
    finding->message = line + groups[MESSAGE_GROUP].rm_so;
    parser->in_instantiation = false;
    if (file.size == 0 || file.data[0] == '<')
        return;
    finding->file = canonical_path(arena_copy(arena, file), arena);
    finding->line = (uint32_t)strtoul(line + groups[LINE_GROUP].rm_so, NULL, 10);
    if (groups[COLUMN_GROUP].rm_eo > groups[COLUMN_GROUP].rm_so)
        finding->column = (uint32_t)strtoul(line + groups[COLUMN_GROUP].rm_so, NULL, 10);
    measure(finding, parser->sources);
}

/* nvcc's front end follows a message with the line, a caret, and the instantiations that led there.
 */
static void continue_finding(Parser *parser, Finding *finding, const char *line) {
    size_t indentation = strspn(line, " \t");

    parser->in_instantiation |= startswith(line + indentation, "detected during") != NULL;
    if (streq(line + indentation, "^") && finding->file && !finding->column)
        place_by_caret(finding, bytes_of_string(parser->previous_line), indentation,
                       parser->sources);
    else if (parser->in_instantiation && indentation > 0 && strlen(finding->message) < LONGEST_LINE)
        finding->message =
            arena_printf(parser->sources->arena, "%s\n%s", finding->message, line + indentation);
}

static void parse_line(Parser *parser, const char *line) {
    regmatch_t groups[GROUPS];

    /* Where nvcc has had it check the PTX, it will say the same again, and with places. */
    if (startswith(line, "ptxas "))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        if (regexec(&parser->patterns[i], line, GROUPS, groups, 0) == 0) {
            add_match(parser, line, groups);
            return;
        }
    if (parser->found.count > 0)
        continue_finding(parser, &parser->found.items[parser->found.count - 1], line);
}

void findings_parse(Findings *findings, Bytes log, const char *tool, Sources *sources) {
    Parser parser = {sources, .previous_line = ""};
    Bytes next;

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        if (regcomp(&parser.patterns[i], forms[i], REG_EXTENDED | REG_ICASE) != 0)
            abort();
    while (parser.found.count < MOST_FINDINGS && bytes_next_line(&log, &next)) {
        const char *line =
            arena_copy(sources->arena, BYTES(next.data, MIN(next.size, LONGEST_LINE)));

        parse_line(&parser, line);
        parser.previous_line = line;
    }
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        regfree(&parser.patterns[i]);

    /* A remark without a place only tells how to turn warnings off. */
    array_foreach (finding, &parser.found) {
        finding->tool = tool;
        if (finding->file || finding->severity != SEVERITY_NOTE)
            findings_add(findings, *finding, sources->arena);
    }
}

void findings_add(Findings *findings, Finding finding, Arena *arena) {
    array_foreach (known, findings)
        if (known->line == finding.line && known->column == finding.column &&
            streq(known->message, finding.message) && streq(known->file ?: "", finding.file ?: ""))
            return;
    *array_push(arena, findings) = finding;
}

bool findings_have_error(const Findings *findings) {
    array_foreach (finding, findings)
        if (finding->severity == SEVERITY_ERROR)
            return true;
    return false;
}
