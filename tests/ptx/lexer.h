#pragma once

/* PTX's tokens. Every word is kept once, as a Name that holds what the word means at present. */

#include "tests/ptx/program.h"

typedef struct Name {
    struct Name *next;
    struct Binding *binding; /* in the innermost scope */
    Symbol *exported;        /* the definition that other modules get */
    Instruction *decoded;    /* as an opcode */
    char text[];
} Name;

/* Punctuation is its own character. */
enum { TOKEN_END, TOKEN_WORD = 256, TOKEN_DIRECTIVE, TOKEN_NUMBER, TOKEN_STRING };

typedef struct Number {
    uint64_t bits;
    Type type; /* TYPE_S64, TYPE_F32 or TYPE_F64 */
} Number;

typedef struct Lexer {
    PtxProgram *program;
    const char *at;
    unsigned line;
    int token;
    Name *name; /* of a word, or of a directive without its dot */
    Number number;
    Name *names[1 << 13];
} Lexer;

void lexer_start(Lexer *lexer, const char *text);
void lexer_next(Lexer *lexer);
/* Drops the current token and the rest of its line. */
void lexer_skip_line(Lexer *lexer);
Name *lexer_intern(Lexer *lexer, const char *text, size_t length);
_printf_(2, 3) _Noreturn void refuse(Lexer *lexer, const char *format, ...);

bool accept_token(Lexer *lexer, int token);
bool accept_directive(Lexer *lexer, const char *name);
void expect_token(Lexer *lexer, int token);
Name *expect_word(Lexer *lexer);
/* With its sign. */
Number expect_number(Lexer *lexer);
/* A sum such as +8 or +-8 that follows an address, or 0. */
int64_t accept_offset(Lexer *lexer);
/* The number as an operand of that type. */
uint64_t number_as(Number number, Type type);
