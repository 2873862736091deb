#include "client/launcher/fact.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "protocol/base/io.h"
#include "protocol/file_hash.h"

static const char *const language_variables[] = {
    "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "GCC_COLORS", "GCC_URLS", NULL,
};
static const char *const terminal_variables[] = {
    "TERM", "COLORTERM", "COLUMNS", "EDG_COLORS", "NOCOLOR", "NO_COLOR", "TERM_URLS", NULL,
};
static const char *const place_variables[] = {
    "PATH", "PWD", "TMPDIR", "TMP", "TEMP", "TEMPDIR", "MAKEFLAGS", NULL,
};
/* These differ between two calls that a user would think the same. */
static const char *const passing_prefixes[] = {
    "_=", "SHLVL=", "OLDPWD=", "MAKEFLAGS=", "MFLAGS=", "MAKELEVEL=", "MAKE_TERM", "NVVMD_", NULL,
};

bool variable_matters(const char *name) {
    return name_index(language_variables, name) < 0 && name_index(terminal_variables, name) < 0 &&
           name_index(place_variables, name) < 0;
}

const char *hash_of(Bytes bytes, Arena *arena) {
    char *hex = arena_alloc(arena, XXH3_HEX_SIZE);
    XXH128_canonical_t hash;

    XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data, bytes.size));
    bytes_to_hex(BYTES(hash.digest, sizeof hash.digest), hex);
    return hex;
}

/* A sum, so that the order does not count. */
static void add_to_set(XXH128_hash_t *set, const char *member) {
    XXH128_hash_t hash = XXH3_128bits(member, strlen(member));

    set->low64 += hash.low64;
    set->high64 += hash.high64;
}

static const char *format_set(XXH128_hash_t set, Arena *arena) {
    return arena_printf(arena, "%016" PRIx64 "%016" PRIx64, set.high64, set.low64);
}

static bool is_passing(const char *entry) {
    for (const char *const *prefix = passing_prefixes; *prefix; prefix++)
        if (startswith(entry, *prefix))
            return true;
    return false;
}

static const char *hash_environment(Environment environment, Arena *arena) {
    XXH128_hash_t set = {0};

    for (const char *const *entry = environment.entries; *entry; entry++)
        if (!is_passing(*entry))
            add_to_set(&set, *entry);
    return format_set(set, arena);
}

static const char *hash_listing(const char *path, Arena *arena) {
    DIR *folder = opendir(path);
    XXH128_hash_t set = {0};

    if (!folder)
        return "";
    for (struct dirent *entry; (entry = readdir(folder));)
        add_to_set(&set, entry->d_name);
    closedir(folder);
    return format_set(set, arena);
}

static const char *hash_line(const char *place, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    const char *colon = strrchr(place, ':') ?: "";
    unsigned long number = *colon ? strtoul(colon + 1, NULL, 10) : 0;
    Bytes line;

    if (number == 0 ||
        read_file(arena_copy(arena, BYTES(place, (size_t)(colon - place))), GIB, &text) < 0)
        return "";
    for (Bytes rest = buffer_bytes(&text); bytes_next_line(&rest, &line);)
        if (--number == 0)
            return hash_of(line, arena);
    return "";
}

/* The first processor's model and features, without its clock and its place. */
static const char *hash_cpu(Arena *arena) {
    static const char *const fields[] = {"vendor_id", "cpu family", "model",     "flags",
                                         "Features",  "CPU ",       "cache size"};
    _cleanup_(buffer_deinit) Buffer text = {0};
    XXH128_hash_t set = {0};
    Bytes line;

    read_file("/proc/cpuinfo", 16 * MIB, &text);
    for (Bytes rest = buffer_bytes(&text); bytes_next_line(&rest, &line) && line.size > 0;)
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            if (bytes_start_with(line, fields[i]))
                add_to_set(&set, arena_copy(arena, line));
    return format_set(set, arena);
}

static void add_variables(XXH128_hash_t *set, const char *const *names, Environment environment,
                          Arena *arena) {
    for (; *names; names++)
        if (environment_get(environment, *names))
            add_to_set(set,
                       arena_printf(arena, "%s=%s", *names, environment_get(environment, *names)));
}

static const char *hash_message_style(const char *name, Environment environment, Arena *arena) {
    XXH128_hash_t set = {0};
    struct winsize window = {0};

    add_variables(&set, language_variables, environment, arena);
    if (streq(name, "terminal")) {
        /* gcc cuts the lines that it quotes to the width of its standard input. */
        ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
        add_to_set(&set, arena_printf(arena, "%u", window.ws_col));
        add_variables(&set, terminal_variables, environment, arena);
    }
    return format_set(set, arena);
}

const char *fact_value(Fact fact, const char *name, Environment environment, Arena *arena) {
    _cleanup_free_ char *directory = NULL;
    char real[PATH_MAX];
    const char *value;

    switch (fact) {
    case FACT_VARIABLE:
        value = environment_get(environment, name);
        return value ? hash_of(bytes_of_string(value), arena) : "";
    case FACT_ENVIRONMENT:
        return hash_environment(environment, arena);
    case FACT_PROGRAM:
        return environment_find_program(environment, name, NULL, arena) ?: "";
    case FACT_LISTING:
        return hash_listing(name, arena);
    case FACT_LINE:
        return hash_line(name, arena);
    case FACT_REAL_PATH:
        return realpath(name, real) ? arena_strdup(arena, real) : "";
    case FACT_DIRECTORY:
        directory = get_current_dir_name();
        return arena_strdup(arena, directory ?: "");
    case FACT_CPU:
        return hash_cpu(arena);
    default:
        return hash_message_style(name, environment, arena);
    }
}

const char *fact_describe(Fact fact, const char *name, Arena *arena) {
    static const char *const phrases[FACT_COUNT] = {
        [FACT_VARIABLE] = "the variable",
        [FACT_ENVIRONMENT] = "the environment of the script",
        [FACT_PROGRAM] = "what PATH finds as",
        [FACT_LISTING] = "the list of files in",
        [FACT_LINE] = "the line that a warning quotes,",
        [FACT_REAL_PATH] = "the real path of",
        [FACT_DIRECTORY] = "the working directory, for",
        [FACT_CPU] = "the processor, for",
        [FACT_MESSAGES] = "the language or look of messages, last",
    };

    return arena_printf(arena, "%s %s", phrases[fact], name);
}
