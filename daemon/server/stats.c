#include "daemon/server/stats.h"

#include "daemon/executor/farm/farm.h"
#include "daemon/util/log.h"

typedef struct Figures {
    Counters counters;
    uint64_t queued, running, connections;
} Figures;

static void add_count(cJSON *object, const char *key, uint64_t count) {
    cJSON_AddNumberToObject(object, key, (double)count);
}

static void add_seconds(cJSON *object, const char *key, uint64_t usec) {
    cJSON_AddNumberToObject(object, key, (double)usec / 1e6);
}

static void add_latency(cJSON *object, const Histogram *histogram) {
    add_count(object, "count", histogram->count);
    add_seconds(object, "seconds", histogram->sum_usec);
    add_seconds(object, "p50", histogram_percentile(histogram, 50));
    add_seconds(object, "p90", histogram_percentile(histogram, 90));
    add_seconds(object, "p99", histogram_percentile(histogram, 99));
}

static void add_steps(cJSON *object, const Counters *counters) {
    cJSON *steps = cJSON_AddObjectToObject(object, "steps");
    uint64_t jobs = 0;

    for (Step step = 0; step < STEP_COUNT; step++) {
        const StepCounters *counted = &counters->steps[step];

        if (step_table[step].is_query)
            continue;

        cJSON *figures = cJSON_AddObjectToObject(steps, step_table[step].name);
        add_count(figures, "jobs", counted->jobs);
        add_count(figures, "hits", counted->hits);
        add_count(figures, "joined", counted->joined);
        add_seconds(figures, "seconds", counted->usec);
        jobs += counted->jobs;
    }
    add_count(object, "jobs", jobs);
}

static void add_launches(cJSON *object, const Counters *counters) {
    cJSON *launcher = cJSON_AddObjectToObject(object, "launcher");

    for (LaunchOutcome launch = 0; launch < LAUNCH_COUNT; launch++)
        add_count(launcher, launch_names[launch], counters->launches[launch]);

    cJSON *split = cJSON_AddObjectToObject(object, "launcher_split");

    for (SplitOutcome outcome = SPLIT_IN_PARTS; outcome < SPLIT_COUNT; outcome++)
        add_count(split, split_names[outcome], counters->splits[outcome]);
}

static void add_tiers(cJSON *object, Server *server, uint32_t owner) {
    TierUsage results = memory_tier_usage(server->engine->results, owner);
    TierUsage replies = memory_tier_usage(server->replies, owner);
    TierUsage files = disk_tier_usage(server->engine->disk, owner);
    cJSON *memory = cJSON_AddObjectToObject(object, "memory");
    cJSON *disk = cJSON_AddObjectToObject(object, "disk");

    add_count(memory, "bytes", results.bytes + replies.bytes);
    add_count(memory, "entries", results.entries + replies.entries);
    add_count(disk, "bytes", files.bytes);
    add_count(disk, "entries", files.entries);
    if (owner != OWNER_ANY)
        return;
    add_count(memory, "evictions", results.evictions + replies.evictions);
    add_count(disk, "evictions", files.evictions);
    add_count(disk, "damaged", files.damaged);
    add_count(disk, "write_errors", files.write_errors);
}

static void add_figures(cJSON *object, const Figures *figures) {
    const Counters *counters = &figures->counters;

    add_count(object, "requests", counters->requests);
    add_count(object, "hits", counters->hits);
    add_count(object, "joined", counters->joined);
    add_count(object, "misses", counters->misses);
    add_count(object, "errors", counters->errors);
    add_count(object, "crashes", counters->crashes);
    add_count(object, "queued", figures->queued);
    add_count(object, "running", figures->running);
    add_count(object, "connections", figures->connections);
    add_seconds(object, "saved_seconds", counters->saved_usec);
    add_steps(object, counters);
    add_launches(object, counters);

    cJSON *latency = cJSON_AddObjectToObject(object, "latency");
    add_latency(cJSON_AddObjectToObject(latency, "hit"), &counters->hit_latency);
    add_latency(cJSON_AddObjectToObject(latency, "miss"), &counters->miss_latency);
}

static void count_user(Figures *figures, const User *user) {
    counters_add(&figures->counters, &user->counters);
    figures->queued += user->share.queued;
    figures->running += user->share.running;
    figures->connections += user->connections.used;
}

static cJSON *describe_user(Server *server, const User *user) {
    cJSON *object = must(cJSON_CreateObject());
    Figures figures = {0};

    count_user(&figures, user);
    add_count(object, "uid", user->uid);
    json_add_text(object, "name", bytes_of_string(user->name ?: DECIMAL(user->uid)));
    add_figures(object, &figures);
    add_tiers(object, server, user->uid);
    return object;
}

cJSON *stats_collect(Server *server, const User *only) {
    cJSON *stats = must(cJSON_CreateObject()), *users = must(cJSON_CreateArray());
    Figures total = {0};

    list_foreach (User, user, &server->users, link)
        if (!only || user == only) {
            count_user(&total, user);
            cJSON_AddItemToArray(users, describe_user(server, user));
        }

    add_figures(stats, &total);
    add_tiers(stats, server, only ? only->uid : OWNER_ANY);
    add_count(stats, "workers", server->config->workers);
    add_seconds(stats, "uptime_seconds", (uv_now(server->loop) - server->started_ms) * 1000);
    if (!only && server->config->remote.url)
        cJSON_AddItemToObject(stats, "remote", remote_stats(server->engine->remote));
    if (!only && server->engine->farm)
        cJSON_AddItemToObject(stats, "executor", farm_stats(server->engine->farm));
    cJSON_AddItemToObject(stats, "users", users);
    return stats;
}
