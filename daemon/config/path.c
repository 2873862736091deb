#include "daemon/config/path.h"

#include <ctype.h>
#include <pwd.h>

static const char *home_of(const char *user) {
    const char *own = getenv("HOME");

    if (!*user && own && *own)
        return own;

    const struct passwd *account = *user ? getpwnam(user) : getpwuid(geteuid());
    return account ? account->pw_dir : NULL;
}

/* The name after a dollar sign, which `rest` is moved past. NULL if there is none. */
static const char *take_variable(const char **rest, Arena *arena) {
    bool is_braced = (*rest)[1] == '{';
    const char *name = *rest + 1 + is_braced, *end = name;

    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    if (end == name || (is_braced && *end != '}'))
        return NULL;
    *rest = end + is_braced;
    return arena_copy(arena, BYTES(name, (size_t)(end - name)));
}

const char *path_expand(const char **path, const char *folder, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer expanded = {0};
    const char *rest = *path;

    if (*rest == '~') {
        const char *user = arena_copy(arena, BYTES(rest + 1, strcspn(rest + 1, "/")));
        const char *home = home_of(user);

        if (!home)
            return arena_printf(arena, "begins with ~%s, who has no home folder", user);
        buffer_add_string(&expanded, home);
        rest += 1 + strlen(user);
    }
    while (*rest) {
        const char *name = *rest == '$' ? take_variable(&rest, arena) : NULL;
        const char *value = name ? getenv(name) : NULL;

        if (name && (!value || !*value))
            return arena_printf(arena, "has $%s, which is not set", name);
        buffer_add(&expanded, value ? bytes_of_string(value) : BYTES(rest++, 1));
    }

    const char *text = buffer_string(&expanded);
    *path = *text && *text != '/' ? arena_printf(arena, "%s/%s", folder, text)
                                  : arena_strdup(arena, text);
    return NULL;
}
