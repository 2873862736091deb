#include "client/launcher/nvcc/shell.h"

#define CICC_FOLDER "$CICC_PATH/"

/* These take the text after the opening quote, and return the closing one, or NULL. */

static const char *add_single_quoted(const char *at, Buffer *word) {
    const char *end = strchr(at, '\'');

    if (end)
        buffer_add(word, BYTES(at, (size_t)(end - at)));
    return end;
}

static const char *add_double_quoted(const char *at, Environment environment, Buffer *word) {
    for (; *at != '"'; at++) {
        if (startswith(at, CICC_FOLDER)) {
            buffer_add_string(word, environment_get(environment, "CICC_PATH") ?: "");
            at += strlen(CICC_FOLDER) - 1;
        } else if (*at == '\\' && at[1] && strchr("$`\"\\", at[1])) {
            at++;
        } else if (!*at || *at == '$' || *at == '`') {
            return NULL;
        }
        buffer_add_byte(word, *at);
    }
    return at;
}

/* Returns what follows the word, or NULL. */
static const char *read_word(const char *at, Environment environment, Buffer *word) {
    if (*at == '#' || *at == '~')
        return NULL;

    for (; *at && *at != ' ' && *at != '\t'; at++) {
        if (*at == '\'')
            at = add_single_quoted(at + 1, word);
        else if (*at == '"')
            at = add_double_quoted(at + 1, environment, word);
        else if (*at == '\\' ? *++at : !strchr("$`|&;<>()*?[{", *at))
            buffer_add_byte(word, *at);
        else
            return NULL;
        if (!at)
            return NULL;
    }
    return at;
}

bool shell_split(const char *command, Environment environment, Strings *words, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer word = {0};

    for (const char *at = command; *(at += strspn(at, " \t"));) {
        buffer_truncate(&word, 0);
        at = read_word(at, environment, &word);
        if (!at || word.failed)
            return false;
        *array_push(arena, words) = arena_strdup(arena, buffer_string(&word));
    }
    return words->count > 0;
}
