/* The stats in Prometheus's text format. Users' figures carry labels, and the daemon's do not. */

#include "daemon/server/stats.h"

#include "daemon/util/log.h"

typedef struct Metric {
    const char *name, *help;
    const char *group, *key; /* where it is in the JSON */
} Metric;

/* clang-format off */
static const Metric user_metrics[] = {
    {"requests_total", "Compile requests.", NULL, "requests"},
    {"hits_total", "Requests for which no job ran.", NULL, "hits"},
    {"joined_total", "Requests that waited for others' jobs.", NULL, "joined"},
    {"misses_total", "Requests that ran a job.", NULL, "misses"},
    {"errors_total", "Requests that failed.", NULL, "errors"},
    {"jobs_total", "Steps that workers ran.", NULL, "jobs"},
    {"crashes_total", "Workers that died in a job.", NULL, "crashes"},
    {"saved_seconds_total", "Worker time that hits and joins did not spend.",
     NULL, "saved_seconds"},
    {"queued_jobs", "Jobs waiting for a worker.", NULL, "queued"},
    {"running_jobs", "Jobs on a worker.", NULL, "running"},
    {"connections", "Open connections.", NULL, "connections"},
    {"user_memory_bytes", "The user's part of the memory tier.", "memory", "bytes"},
    {"user_disk_bytes", "The user's part of the disk tier.", "disk", "bytes"},
};

static const Metric step_metrics[] = {
    {"step_jobs_total", "Jobs of a step.", NULL, "jobs"},
    {"step_hits_total", "Steps found in the cache.", NULL, "hits"},
    {"step_joined_total", "Steps that were already in flight.", NULL, "joined"},
    {"step_seconds_total", "Worker time spent on a step.", NULL, "seconds"},
};

static const Metric daemon_metrics[] = {
    {"workers", "Jobs that can run at once.", NULL, "workers"},
    {"uptime_seconds", "The daemon's age.", NULL, "uptime_seconds"},
    {"memory_bytes", "Size of the memory tier.", "memory", "bytes"},
    {"memory_entries", "Entries in the memory tier.", "memory", "entries"},
    {"memory_evictions_total", "Entries evicted from memory.", "memory", "evictions"},
    {"disk_bytes", "Size of the disk tier.", "disk", "bytes"},
    {"disk_entries", "Entries in the disk tier.", "disk", "entries"},
    {"disk_evictions_total", "Entries evicted from the disk.", "disk", "evictions"},
    {"disk_damaged_total", "Damaged entries found.", "disk", "damaged"},
    {"disk_write_errors_total", "Entries that could not be written.", "disk", "write_errors"},
    {"remote_hits_total", "Steps fetched from the remote store.", "remote", "hits"},
    {"remote_misses_total", "Look-ups that the remote store missed.", "remote", "misses"},
    {"remote_rejected_total", "Remote entries that were damaged or forged.", "remote", "rejected"},
    {"remote_untrusted_total", "Remote entries of an unknown key.", "remote", "untrusted"},
    {"remote_uploads_total", "Entries uploaded.", "remote", "uploads"},
    {"remote_uploads_dropped_total", "Uploads given up.", "remote", "uploads_dropped"},
    {"remote_uploads_queued", "Uploads waiting.", "remote", "uploads_queued"},
    {"remote_leases_total", "Leases taken.", "remote", "leases"},
    {"remote_waits_total", "Times that another daemon held the lease.", "remote", "waits"},
    {"remote_errors_total", "Failures of the remote store.", "remote", "errors"},
    {"remote_timeouts_total", "Time-outs of the remote store.", "remote", "timeouts"},
    {"executor_jobs_total", "Jobs that the farm did.", "executor", "jobs"},
    {"executor_running", "Actions in flight.", "executor", "running"},
    {"executor_failed_total", "Actions that the farm failed to run.", "executor", "failed"},
    {"executor_uploaded_bytes_total", "Bytes sent to the farm.", "executor", "uploaded_bytes"},
};
/* clang-format on */

static const cJSON *member(const cJSON *object, const char *key) {
    return key ? cJSON_GetObjectItemCaseSensitive(object, key) : object;
}

