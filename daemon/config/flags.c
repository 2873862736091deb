#include "daemon/config/flags.h"

#include <getopt.h>
#include <stdio.h>

#include "protocol/paths.h"
#include "protocol/status.h"

typedef struct Flag {
    const char *name, *argument, *help;
    const char *section, *key, *value; /* the value of one that takes no argument */
} Flag;

/* clang-format off */
static const Flag known_flags[] = {
    {"socket", "PATH", "where to listen (NVVMD_SOCKET)", "daemon", "socket", NULL},
    {"cache-dir", "DIR", "where to keep results (NVVMD_CACHE_DIR)", "cache", "dir", NULL},
    {"workers", "N", "jobs at once; default: the usable CPUs", "workers", "count", NULL},
    {"shared", NULL, "serve other users too", "daemon", "shared", "yes"},
    {"sharing", "MODE", "who shares results: user, group or all; implies --shared",
     "daemon", "sharing", NULL},
    {"no-sandbox", NULL, "do not confine the workers", "workers", "sandbox", "no"},
    {"idle-exit", "TIME", "exit when unused for this long", "daemon", "idle_exit", NULL},
    {"verbose", NULL, "log every request and job", "daemon", "log_requests", "yes"},
    {"remote", "URL", "a redis[s]://, http[s]:// or s3:// store", "remote", "url", NULL},
    {"remote-key", "FILE", "the signing key, from nvvmc keygen", "remote", "key", NULL},
    {"remote-trust", "KEYS", "other keys to trust", "remote", "trust", NULL},
    {"remote-secret", "FILE", "the store's password or token", "remote", "secret", NULL},
    {"remote-ca", "FILE", "certificate authorities for TLS", "remote", "ca", NULL},
    {"remote-namespace", "NAME", "a private daemon's part of the store",
     "remote", "namespace", NULL},
    {"remote-read-only", NULL, "upload nothing", "remote", "read_only", "yes"},
    {"remote-timeout", "TIME", "how long to wait for the store", "remote", "timeout", NULL},
    {"remote-lease", "TIME", "how long a dead daemon holds a step", "remote", "lease", NULL},
    {"executor", "URL", "a grpc:// or grpcs:// Remote Execution farm", "executor", "url", NULL},
    {"executor-instance", "NAME", "the farm's instance", "executor", "instance", NULL},
    {"executor-platform", "LIST", "NAME=VALUE, to pick its machines", "executor", "platform", NULL},
    {"executor-token", "FILE", "its bearer token", "executor", "token", NULL},
    {"executor-ca", "FILE", "its certificate authorities", "executor", "ca", NULL},
    {"executor-certificate", "FILE", "our certificate for it", "executor", "certificate", NULL},
    {"executor-key", "FILE", "that certificate's key", "executor", "key", NULL},
    {"executor-domains", "LIST", "who of a shared daemon may use it", "executor", "domains", NULL},
    {"executor-actions", "N", "actions in flight at most", "executor", "actions", NULL},
    {"executor-timeout", "TIME", "how long to wait for the farm", "executor", "timeout", NULL},
    {.name = "config", "FILE", "the INI file; default: ~/.config/nvvmd/nvvmd.conf"},
    {.name = "check", NULL, "try the configuration and all that it names, and exit"},
    {.name = "keygen", "FILE", "write a new signing key and exit, as nvvmc keygen does"},
    {.name = "version", NULL, "print the version"},
    {.name = "help", NULL, "print this"},
};
/* clang-format on */

static void print_help(void) {
    puts("Usage: nvvmd [OPTION]...\n"
         "Compiles LLVM IR for NVIDIA GPUs, and caches the results. Stays in the foreground.\n");
    for (const Flag *flag = known_flags; flag < known_flags + ARRAY_SIZE(known_flags); flag++)
        printf("  --%s %-*s  %s\n", flag->name, 24 - (int)strlen(flag->name), flag->argument ?: "",
               flag->help);
    puts("\nSIGTERM finishes the work in hand and exits. SIGHUP reloads the configuration.");
}

_Noreturn static void exit_for_usage(void) {
    (void)fputs("Try 'nvvmd --help'.\n", stderr);
    exit(EXIT_USAGE);
}

static void take_flag(Flags *flags, const Flag *flag, Arena *arena) {
    if (flag->section) {
        *array_push(arena, &flags->overrides) =
            (Override){flag->name, flag->section, flag->key, flag->value ?: optarg};
    } else if (streq(flag->name, "config")) {
        flags->config_file = path_make_absolute(optarg, arena);
    } else if (streq(flag->name, "check")) {
        flags->check_only = true;
    } else if (streq(flag->name, "keygen")) {
        flags->new_key_file = optarg;
    } else if (streq(flag->name, "version")) {
        puts("nvvmd " NVVMD_VERSION);
        exit(EXIT_DONE);
    } else {
        print_help();
        exit(EXIT_DONE);
    }
}

Flags flags_parse(int argc, char **argv, Arena *arena) {
    struct option options[ARRAY_SIZE(known_flags) + 1] = {0};
    Flags flags = {0};
    int index;

    for (size_t i = 0; i < ARRAY_SIZE(known_flags); i++)
        options[i] =
            (struct option){known_flags[i].name, known_flags[i].argument != NULL, NULL, (int)i};
    while ((index = getopt_long(argc, argv, "", options, NULL)) >= 0) {
        if (index == '?')
            exit_for_usage();
        take_flag(&flags, &known_flags[index], arena);
    }
    if (optind < argc) {
        (void)fprintf(stderr, "nvvmd: unexpected argument '%s'\n", argv[optind]);
        exit_for_usage();
    }
    return flags;
}
