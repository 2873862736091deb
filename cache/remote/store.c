#include "cache/remote/store.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>

#include "cache/remote/text_file.h"

/* 1 MB/s. */
#define SLOWEST_UPLOAD_BYTES_PER_MS 1000

static const struct {
    const char *prefix;
    const StoreKind *kind;
    bool may_use_tls;
} schemes[] = {
    {"redis://", &redis_store}, {"rediss://", &redis_store, true}, {"redis+unix://", &redis_store},
    {"http://", &http_store},   {"https://", &http_store, true},   {"s3://", &s3_store, true},
};

static int refuse(Buffer *problem, const char *why) {
    buffer_add_string(problem, why);
    return -EINVAL;
}

static int read_secret(StoreConfig *config, const char *path, Buffer *problem) {
    _cleanup_(buffer_deinit) Buffer storage = {0};
    Bytes text;
    int r = text_file_read(path, "secret file", &storage, &text, problem);

    if (r < 0)
        return r;
    /* A line break would start a header of its own. */
    for (size_t i = 0; i < text.size; i++)
        if (iscntrl(text.data[i])) {
            buffer_printf(problem, "the secret file %s must hold one line of text", path);
            return -EINVAL;
        }
    config->secret = arena_copy(&config->arena, text);
    return config->secret ? 0 : -ENOMEM;
}

static int set_ca_file(StoreConfig *config, const char *path, Buffer *problem) {
    if (access(path, R_OK) < 0) {
        buffer_printf(problem, "cannot read the CA file %s: %m", path);
        return -EINVAL;
    }
    config->ca_file = arena_strdup(&config->arena, path);
    return config->ca_file ? 0 : -ENOMEM;
}

/* Takes the user out of the URL, whose first `scheme_size` bytes are its scheme. */
static int split_url(StoreConfig *config, const char *url, size_t scheme_size, Buffer *problem) {
    const char *location = url + scheme_size;
    /* The last one anywhere, since people leave a password's slashes as they are. */
    const char *at = *location == '/' ? NULL : strrchr(location, '@');

    if (at && memchr(location, ':', (size_t)(at - location)))
        return refuse(problem, "the remote URL holds a password, which every user can see: put it "
                               "in a file and name that with --remote-secret");
    if (at) {
        config->user = arena_copy(&config->arena, BYTES(location, (size_t)(at - location)));
        location = at + 1;
    }

    size_t size = strlen(location);

    while (size > 0 && location[size - 1] == '/')
        size--;
    config->url =
        arena_printf(&config->arena, "%.*s%.*s", (int)scheme_size, url, (int)size, location);
    return config->url && (config->user || !at) ? 0 : -ENOMEM;
}

int store_config_init(StoreConfig *config, const char *url, const char *secret_file,
                      const char *ca_file, Buffer *problem) {
    size_t scheme_size = 0;
    bool may_use_tls = false;

    for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
        if (startswith(url, schemes[i].prefix)) {
            config->kind = schemes[i].kind;
            may_use_tls = schemes[i].may_use_tls;
            scheme_size = strlen(schemes[i].prefix);
        }
    if (!config->kind)
        return refuse(problem, "the remote URL must start with redis://, rediss://, redis+unix://, "
                               "http://, https:// or s3://");

    int r = split_url(config, url, scheme_size, problem);

    if (r == 0 && secret_file)
        r = read_secret(config, secret_file, problem);
    if (r < 0)
        return r;
    if (config->user && !config->secret)
        return refuse(problem, "the remote URL names a user, who needs --remote-secret");
    if (ca_file && !may_use_tls)
        return refuse(problem, "--remote-ca is only for an https://, rediss:// or s3:// URL");
    r = ca_file ? set_ca_file(config, ca_file, problem) : 0;
    return r ?: config->kind->configure(config, config->url + scheme_size, problem);
}

void store_config_deinit(StoreConfig *config) {
    SSL_CTX_free(config->redis.tls);
    arena_deinit(&config->arena);
}

Store *store_new(const StoreConfig *config) {
    Store *store = calloc(1, config->kind->size);

    if (store)
        store->config = config;
    return store;
}

void store_free(Store *store) {
    if (store)
        store->config->kind->disconnect(store);
    free(store);
}

bool store_match(const char *pattern, const char *text, const char *groups[STORE_URL_GROUPS],
                 Arena *arena) {
    regmatch_t found[STORE_URL_GROUPS];
    regex_t regex;

    if (regcomp(&regex, pattern, REG_EXTENDED) != 0)
        return false;

    bool matches = regexec(&regex, text, ARRAY_SIZE(found), found, 0) == 0;

    regfree(&regex);
    for (size_t i = 0; matches && i < ARRAY_SIZE(found); i++) {
        size_t size = (size_t)(found[i].rm_eo - found[i].rm_so);

        groups[i] = size > 0 ? arena_copy(arena, BYTES(text + found[i].rm_so, size)) : NULL;
    }
    return matches;
}

int store_fail(Store *store, int error, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(store->problem, sizeof(store->problem), format, arguments);
    va_end(arguments);
    return error;
}

uint64_t store_upload_timeout_ms(const Store *store, size_t size) {
    return store->config->timeout_ms + size / SLOWEST_UPLOAD_BYTES_PER_MS;
}