static const cJSON *value_of(const Metric *metric, const cJSON *object) {
    return member(member(object, metric->group), metric->key);
}

static void add_heading(Buffer *text, const Metric *metric) {
    buffer_printf(text, "# HELP nvvmd_%s %s\n# TYPE nvvmd_%s %s\n", metric->name, metric->help,
                  metric->name, strstr(metric->name, "_total") ? "counter" : "gauge");
}

/* `more` is further labels, each after a comma. */
static void add_sample(Buffer *text, const char *name, const cJSON *user, const char *more,
                       const cJSON *value) {
    buffer_printf(text, "nvvmd_%s{uid=\"%.0f\",user=\"", name, member(user, "uid")->valuedouble);
    for (const char *letter = member(user, "name")->valuestring; *letter; letter++)
        buffer_printf(text, "%s%c", strchr("\\\"\n", *letter) ? "\\" : "",
                      *letter == '\n' ? 'n' : *letter);
    buffer_printf(text, "\"%s} %.15g\n", more, value->valuedouble);
}

static void add_step_metric(Buffer *text, const Metric *metric, const cJSON *users, Arena *arena) {
    const cJSON *user, *step;

    add_heading(text, metric);
    cJSON_ArrayForEach (user, users)
        cJSON_ArrayForEach (step, member(user, "steps"))
            add_sample(text, metric->name, user, arena_printf(arena, ",step=\"%s\"", step->string),
                       value_of(metric, step));
}

static void add_outcomes(Buffer *text, Metric metric, const char *key, const cJSON *users,
                         Arena *arena) {
    const cJSON *user, *count;

    add_heading(text, &metric);
    cJSON_ArrayForEach (user, users)
        cJSON_ArrayForEach (count, member(user, key))
            add_sample(text, metric.name, user,
                       arena_printf(arena, ",outcome=\"%s\"", count->string), count);
}

static void add_latency(Buffer *text, const cJSON *user, const cJSON *latency, Arena *arena) {
    static const char *const quantiles[][2] = {{"p50", "0.5"}, {"p90", "0.9"}, {"p99", "0.99"}};
    const char *cache = arena_printf(arena, ",cache=\"%s\"", latency->string);

    for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
        add_sample(text, "request_seconds", user,
                   arena_printf(arena, "%s,quantile=\"%s\"", cache, quantiles[i][1]),
                   member(latency, quantiles[i][0]));
    add_sample(text, "request_seconds_sum", user, cache, member(latency, "seconds"));
    add_sample(text, "request_seconds_count", user, cache, member(latency, "count"));
}

void stats_to_prometheus(const cJSON *stats, Buffer *text) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    const cJSON *users = member(stats, "users"), *user, *latency;

    for (size_t i = 0; i < ARRAY_SIZE(user_metrics); i++) {
        add_heading(text, &user_metrics[i]);
        cJSON_ArrayForEach (user, users)
            add_sample(text, user_metrics[i].name, user, "", value_of(&user_metrics[i], user));
    }
    for (size_t i = 0; i < ARRAY_SIZE(step_metrics); i++)
        add_step_metric(text, &step_metrics[i], users, &arena);
    add_outcomes(text, (Metric){"launcher_calls_total", "Calls of the launcher, by outcome."},
                 "launcher", users, &arena);
    add_outcomes(text, (Metric){"launcher_splits_total", "Commands to be split, by outcome."},
                 "launcher_split", users, &arena);

    buffer_add_string(text, "# HELP nvvmd_request_seconds From a request's arrival to its answer.\n"
                            "# TYPE nvvmd_request_seconds summary\n");
    cJSON_ArrayForEach (user, users)
        cJSON_ArrayForEach (latency, member(user, "latency"))
            add_latency(text, user, latency, &arena);

    for (size_t i = 0; i < ARRAY_SIZE(daemon_metrics); i++) {
        const cJSON *value = value_of(&daemon_metrics[i], stats);

        if (value) {
            add_heading(text, &daemon_metrics[i]);
            buffer_printf(text, "nvvmd_%s %.15g\n", daemon_metrics[i].name, value->valuedouble);
        }
    }
}
