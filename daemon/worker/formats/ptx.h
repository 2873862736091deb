#pragma once

/*
 * Enough of PTX's grammar to take a module apart: tokens, and the statements at its top level.
 * Judging the code is left to ptxas, so any text at all can be read. All of it points into the
 * text.
 */

#include "protocol/input.h"
#include "protocol/message.h"

typedef enum PtxKind {
    PTX_HEADER,  /* .version, .target, .address_size */
    PTX_FILE,    /* .file */
    PTX_SECTION, /* debug information; its name is the section's */
    PTX_KERNEL,
    PTX_FUNCTION,
    PTX_VARIABLE,
    PTX_OTHER, /* .pragma, .alias */
} PtxKind;

typedef enum PtxLinkage { PTX_LOCAL, PTX_EXTERN, PTX_VISIBLE, PTX_WEAK } PtxLinkage;

typedef struct PtxStatement {
    PtxKind kind;
    PtxLinkage linkage;
    Bytes text, name;
    bool has_body;
} PtxStatement;

/*
 * Cuts the next token off `rest`, past space and comments: a string with its quotes, a word (a
 * name, number, directive or opcode, with any dots in it), or one other character. Empty at the
 * end.
 */
Bytes ptx_next_token(Bytes *rest);
/* False at the end. */
bool ptx_next_statement(Bytes *rest, PtxStatement *statement);

static inline bool ptx_token_is(Bytes token, const char *text) {
    return bytes_equal(token, bytes_of_string(text));
}

/* Zero if the token is no decimal number. */
uint64_t ptx_token_number(Bytes token);
/* Without the byte-order mark that editors add, or the NUL that NVIDIA's libraries do. */
Bytes ptx_trim(Bytes ptx);
/* Moves the diagnostics that lie in this PTX input to the source's lines, where .loc tells them. */
void ptx_locate_in_source(const Input *ptx, Diagnostics *diagnostics, Arena *arena);
