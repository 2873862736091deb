/* ptxas's options are listed, not guessed: one that we do not know may read or write a file. */

#include "client/dropin/ptxas_command.h"

#include "protocol/tool_options.h"

/* Returns how many arguments the option has, or 0 if it is the real ptxas's to handle. */
static int parse_option(PtxasCommand *command, char **arguments, Arena *arena) {
    const PtxasOption *option = ptxas_option_find(arguments[0]);
    const char *equals = strchr(arguments[0], '=');
    const char *value = equals ? equals + 1 : arguments[1];

    if (!option)
        return 0;

    bool takes_value = option->flags & PTXAS_TAKES_VALUE;
    int count = takes_value && !equals ? 2 : 1;

    if (takes_value ? !value || !*value || *value == '-' : equals != NULL)
        return 0;
    if (option->flags & PTXAS_NAMES_OUTPUT)
        return TAKE(command->output, value) ? 0 : count;
    if (option->flags & (PTXAS_NOT_PURE | PTXAS_RECORDS_NAMES))
        return 0;
    /* For a virtual architecture there is no output. */
    if ((option->flags & PTXAS_NAMES_ARCH) && !startswith(value, "sm_"))
        return 0;
    for (int i = 0; i < count; i++)
        *array_push(arena, &command->options) = arguments[i];
    return count;
}

bool ptxas_command_parse(PtxasCommand *command, char **arguments, Arena *arena) {
    for (int count = 1; *arguments; arguments += count) {
        if (**arguments == '-')
            count = parse_option(command, arguments, arena);
        else
            count = TAKE(command->input, *arguments) ? 0 : 1;
        if (count == 0)
            return false;
    }
    command->output = command->output ?: "elf.o";
    /* ptxas reads commas, quotes and backslashes in a name as syntax. */
    return command->input && !strpbrk(command->input, ",\"\\[") &&
           !strpbrk(command->output, ",\"\\[");
}
