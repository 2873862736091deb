#include "client/launcher/environment.h"

#include "protocol/paths.h"

const char *environment_get(Environment environment, const char *name) {
    for (const char *const *entry = environment.entries; *entry; entry++) {
        const char *rest = startswith(*entry, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static bool is_set_by(const char *entry, Strings settings, size_t from) {
    size_t length = strcspn(entry, "=") + 1;

    for (size_t i = from; i < settings.count; i++)
        if (strncmp(settings.items[i], entry, length) == 0)
            return true;
    return false;
}

Environment environment_with(Environment environment, Strings settings, Arena *arena) {
    Strings entries = {0};

    for (const char *const *entry = environment.entries; *entry; entry++)
        if (!is_set_by(*entry, settings, 0))
            *array_push(arena, &entries) = *entry;
    for (size_t i = 0; i < settings.count; i++)
        if (!is_set_by(settings.items[i], settings, i + 1))
            *array_push(arena, &entries) = settings.items[i];
    array_push(arena, &entries);
    return (Environment){entries.items};
}

const char *environment_find_program(Environment environment, const char *name,
                                     bool (*accept)(const char *), Arena *arena) {
    char found[PATH_MAX];

    if (strchr(name, '/'))
        return name;
    if (!find_in_folders(environment_get(environment, "PATH"), name, accept, found))
        return NULL;
    return arena_strdup(arena, found);
}
