#pragma once

/*
 * One of nvcc's sub-commands, as a request: a program of the toolkit with its arguments, run in an
 * empty folder that holds the inputs under their names. The files named in `outputs` come back.
 * So that it can depend on nothing else, only known options pass, and no argument leads out of the
 * folder.
 *
 * With `split`, cicc compiles by parts, and if there are several, their PTX follows the outputs.
 * ptxas then takes those as further inputs, and assembles them in place of its first.
 */

#include "protocol/message.h"
#include "protocol/step.h"

/* The step that runs the program of this name, or -ENOENT. */
int subcommand_step(const char *program);

bool subcommand_knows_option(Step step, const char *argument);

/* Returns why the request is refused, or NULL. Its `program` is set. */
const char *subcommand_check(const CompileRequest *request, Arena *arena);

/* The variables that a request may set. They choose the colours of messages. Ends with NULL. */
extern const char *const subcommand_variables[];
