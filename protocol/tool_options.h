#pragma once

/* What is known of the tools' own options, and which of them may reach the tools. */

#include "protocol/message.h"

enum {
    PTXAS_TAKES_VALUE = 1 << 0, /* after an =, or as the next argument */
    PTXAS_NAMES_OUTPUT = 1 << 1,
    PTXAS_NAMES_ARCH = 1 << 2,
    PTXAS_NOT_PURE = 1 << 3,      /* uses a file, or does something else than assemble the input */
    PTXAS_RECORDS_NAMES = 1 << 4, /* puts the names of its input and output into the cubin */
    PTXAS_SUITS_PARTS = 1 << 5,   /* tests join parts that were made with it */
};

typedef struct PtxasOption {
    const char *short_name, *long_name;
    unsigned flags;
} PtxasOption;

/* For -NAME, --NAME, or either with =VALUE. NULL if the option is not known. */
const PtxasOption *ptxas_option_find(const char *argument);

/* The first that libNVVM's manual does not have, or NULL. */
const char *first_undocumented_option(const Strings *nvvm_options);

/* Whether the parts of a module can each be given the request's options in place of the whole. */
bool options_suit_parts(const CompileRequest *request);

/* Returns why the options are refused and sets `status`, or returns NULL. */
const char *options_check(const CompileRequest *request, bool shared, Status *status, Arena *arena);
