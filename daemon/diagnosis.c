#include "daemon/diagnosis.h"

#include <grp.h>
#include <pwd.h>

#include "daemon/executor/farm/farm.h"
#include "daemon/remote/remote.h"
#include "daemon/util/log.h"
#include "protocol/paths.h"

#define SERVICE_CONFIG "/etc/nvvmd/nvvmd.conf"

typedef struct Diagnosis {
    Problems *problems;
    Arena *arena;
} Diagnosis;

_printf_(3, 4) static void add_problem(Diagnosis *diagnosis, const char *remedy, const char *format,
                                       ...) {
    va_list arguments;

    va_start(arguments, format);
    *array_push(diagnosis->arena, diagnosis->problems) =
        (Problem){arena_vprintf(diagnosis->arena, format, arguments), remedy};
    va_end(arguments);
}

static void check_toolkit(Diagnosis *diagnosis, const NamedValue *toolkit) {
    static const char remedy[] =
        "under [toolkits], give the root of a CUDA toolkit that the daemon's user can read";

    if (!toolkit->value)
        add_problem(diagnosis, remedy, "no toolkit is configured, and none was found");
    else if (access(toolkit->value, R_OK | X_OK) < 0)
        add_problem(diagnosis, remedy, "the toolkit \"%s\" cannot be used: %s: %m", toolkit->name,
                    toolkit->value);
    else if (!toolkit_find_tool(toolkit->value, TOOL_NVVM, diagnosis->arena))
        add_problem(diagnosis, remedy, "the toolkit \"%s\" at %s has no libNVVM that can be read",
                    toolkit->name, toolkit->value);
}

static void check_remote(Diagnosis *diagnosis, const Config *config) {
    _cleanup_(buffer_deinit) Buffer problem = {0};
    const char *space = config->shared && config->namespaces.count > 0
                            ? config->namespaces.items[0].name
                            : config->remote_namespace;
    const char *remedy = "mend it under [remote]";

    int r = remote_try(&config->remote, space, &problem);
    if (r == -EACCES)
        remedy =
            "give the file to the daemon's user with chown, in a folder that this user can enter";
    else if (r == -EHOSTUNREACH)
        remedy = "check the url and secret under [remote], and that the store runs; the system's "
                 "unit has no network until a drop-in allows it";
    if (r < 0)
        add_problem(diagnosis, remedy, "%s", buffer_string(&problem));
}

static void check_farm(Diagnosis *diagnosis, const Config *config) {
    _cleanup_(buffer_deinit) Buffer problem = {0};
    int r = farm_try(&config->farm, &problem);

    if (r < 0)
        add_problem(diagnosis,
                    r == -EHOSTUNREACH
                        ? "check the url, instance and credentials under [executor], and that the "
                          "farm runs; the system's unit has no network until a drop-in allows it"
                        : "mend it under [executor]",
                    "%s", buffer_string(&problem));
    if (config->shared && config->farm.domains.count == 0)
        add_problem(diagnosis, "list them as domains under [executor]",
                    "no user of this shared daemon may use the farm");
}

void diagnose_config(const Config *config, Problems *problems, Arena *arena) {
    Diagnosis diagnosis = {problems, arena};

    /* A private daemon's clients bring their own. */
    if (config->lists_toolkits || config->shared)
        array_foreach (toolkit, &config->toolkits)
            check_toolkit(&diagnosis, toolkit);
    check_remote(&diagnosis, config);
    if (config->farm.url)
        check_farm(&diagnosis, config);
}

static bool is_for_service(const Config *config, const Flags *flags) {
    return config->shared || (flags->config_file && strstr(flags->config_file, SERVICE_CONFIG));
}

/* What root can read says nothing of what the service can. */
static bool become_service(void) {
    const struct passwd *account = geteuid() == 0 ? getpwnam(SERVICE_ACCOUNT) : NULL;

    return account && initgroups(SERVICE_ACCOUNT, account->pw_gid) == 0 &&
           setgid(account->pw_gid) == 0 && setuid(account->pw_uid) == 0;
}

static bool is_hidden_by_unit(const char *path) {
    static const char *const folders[] = {"/home/", "/root/", "/run/user/", "/tmp/", "/var/tmp/"};

    for (size_t i = 0; path && i < ARRAY_SIZE(folders); i++)
        if (startswith(path, folders[i]))
            return true;
    return false;
}

/* No problem for certain, since a drop-in may have opened the way. */
static void warn_of_hidden(const char *path, Arena *arena) {
    if (is_hidden_by_unit(path))
        log_complaint(arena_printf(arena,
                                   "note: the system's unit hides %s from the daemon: move it, or "
                                   "add BindReadOnlyPaths= and ProtectHome=tmpfs in a drop-in",
                                   path));
}

static void check_as_service(const Config *config, const Flags *flags, Diagnosis *diagnosis) {
    if (flags->config_file && access(flags->config_file, R_OK) < 0)
        add_problem(diagnosis, "let it, with chmod a+r", "cannot read %s: %m", flags->config_file);
    array_foreach (toolkit, &config->toolkits)
        warn_of_hidden(toolkit->value, diagnosis->arena);
    warn_of_hidden(config->remote.key_file, diagnosis->arena);
    warn_of_hidden(config->remote.secret_file, diagnosis->arena);
    warn_of_hidden(config->remote.ca_file, diagnosis->arena);
    warn_of_hidden(config->farm.token_file, diagnosis->arena);
    warn_of_hidden(config->farm.ca_file, diagnosis->arena);
    warn_of_hidden(config->farm.certificate_file, diagnosis->arena);
    warn_of_hidden(config->farm.key_file, diagnosis->arena);
}

int diagnose_and_report(const Config *config, const Flags *flags) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    bool is_service = is_for_service(config, flags) && become_service();
    Problems problems = {0};

    if (is_service)
        check_as_service(config, flags, &(Diagnosis){&problems, &arena});
    diagnose_config(config, &problems, &arena);
    array_foreach (problem, &problems)
        log_complaint(arena_printf(&arena, "%s%s\n  -> %s",
                                   is_service ? "as the " SERVICE_ACCOUNT " account: " : "",
                                   problem->message, problem->remedy));
    return problems.count > 0 ? EXIT_USAGE : EXIT_DONE;
}
