/* nvvmc: the command-line client of nvvmd. */

#include "client/cli/cli.h"

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} subcommands[] = {
    {"compile", compile_main, "compile IR or PTX to PTX, a cubin, LTO-IR, a fatbin or an object"},
    {"watch", watch_main, "compile again on every save, and show what changed"},
    {"lsp", lsp_main, "show each kernel's cost in an editor, as a language server"},
    {"run", run_main, "run a command with the drop-in libNVVM and ptxas in place"},
    {"env", env_main, "print the settings that put the drop-ins in place"},
    {"stats", stats_main, "print the daemon's figures"},
    {"top", top_main, "watch the daemon's figures"},
    {"doctor", doctor_main, "check the toolkit, the driver, the daemon and the cache"},
    {"clear", clear_main, "empty the cache"},
    {"verify-cache", verify_cache_main, "check the disk cache, and remove what is damaged"},
    {"export", export_main, "write the disk cache to a signed file"},
    {"import", import_main, "add the entries of such a file to the cache"},
    {"keygen", keygen_main, "make a key that signs remote entries and exports"},
    {"reload", reload_main, "have the daemon read its configuration again"},
    {"stop", stop_main, "stop the daemon"},
};

static void add_overview(Buffer *text) {
    buffer_add_string(text, "Usage: nvvmc COMMAND [ARGUMENT]...\n"
                            "       nvvmc [--explain] [--split] nvcc|clang++ ARGUMENT...\n"
                            "Compiles GPU code through the nvvmd daemon and its cache.\n\n");
    for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
        buffer_printf(text, "  %-14s%s\n", subcommands[i].name, subcommands[i].summary);
    buffer_add_string(text, "\n`nvvmc COMMAND --help` lists a command's options, and `nvvmc "
                            "--version` prints the version.\n"
                            "Exit status: 0 done, 1 the input was refused, 2 wrong usage, 3 the "
                            "service failed.\n");
}

static int run_subcommand(int argc, char **argv) {
    for (size_t i = 0; i < ARRAY_SIZE(subcommands); i++)
        if (streq(argv[0], subcommands[i].name))
            return subcommands[i].main(argc, argv);
    if (is_launch(argv[0]))
        return launch_main(argc, argv);
    return complain(EXIT_USAGE, "unknown command \"%s\"; see `nvvmc --help`", argv[0]);
}

int main(int argc, char **argv) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (argc < 2) {
        add_overview(&text);
        print_text(STDERR_FILENO, &text);
        return EXIT_USAGE;
    }
    if (streq(argv[1], "--version"))
        return print_bytes(bytes_of_string("nvvmc " NVVMD_VERSION "\n"));
    if (streq(argv[1], "help") && argc == 3)
        return run_subcommand(2, (char *[]){argv[2], "--help", NULL});
    if (streq(argv[1], "help") || streq(argv[1], "--help") || streq(argv[1], "-h")) {
        add_overview(&text);
        return print_report(&text);
    }
    return run_subcommand(argc - 1, argv + 1);
}
