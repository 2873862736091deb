#include "client/cli/figures.h"

#include <stdio.h>

typedef struct DisplayUnit {
    const char *name;
    double size;
} DisplayUnit;

/* In the largest unit that the value reaches. */
static Quantity format_in(double value, const DisplayUnit *units, size_t count) {
    Quantity quantity;

    while (count > 1 && value < units[count - 1].size)
        count--;
    value /= units[count - 1].size;
    (void)snprintf(quantity.text, sizeof quantity.text, "%.*f %s", count > 1 && value < 100, value,
                   units[count - 1].name);
    return quantity;
}

Quantity format_size(double bytes) {
    static const DisplayUnit units[] = {{"B", 1}, {"KiB", KIB}, {"MiB", MIB}, {"GiB", GIB}};

    return format_in(bytes, units, ARRAY_SIZE(units));
}

Quantity format_time(double seconds) {
    static const DisplayUnit units[] = {{"us", 1e-6}, {"ms", 1e-3}, {"s", 1},
                                        {"min", 60},  {"h", 3600},  {"days", 86400}};

    return seconds == 0 ? (Quantity){"0 s"} : format_in(seconds, units, ARRAY_SIZE(units));
}

static double rate_of(const char *key, const cJSON *now, const cJSON *earlier, double seconds) {
    /* A counter falls when the daemon has restarted. */
    return seconds > 0 ? MAX(json_number(now, key) - json_number(earlier, key), 0) / seconds : 0;
}

static double hit_percentage(const cJSON *stats) {
    return 100 * json_number(stats, "hits") / MAX(json_number(stats, "requests"), 1);
}

static void add_latency(const cJSON *stats, const char *kind, Buffer *text) {
    const cJSON *latency = json_member(json_member(stats, "latency"), kind);

    if (json_number(latency, "count") > 0)
        buffer_printf(text, "%-4s time  median %s, 90%% %s, 99%% %s\n", kind,
                      format_time(json_number(latency, "p50")).text,
                      format_time(json_number(latency, "p90")).text,
                      format_time(json_number(latency, "p99")).text);
}

/* Counters as "NAME 3, NAME 4", under the daemon's own names. */
static void add_counters(const cJSON *object, const char *separator, Buffer *text) {
    const cJSON *item;

    cJSON_ArrayForEach (item, object)
        if (cJSON_IsNumber(item) && item->string && item->valuedouble >= 1 &&
            !streq(item->string, "bytes") && !streq(item->string, "entries"))
            buffer_printf(text, "%s%s %.0f", TAKE(separator, ", "), item->string,
                          item->valuedouble);
    buffer_add_string(text, "\n");
}

/* The remote store or the farm, if there is one. */
static void add_service(const cJSON *service, const char *name, Buffer *text) {
    const char *problem = cJSON_GetStringValue(json_member(service, "last_error"));

    if (!service)
        return;
    buffer_printf(text, "%-10s", name);
    add_counters(service, " ", text);
    if (problem && cJSON_IsFalse(json_member(service, "available"))) {
        buffer_add_string(text, "           unavailable: ");
        buffer_add_escaped(text, bytes_of_string(problem));
        buffer_add_string(text, "\n");
    }
}

static void add_tier(const cJSON *stats, const char *name, Buffer *text) {
    const cJSON *tier = json_member(stats, name);

    buffer_printf(text, "%-10s %s, entries %.0f", name,
                  format_size(json_number(tier, "bytes")).text, json_number(tier, "entries"));
    add_counters(tier, ", ", text);
}

static void add_launches(const char *heading, const cJSON *launcher, Buffer *text) {
    const cJSON *count;
    double calls = 0;

    cJSON_ArrayForEach (count, launcher)
        calls += count->valuedouble;
    if (calls == 0)
        return;
    buffer_printf(text, "%-10s %.0f", heading, calls);
    add_counters(launcher, ": ", text);
}

static void add_steps(const cJSON *steps, Buffer *text) {
    const cJSON *step;

    if (!cJSON_IsObject(steps) || !steps->child)
        return;
    buffer_printf(text, "\n%-10s %9s %9s %9s %10s\n", "step", "jobs", "hits", "joined", "time");
    cJSON_ArrayForEach (step, steps)
        if (json_number(step, "jobs") + json_number(step, "hits") + json_number(step, "joined") > 0)
            buffer_printf(text, "%-10s %9.0f %9.0f %9.0f %10s\n", step->string,
                          json_number(step, "jobs"), json_number(step, "hits"),
                          json_number(step, "joined"),
                          format_time(json_number(step, "seconds")).text);
}

static void add_users(const cJSON *users, Buffer *text) {
    const cJSON *user;

    if (cJSON_GetArraySize(users) == 0)
        return;
    buffer_printf(text, "\n%-10s %9s %9s %9s %10s %7s %7s %10s\n", "user", "requests", "hits",
                  "jobs", "saved", "running", "queued", "disk");
    cJSON_ArrayForEach (user, users) {
        const char *name = cJSON_GetStringValue(json_member(user, "name"));

        if (name && *name)
            buffer_printf(text, "%-10s", name);
        else
            buffer_printf(text, "%-10.0f", json_number(user, "uid"));
        buffer_printf(text, " %9.0f %8.0f%% %9.0f %10s %7.0f %7.0f %10s\n",
                      json_number(user, "requests"), hit_percentage(user),
                      json_number(user, "jobs"),
                      format_time(json_number(user, "saved_seconds")).text,
                      json_number(user, "running"), json_number(user, "queued"),
                      format_size(json_number(json_member(user, "disk"), "bytes")).text);
    }
}

void figures_describe(const cJSON *stats, const cJSON *earlier, double seconds, Buffer *text) {
    buffer_printf(text,
                  "daemon     up %s, workers %.0f, running %.0f, queued %.0f, connections %.0f\n",
                  format_time(json_number(stats, "uptime_seconds")).text,
                  json_number(stats, "workers"), json_number(stats, "running"),
                  json_number(stats, "queued"), json_number(stats, "connections"));
    buffer_printf(
        text, "requests   %.0f: hits %.0f (%.0f%%), joined %.0f, misses %.0f, errors %.0f\n",
        json_number(stats, "requests"), json_number(stats, "hits"), hit_percentage(stats),
        json_number(stats, "joined"), json_number(stats, "misses"), json_number(stats, "errors"));
    buffer_printf(text, "jobs       %.0f, crashes %.0f\n", json_number(stats, "jobs"),
                  json_number(stats, "crashes"));
    if (earlier)
        buffer_printf(text, "per second requests %.1f, hits %.1f, jobs %.1f\n",
                      rate_of("requests", stats, earlier, seconds),
                      rate_of("hits", stats, earlier, seconds),
                      rate_of("jobs", stats, earlier, seconds));
    buffer_printf(text, "saved      %s\n", format_time(json_number(stats, "saved_seconds")).text);
    add_latency(stats, "hit", text);
    add_latency(stats, "miss", text);
    add_launches("launcher", json_member(stats, "launcher"), text);
    add_launches("split", json_member(stats, "launcher_split"), text);
    add_tier(stats, "memory", text);
    add_tier(stats, "disk", text);
    add_service(json_member(stats, "remote"), "remote", text);
    add_service(json_member(stats, "executor"), "farm", text);
    add_steps(json_member(stats, "steps"), text);
    add_users(json_member(stats, "users"), text);
}
