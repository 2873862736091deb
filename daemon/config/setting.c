#include "daemon/config/setting.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>

#include "daemon/config/ini_file.h"
#include "protocol/paths.h"

/* Far above any real setting, and far enough below 2^53 to leave JSON exact. */
#define LARGEST_VALUE 1e15

typedef struct UnitSuffix {
    const char *spellings; /* each between bars, in any case */
    double factor;
} UnitSuffix;

const char *const sharing_names[] = {"user", "group", "all", NULL};

const char *parse_string(const char *text, void *member, Arena *arena) {
    *(const char **)member = arena_strdup(arena, text);
    return *text ? NULL : "is empty";
}

const char *parse_path(const char *text, void *member, Arena *arena) {
    const char *path = path_make_absolute(text, arena);

    *(const char **)member = path;
    return *text && path ? NULL : "is not a path";
}

const char *parse_bool(const char *text, void *member, Arena *arena) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

    (void)arena;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (strcasecmp(text, words[i]) == 0) {
            *(bool *)member = i % 2;
            return NULL;
        }
    return "is not yes or no";
}

static bool is_spelled(const char *suffix, const UnitSuffix *unit) {
    char word[16];

    return snprintf(word, sizeof word, "|%s|", suffix) < (int)sizeof word && !strchr(suffix, '|') &&
           strcasestr(unit->spellings, word);
}

static bool parse_with_unit(const char *text, const UnitSuffix *units, uint64_t least,
                            uint64_t *value) {
    char *suffix;
    double number = strtod(text, &suffix);

    suffix += strspn(suffix, " ");
    for (; isdigit((unsigned char)text[0]) && units->spellings; units++)
        if (is_spelled(suffix, units) && number * units->factor <= LARGEST_VALUE) {
            *value = (uint64_t)(number * units->factor);
            return *value >= least;
        }
    return false;
}

const char *parse_count(const char *text, void *member, Arena *arena) {
    static const UnitSuffix units[] = {{"||", 1}, {0}};

    (void)arena;
    return !strchr(text, '.') && parse_with_unit(text, units, 1, member)
               ? NULL
               : "is not a whole number above 0";
}

const char *parse_size(const char *text, void *member, Arena *arena) {
    static const UnitSuffix units[] = {
        {"||B|", 1},
        {"|K|KB|Ki|KiB|", 0x1p10},
        {"|M|MB|Mi|MiB|", 0x1p20},
        {"|G|GB|Gi|GiB|", 0x1p30},
        {"|T|TB|Ti|TiB|", 0x1p40},
        {0},
    };

    (void)arena;
    return parse_with_unit(text, units, 0, member) ? NULL : "is not a size, such as 512M or 10G";
}

static const UnitSuffix time_units[] = {
    {"|ms|", 1},
    {"||s|sec|second|seconds|", 1e3},
    {"|m|min|minute|minutes|", 60e3},
    {"|h|hour|hours|", 3600e3},
    {"|d|day|days|", 86400e3},
    {0},
};

const char *parse_time(const char *text, void *member, Arena *arena) {
    (void)arena;
    return parse_with_unit(text, time_units, 1, member)
               ? NULL
               : "is not a time above 0, such as 500ms, 30s or 10m";
}

const char *parse_time_or_zero(const char *text, void *member, Arena *arena) {
    (void)arena;
    return parse_with_unit(text, time_units, 0, member)
               ? NULL
               : "is not a time, such as 500ms, 30s or 10m";
}

const char *parse_time_or_never(const char *text, void *member, Arena *arena) {
    return parse_time_or_zero(strcasecmp(text, "never") == 0 ? "0" : text, member, arena);
}

const char *parse_sharing(const char *text, void *member, Arena *arena) {
    int index = name_index(sharing_names, ini_canonical_name(text, arena));

    *(Sharing *)member = MAX(index, 0);
    return index >= 0 ? NULL : "is not user, group or all";
}

const char *parse_words(const char *text, void *member, Arena *arena) {
    char *rest = arena_strdup(arena, text);

    for (const char *word; (word = strtok_r(rest, " \t,\"'[]", &rest));)
        *array_push(arena, (Strings *)member) = word;
    return NULL;
}

static bool find_id(const char *name, bool is_group, id_t *id) {
    const struct passwd *user = is_group ? NULL : getpwnam(name);
    const struct group *group = is_group ? getgrnam(name) : NULL;
    char *end;

    if (user || group) {
        *id = user ? user->pw_uid : group->gr_gid;
        return true;
    }

    unsigned long number = strtoul(name, &end, 10);
    *id = (id_t)number;
    return isdigit((unsigned char)name[0]) && !*end && number < UINT32_MAX;
}

static const char *parse_ids(const char *text, bool are_groups, Ids *ids, Arena *arena) {
    Strings names = {0};

    parse_words(text, &names, arena);
    array_foreach (name, &names)
        if (!find_id(*name, are_groups, array_push(arena, ids)))
            return arena_printf(arena, "names the unknown %s %s", are_groups ? "group" : "user",
                                *name);
    return NULL;
}

const char *parse_users(const char *text, void *member, Arena *arena) {
    return parse_ids(text, false, member, arena);
}

const char *parse_groups(const char *text, void *member, Arena *arena) {
    return parse_ids(text, true, member, arena);
}

const char *parse_namespace(const char *text, void *member, Arena *arena) {
    parse_string(text, member, arena);
    return domain_is_valid(text) ? NULL
                                 : "is not up to 63 letters, digits, dots, dashes and underscores";
}

const char *parse_domain(const char *text, void *member, Arena *arena) {
    const char *user = startswith(text, "user:"), *group = startswith(text, "group:");
    id_t id;

    if (streq(text, "all"))
        return parse_string(DOMAIN_OF_ALL, member, arena);
    if ((!user && !group) || !find_id(user ?: group, !user, &id))
        return "is not all, or user:NAME or group:NAME with a known name";
    *(const char **)member = arena_printf(arena, user ? DOMAIN_OF_USER : DOMAIN_OF_GROUP, id);
    return NULL;
}

const char *parse_domains(const char *text, void *member, Arena *arena) {
    const char *wrong = NULL;
    Strings names = {0};

    parse_words(text, &names, arena);
    array_foreach (name, &names)
        wrong = wrong ?: parse_domain(*name, (void *)array_push(arena, (Strings *)member), arena);
    return wrong;
}

const char *parse_properties(const char *text, void *member, Arena *arena) {
    parse_words(text, member, arena);
    array_foreach (property, (Strings *)member)
        if (**property == '=' || !strchr(*property, '='))
            return "is not a list of NAME=VALUE";
    return NULL;
}
