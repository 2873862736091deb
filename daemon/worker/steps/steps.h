#pragma once

/* The steps, one file each. protocol/step.h says what each takes and gives. */

#include "daemon/worker/job.h"

StepFunction step_prepare, step_verify, step_codegen, step_relabel, step_check, step_merge,
    step_assemble, step_link, step_pack, step_disassemble, step_embed, step_subcommand,
    step_partition, step_cicc_part;

/* For a program that has no LLVM. */
StepFunction step_codegen_with_libnvvm;
/* Adds an error for each name in a back end's PTX that ptxas would refuse. */
int codegen_check_symbols(Job *job, Bytes ptx);
Bytes codegen_repair(Job *job, Bytes ptx);
