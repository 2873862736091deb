#include "daemon/config/config.h"

#include <sched.h>

#include "cache/thread.h"
#include "daemon/config/ini_file.h"
#include "daemon/config/path.h"
#include "daemon/config/setting.h"
#include "daemon/util/log.h"
#include "protocol/base/io.h"
#include "protocol/paths.h"

#define MOST_WORKERS 1024

typedef struct Setting {
    const char *section, *key;
    SettingParser *parse;
    size_t offset;
    const char *preset;
} Setting;

typedef struct Loader {
    Config *config;
    const char *folder; /* of the file, while that is being read */
    bool named_shared, named_sharing, named_idle_exit;
} Loader;

#define SETTING(section, key, kind, member, preset)                                                \
    {section, key, parse_##kind, offsetof(Config, member), preset}

static const Setting settings[] = {
    SETTING("daemon", "socket", path, socket, NULL),
    SETTING("daemon", "shared", bool, shared, NULL),
    SETTING("daemon", "sharing", sharing, sharing, NULL),
    SETTING("daemon", "share_groups", groups, share_groups, NULL),
    SETTING("daemon", "allow_users", users, allow_users, NULL),
    SETTING("daemon", "allow_groups", groups, allow_groups, NULL),
    SETTING("daemon", "admin_users", users, admin_users, NULL),
    SETTING("daemon", "idle_exit", time_or_never, idle_exit_ms, NULL),
    SETTING("daemon", "drain_timeout", time_or_zero, drain_ms, "60s"),
    SETTING("daemon", "log_requests", bool, log_requests, NULL),

    SETTING("cache", "dir", path, cache_dir, NULL),
    SETTING("cache", "memory_size", size, memory_size, "256M"),
    SETTING("cache", "memory_entries", count, memory_entries, "65536"),
    SETTING("cache", "disk_size", size, disk_size, "10G"),
    SETTING("cache", "disk_entries", count, disk_entries, "120000"),

    SETTING("workers", "count", count, workers, NULL),
    SETTING("workers", "timeout", time, job_timeout_ms, "20m"),
    SETTING("workers", "memory", size, worker_memory, "16G"),
    SETTING("workers", "output", size, worker_output, "1G"),
    SETTING("workers", "recycle_jobs", count, recycle_jobs, "2000"),
    SETTING("workers", "recycle_memory", size, recycle_memory, "1G"),
    SETTING("workers", "sandbox", bool, sandbox, "yes"),
    SETTING("workers", "driver", bool, driver, NULL),
    SETTING("workers", "driver_idle", time_or_zero, driver_idle_ms, "10s"),

    SETTING("limits", "request_size", size, request_size, "1G"),
    SETTING("limits", "stall_timeout", time, stall_ms, "30s"),
    SETTING("limits", "file_timeout", time, file_timeout_ms, "10s"),
    SETTING("limits", "connections", count, connections, "2048"),
    SETTING("limits", "input_size", size, input_size, "2G"),
    SETTING("limits", "output_size", size, output_size, "1G"),
    SETTING("limits", "queued_jobs", count, queued_jobs, "4096"),
    SETTING("limits", "cache_size", size, cache_size, NULL),
    SETTING("limits", "crash_memory", time_or_zero, crash_memory_ms, "5m"),

    SETTING("remote", "url", string, remote.url, NULL),
    SETTING("remote", "key", path, remote.key_file, NULL),
    SETTING("remote", "secret", path, remote.secret_file, NULL),
    SETTING("remote", "ca", path, remote.ca_file, NULL),
    SETTING("remote", "trust", words, remote.trusted_keys, NULL),
    SETTING("remote", "read_only", bool, remote.read_only, NULL),
    SETTING("remote", "timeout", time, remote.timeout_ms, "2s"),
    SETTING("remote", "lease", time, remote.lease_ms, "10s"),
    SETTING("remote", "namespace", namespace, remote_namespace, "default"),

    SETTING("executor", "url", string, farm.url, NULL),
    SETTING("executor", "instance", string, farm.instance, NULL),
    SETTING("executor", "platform", properties, farm.platform, NULL),
    SETTING("executor", "token", path, farm.token_file, NULL),
    SETTING("executor", "ca", path, farm.ca_file, NULL),
    SETTING("executor", "certificate", path, farm.certificate_file, NULL),
    SETTING("executor", "key", path, farm.key_file, NULL),
    SETTING("executor", "domains", domains, farm.domains, NULL),
    SETTING("executor", "actions", count, farm.actions, "32"),
    SETTING("executor", "timeout", time, farm.timeout_ms, "30s"),
};

static const char *parse_value(const Loader *loader, SettingParser *parse, const char *value,
                               void *member) {
    Arena *arena = &loader->config->arena;
    const char *wrong =
        parse == parse_path && loader->folder ? path_expand(&value, loader->folder, arena) : NULL;

    return wrong ?: parse(value, member, arena);
}

static const char *apply_setting(const Loader *loader, const Setting *setting, const char *value) {
    return parse_value(loader, setting->parse, value, (char *)loader->config + setting->offset);
}

static const char *add_named(const Loader *loader, NamedValues *list, SettingParser *parse,
                             const char *name, const char *value) {
    Arena *arena = &loader->config->arena;
    NamedValue *item = array_push(arena, list);

    return parse_namespace(name, (void *)&item->name, arena)
               ? "has a name that is not letters, digits, dots, dashes and underscores"
               : parse_value(loader, parse, value, (void *)&item->value);
}

static const char *describe_unknown(const char *section, const char *key, Arena *arena) {
    const char *unknown = *section ? arena_printf(arena, "is an unknown key in [%s]", section)
                                   : "is an unknown key outside a [section]";

    for (const Setting *setting = settings; setting < settings + ARRAY_SIZE(settings); setting++)
        if (streq(setting->key, key))
            return arena_printf(arena, "%s; [%s] has one of that name", unknown, setting->section);
    return unknown;
}

static const char *apply(void *context, const char *section, const char *name, const char *value) {
    Loader *loader = context;
    Config *config = loader->config;
    const char *key = ini_canonical_name(name, &config->arena);

    if (streq(section, "toolkits"))
        return add_named(loader, &config->toolkits, parse_path, name, value);
    if (streq(section, "namespaces"))
        return add_named(loader, &config->namespaces, parse_domain, name, value);

    loader->named_shared |= streq(key, "shared");
    loader->named_sharing |= streq(key, "sharing");
    loader->named_idle_exit |= streq(key, "idle_exit");
    for (const Setting *setting = settings; setting < settings + ARRAY_SIZE(settings); setting++)
        if (streq(setting->section, section) && streq(setting->key, key))
            return apply_setting(loader, setting, value);
    return describe_unknown(section, key, &config->arena);
}

static int apply_file(Loader *loader, const Flags *flags, Buffer *problem) {
    const char *path = flags->config_file ?: path_of_private_config(&loader->config->arena);

    if (!path || (!flags->config_file && access(path, R_OK) < 0))
        return 0;
    loader->folder = path_parent(path, &loader->config->arena);

    int r = ini_file_read(path, apply, loader, problem);
    loader->folder = NULL;
    return r;
}

static int apply_flags(Loader *loader, const Flags *flags, Buffer *problem) {
    bool keeps_idle_exit = loader->named_idle_exit && getenv(ON_DEMAND_VARIABLE);

    array_foreach (flag, &flags->overrides) {
        if (keeps_idle_exit && streq(flag->key, "idle_exit"))
            continue;

        const char *wrong = apply(loader, flag->section, flag->key, flag->value);
        if (wrong) {
            buffer_printf(problem, "the value of --%s %s", flag->flag, wrong);
            return -EINVAL;
        }
    }
    return 0;
}

/* The variables beat the file, since they are what the clients go by. */
static void apply_environment(Config *config) {
    if (!config->socket || *(getenv("NVVMD_SOCKET") ?: ""))
        config->socket = path_of_private_socket(&config->arena);
    if (!config->cache_dir || *(getenv("NVVMD_CACHE_DIR") ?: ""))
        config->cache_dir = path_of_cache(&config->arena);
}

static uint64_t usable_cpus(void) {
    _cleanup_(buffer_deinit) Buffer own = {0};
    _cleanup_(buffer_deinit) Buffer quota = {0};
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    cpu_set_t cpus[16]; /* for 16,384 of them */
    uint64_t count = sched_getaffinity(0, sizeof cpus, cpus) ? 1 : CPU_COUNT_S(sizeof cpus, cpus);
    char *rest;

    /* A container's share is in its cgroup, as "QUOTA PERIOD" or "max PERIOD". */
    read_file("/proc/self/cgroup", 64 * KIB, &own);
    const char *group = startswith(buffer_string(&own), "0::") ?: "";
    read_file(arena_printf(&arena, "/sys/fs/cgroup%.*s/cpu.max", (int)strcspn(group, "\n"), group),
              KIB, &quota);

    uint64_t usec = strtoull(buffer_string(&quota), &rest, 10), period = strtoull(rest, NULL, 10);
    return usec > 0 && period > 0 ? MIN(count, howmany(usec, period)) : count;
}

static const char *complete(const Loader *loader) {
    Config *config = loader->config;

    config->shared |= loader->named_sharing && !loader->named_shared;
    config->driver |= !config->shared;
    config->workers = config->workers ?: MIN(usable_cpus(), MOST_WORKERS);
    config->request_size = MIN(MIN(config->request_size, config->input_size), FRAME_MAX_BODY);
    if (!config->shared)
        config->sharing = SHARING_USER;
    config->lists_toolkits = config->toolkits.count > 0;
    if (!config->lists_toolkits)
        *array_push(&config->arena, &config->toolkits) =
            (NamedValue){"default", toolkit_find_root(&config->arena)};

    if (config->workers > MOST_WORKERS)
        return "there can be at most 1024 workers";
    if (config->sharing == SHARING_GROUP && config->share_groups.count == 0)
        return "sharing = group needs share_groups in [daemon]";
    if (!config->socket)
        return "the socket's path is relative to a folder that is gone";
    return config->cache_dir
               ? NULL
               : "there is no home folder for the cache: use --cache-dir or NVVMD_CACHE_DIR";
}

int config_load(Config **config, const Flags *flags, Buffer *problem) {
    /* Neither inih's options nor getpwnam() are for two threads at once. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    _cleanup_(config_freep) Config *self = must_new(Config);
    Loader loader = {.config = self};

    LOCK(&mutex);
    self->arena = MUST_ARENA;
    for (const Setting *setting = settings; setting < settings + ARRAY_SIZE(settings); setting++)
        if (setting->preset)
            apply_setting(&loader, setting, setting->preset);

    if (apply_file(&loader, flags, problem) < 0)
        return -EINVAL;
    apply_environment(self);
    if (apply_flags(&loader, flags, problem) < 0)
        return -EINVAL;

    const char *wrong = complete(&loader);
    if (wrong) {
        buffer_add_string(problem, wrong);
        return -EINVAL;
    }
    *config = TAKE_PTR(self);
    return 0;
}

void config_free(Config *config) {
    if (config)
        arena_deinit(&config->arena);
    free(config);
}

const char *config_namespace_of(const Config *config, const char *domain) {
    if (!config->shared)
        return config->remote_namespace;
    array_foreach (space, &config->namespaces)
        if (streq(space->value, domain))
            return space->name;
    return NULL;
}
