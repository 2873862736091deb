#include "client/launcher/nvcc/arguments.h"

#include <ctype.h>
#include <sys/stat.h>

#include "client/lib/response_file.h"

#define MOST_OPTION_FILES 64

/* clang-format off */
static const char *const no_compile_options[] = {
    "-", "-E", "--preprocess", "-M", "--generate-dependencies", "-MM",
    "--generate-nonsystem-dependencies", "-cuda", "--cuda", "-V", "--version", "-h", "--help",
    "-dryrun", "--dryrun", "-code-ls", "--list-gpu-code", "-arch-ls", "--list-gpu-arch", "-clean",
    "--clean-targets", "-fdevice-syntax-only", "--fdevice-syntax-only", NULL,
};

static const char *const unsupported_options[] = {
    "-v", "--verbose", "-keep", "--keep", "-keep-dir", "--keep-dir", "-save-temps", "--save-temps",
    "-objtemp", "--objdir-as-tempdir", "-time", "--time", "-run", "--run", "-lib", "--lib",
    "-fdevice-time-trace", "--fdevice-time-trace", "-src-in-ptx", "--source-in-ptx", "-hls",
    "--host-linker-script", "-aug-hls", "--augment-host-linker-script", "-r", "--relocatable-link",
    "-idp", "--input-drive-prefix", "-ddp", "--dependency-drive-prefix", "-dp", "--drive-prefix",
    NULL,
};

/* Their values are other programs' options, which can look like nvcc's. */
static const char *const forwarding_options[] = {
    "--compiler-options", "--linker-options", "--archive-options", "--ptxas-options",
    "--nvlink-options", "--cudafe-options", "--fatbin-options", "-Xcompiler", "-Xlinker",
    "-Xarchive", "-Xptxas", "-Xnvlink", "-Xcudafe", "-Xfatbin", "-Xcicc", NULL,
};

/* Any other word that begins with -o is that option and its value. */
static const char *const unlike_output[] = {"-optix-ir", "-opt-info", NULL};
/* clang-format on */

typedef struct Scan {
    NvccArguments *arguments;
    Session *session;
    unsigned option_files;
} Scan;

typedef struct Word {
    const char *text, *name; /* the latter up to an = */
    const char *const *at, *const *end;
} Word;

static bool is_either(const Word *word, const char *short_name, const char *long_name) {
    return streq(word->name, short_name) || streq(word->name, long_name);
}

/* After the =, or the next word. */
static const char *take_value(Word *word) {
    const char *equals = strchr(word->text, '=');

    if (equals)
        return equals + 1;
    return word->at + 1 < word->end ? *++word->at : "";
}

static int scan_words(Scan *scan, Strings words, Strings *without_threads);

static int scan_files(Scan *scan, const char *paths) {
    Arena *arena = &scan->session->arena;
    char *rest = arena_strdup(arena, paths);

    for (const char *path; (path = strsep(&rest, ","));) {
        Strings words = {0};
        struct stat file;

        /* A pipe could not be read again. */
        if (++scan->option_files > MOST_OPTION_FILES || stat(path, &file) < 0 ||
            !S_ISREG(file.st_mode) || response_file_read(path, &words, arena))
            return session_decline(scan->session, LAUNCH_BAD_COMMAND_LINE,
                                   "cannot read the option file %s", path);
        if (scan_words(scan, words, &(Strings){0}) < 0)
            return -ECANCELED;
    }
    return 0;
}

static void scan_setting(NvccArguments *arguments, Word *word) {
    const char *name = word->name;

    if (name_index(forwarding_options, name) >= 0)
        take_value(word);
    else if (is_either(word, "-odir", "--output-directory"))
        arguments->output_folder = take_value(word);
    else if (is_either(word, "-MT", "--dependency-target-name"))
        arguments->depfile_target = take_value(word);
    else if (is_either(word, "-MMD", "--generate-nonsystem-dependencies-with-compile"))
        arguments->depfile_without_system = true;
    else if (is_either(word, "-MP", "--generate-dependency-targets"))
        arguments->depfile_with_phony_targets = true;
    else if (streq(name, "--output-file") ||
             (startswith(name, "-o") && name_index(unlike_output, name) < 0))
        arguments->names_output = true;
}

static const char *take_threads(Word *word) {
    if (is_either(word, "-t", "--threads"))
        return take_value(word);
    return startswith(word->name, "-t") && isdigit((unsigned char)word->name[2]) ? word->name + 2
                                                                                 : NULL;
}

static int scan_word(Scan *scan, Word *word) {
    if (name_index(no_compile_options, word->name) >= 0)
        return session_decline(scan->session, LAUNCH_NO_COMPILE, "%s compiles no file", word->name);
    if (name_index(unsupported_options, word->name) >= 0)
        return session_decline(scan->session, LAUNCH_UNSUPPORTED_OPTION, "%s is not supported",
                               word->name);
    if (is_either(word, "-optf", "--options-file"))
        return scan_files(scan, take_value(word));
    if (word->text[0] == '@')
        return scan_files(scan, word->text + 1);
    scan_setting(scan->arguments, word);
    return 0;
}

static int scan_words(Scan *scan, Strings words, Strings *without_threads) {
    if (words.count == 0)
        return 0;
    for (Word word = {.at = words.items, words.items + words.count}; word.at < word.end;
         word.at++) {
        word.text = *word.at;
        word.name = arena_copy(&scan->session->arena, BYTES(word.text, strcspn(word.text, "=")));

        const char *const *first = word.at, *threads = take_threads(&word);
        if (!threads && scan_word(scan, &word) < 0)
            return -ECANCELED;
        scan->arguments->threads = threads ?: scan->arguments->threads;
        while (!threads && first <= word.at)
            *array_push(&scan->session->arena, without_threads) = *first++;
    }
    return 0;
}

static int scan_variable(Scan *scan, const char *name) {
    char *rest = arena_strdup(&scan->session->arena, getenv(name) ?: "");
    Strings words = {0};

    for (const char *word; (word = strsep(&rest, " \t\n"));)
        if (*word)
            *array_push(&scan->session->arena, &words) = word;
    return scan_words(scan, words, &(Strings){0});
}

int nvcc_arguments_read(NvccArguments *arguments, Session *session, Strings words) {
    Scan scan = {arguments, session};

    *arguments = (NvccArguments){0};
    *array_push(&session->arena, &arguments->without_threads) = words.items[0];
    return scan_variable(&scan, "NVCC_PREPEND_FLAGS")
        ?: scan_words(&scan, (Strings){words.items + 1, words.count - 1}, &arguments->without_threads)
        ?: scan_variable(&scan, "NVCC_APPEND_FLAGS");
}
