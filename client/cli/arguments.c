#include "client/cli/arguments.h"

#include "client/cli/cli.h"
#include "client/lib/response_file.h"

/* Only a file that includes itself gets near this. */
#define MAX_RESPONSE_FILES 256
#define HELP_COLUMN 28

static void push_in_order(Arguments *arguments, const char *const *words, size_t count) {
    while (count > 0)
        *array_push(arguments->arena, &arguments->pending) = words[--count];
}

static const char *pop(Arguments *arguments) {
    Strings *pending = &arguments->pending;

    return pending->count > 0 ? pending->items[--pending->count] : NULL;
}

void arguments_init(Arguments *arguments, const Usage *usage, int argc, char **argv, Arena *arena) {
    *arguments = (Arguments){.usage = usage, .command = argv[0], .arena = arena};
    push_in_order(arguments, (const char *const *)argv + 1, (size_t)argc - 1);
}

static bool is_offered(const Arguments *arguments, const Option *option) {
    return !option->only || streq(option->only, arguments->command);
}

static void add_option_help(Buffer *text, const Option *option) {
    size_t start = text->size;

    for (size_t i = 0; i < 2 && option->names[i]; i++)
        buffer_printf(text, "%s%s", i == 0 ? "  " : ", ", option->names[i]);
    if (option->value)
        buffer_printf(text, " %s", option->value);
    buffer_printf(text, "%*s%s\n", MAX(HELP_COLUMN - (int)(text->size - start), 2), "",
                  option->help);
}

static int print_help(const Arguments *arguments) {
    _cleanup_(buffer_deinit) Buffer text = {0};
    const Usage *usage = arguments->usage;

    buffer_printf(&text, "Usage: nvvmc %s%s%s\n%s\n\n", arguments->command,
                  usage->synopsis ? " " : "", usage->synopsis ?: "", usage->description);
    for (size_t i = 0; i < usage->option_count; i++)
        if (usage->options[i].help && is_offered(arguments, &usage->options[i]))
            add_option_help(&text, &usage->options[i]);
    add_option_help(&text, &(Option){{"-h", "--help"}, .help = "print this"});
    return print_report(&text);
}

_printf_(2, 3) static int wrong(Arguments *arguments, const char *format, ...) {
    va_list list;

    va_start(list, format);
    arguments->value = arena_vprintf(arguments->arena, format, list);
    va_end(list);
    return ARGUMENT_WRONG;
}

/* The option that `word` starts with, and in `rest` what follows its name. */
static int find_option(const Arguments *arguments, const char *word, bool attached,
                       const char **rest) {
    for (size_t i = 0; i < arguments->usage->option_count; i++) {
        const Option *option = &arguments->usage->options[i];

        for (size_t n = 0; n < ARRAY_SIZE(option->names) && option->names[n]; n++) {
            *rest = startswith(word, option->names[n]);
            if (*rest && is_offered(arguments, option) &&
                (attached ? option->value && *rest == word + 2 : !**rest || **rest == '='))
                return (int)i;
        }
    }
    return -1;
}

static int take_option(Arguments *arguments, const char *word) {
    const char *rest = NULL;

    int index = find_option(arguments, word, false, &rest);
    /* "-opt=3" is a tool's option gone astray, not an output called "pt=3". */
    if (index < 0 && !strchr(word, '='))
        index = find_option(arguments, word, true, &rest);
    if (index < 0)
        return wrong(arguments, "unknown option \"%s\"; see `nvvmc %s --help`", word,
                     arguments->command);

    const Option *option = &arguments->usage->options[index];
    int length = (int)(rest - word);
    if (!option->value) {
        arguments->value = "";
        return *rest ? wrong(arguments, "%.*s takes no value", length, word) : index;
    }

    arguments->value = *rest ? rest + (*rest == '=') : pop(arguments);
    if (!arguments->value || !*arguments->value)
        return wrong(arguments, "%.*s needs a value: %s", length, word, option->value);
    return index;
}

static bool expand(Arguments *arguments, const char *path) {
    Strings words = {0};

    const char *problem = ++arguments->response_files > MAX_RESPONSE_FILES
                              ? "too many response files; does one include itself?"
                              : response_file_read(path, &words, arguments->arena);
    if (problem)
        wrong(arguments, "@%s: %s", path, problem);
    else
        push_in_order(arguments, words.items, words.count);
    return !problem;
}

int arguments_next(Arguments *arguments) {
    for (const char *word; (word = pop(arguments));) {
        if (arguments->only_operands || (word[0] != '-' && word[0] != '@') || !word[1]) {
            arguments->value = word;
            return ARGUMENT_OPERAND;
        }

        if (streq(word, "--help") || streq(word, "-h"))
            _exit(print_help(arguments));
        if (streq(word, "--"))
            arguments->only_operands = true;
        else if (word[0] == '-')
            return take_option(arguments, word);
        else if (!expand(arguments, word + 1))
            return ARGUMENT_WRONG;
    }
    return ARGUMENT_END;
}

int arguments_parse(const Usage *usage, int argc, char **argv, const char **values, Arena *arena) {
    Arguments arguments;

    arguments_init(&arguments, usage, argc, argv, arena);
    for (int index; (index = arguments_next(&arguments)) != ARGUMENT_END;) {
        if (index == ARGUMENT_WRONG)
            return complain(EXIT_USAGE, "%s", arguments.value);
        if (index == ARGUMENT_OPERAND)
            return complain(EXIT_USAGE, "%s takes no argument \"%s\"", argv[0], arguments.value);
        values[index] = arguments.value;
    }
    return EXIT_DONE;
}
