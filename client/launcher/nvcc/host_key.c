#include "client/launcher/nvcc/host_key.h"

#include <ctype.h>

#include "client/launcher/fact.h"

/* clang-format off */
static const char *const placeless_prefixes[] = {
    "-D", "-I", "-O", "-U", "-W", "-c", "-fPIC", "-fPIE", "-fcf-protection", "-fdata-sections",
    "-fdiagnostics-", "-fexceptions", "-ffast-math", "-ffunction-sections", "-fno-", "-fopenmp",
    "-fpic", "-fpie", "-frandom-seed", "-fstack-clash-protection", "-fstack-protector",
    "-ftemplate-", "-ftree-vectorize", "-funroll-loops", "-fvisibility", "-g0", "-isystem", "-m",
    "-o", "-pedantic", "-pipe", "-pthread", "-std=", "-w", "-x", NULL,
};
static const char *const placed_prefixes[] = {"-Wa,", "-Wp,", "-coverage", "-mllvm", "@", NULL};

static const char *const side_file_prefixes[] = {
    "--coverage", "-coverage", "-M", "-Wp,-M", "-fauto-profile", "-fbranch-probabilities",
    "-fcallgraph-info", "-fdump-", "-fprofile-", "-fsave-optimization-record", "-fstack-usage",
    "-ftest-coverage", "-ftime-", "-gsplit-dwarf", "-save-temps", NULL,
};

static const char *const line_words[] = {
    "__LINE__", "__builtin_LINE", "__builtin_COLUMN", "__builtin_source_location", NULL,
};
/* clang-format on */

static bool starts_with_any(const char *word, const char *const *prefixes) {
    while (*prefixes && !startswith(word, *prefixes))
        prefixes++;
    return *prefixes;
}

bool host_options_are_placeless(Strings words) {
    array_foreach (word, &words)
        if (starts_with_any(*word, placed_prefixes) ||
            (**word == '-' && !starts_with_any(*word, placeless_prefixes)))
            return false;
    return true;
}

const char *host_option_with_side_file(Strings words) {
    array_foreach (word, &words)
        if (starts_with_any(*word, side_file_prefixes))
            return *word;
    return NULL;
}

bool host_text_is_placeless(Bytes text, bool is_clang) {
    for (const char *const *word = line_words; *word; word++)
        if (bytes_contain(text, *word))
            return false;
    /* clang calls a lambda by its place. */
    return !is_clang || !bytes_contain(text, "__PRETTY_FUNCTION__");
}

/* Cuts off all up to the line that ends an `#if 0`, and returns how many lines went. */
static size_t skip_block(Bytes *rest) {
    size_t depth = 0, count = 0;
    Bytes line;

    for (Bytes ahead = *rest; bytes_next_line(&ahead, &line); *rest = ahead, count++) {
        bool ends = bytes_start_with(line, "#endif");

        if (depth == 0 && (ends || bytes_start_with(line, "#el")))
            break;
        depth += bytes_start_with(line, "#if");
        depth -= ends;
    }
    return count;
}

/* In `# LINE` or `# LINE "FILE" FLAGS`, sets what follows the number. */
static bool is_line_marker(Bytes line, Bytes *file) {
    size_t at = strlen("# ");

    if (line.size <= at || !bytes_start_with(line, "# ") || !isdigit(line.data[at]))
        return false;
    while (at < line.size && isdigit(line.data[at]))
        at++;
    *file = BYTES(line.data + at, line.size - at);
    return true;
}

/* Without lines, only a directive needs one of its own. */
static void add_line(Buffer *kept, Bytes line, bool with_lines) {
    while (!with_lines && line.size > 0 && line.data[line.size - 1] == ' ')
        line.size--;
    while (!with_lines && line.size > 0 && line.data[0] == ' ')
        line = BYTES(line.data + 1, line.size - 1);

    bool is_alone = with_lines || bytes_start_with(line, "#");
    if (line.size == 0 && !with_lines)
        return;
    buffer_add_string(kept, is_alone ? "\n" : "");
    buffer_add(kept, line);
    buffer_add_string(kept, is_alone ? "\n" : " ");
}

/* cudafe++ writes no comments and no raw strings, so a line is what it seems. */
const char *host_text_hash(Session *session, Bytes text, bool with_lines) {
    _cleanup_(buffer_deinit) Buffer kept = {0};
    Bytes line, file, current = {0};

    while (bytes_next_line(&text, &line)) {
        if (!with_lines && is_line_marker(line, &file)) {
            if (file.size == 0 || bytes_equal(file, current))
                continue;
            buffer_printf(&kept, "\n# 0%.*s\n", (int)file.size, (const char *)file.data);
            current = file;
            continue;
        }
        add_line(&kept, line, with_lines);
        if (bytes_equal(line, bytes_of_string("#if 0"))) {
            size_t skipped = skip_block(&text);

            buffer_printf(&kept, "%zu\n", with_lines ? skipped : 0);
        }
    }
    if (kept.failed)
        session->arena.exhausted();
    return hash_of(buffer_bytes(&kept), &session->arena);
}
