#pragma once

/*
 * The tokens of IR text, for all that LLVM's parser does not tell. Any bytes can be lexed: what
 * starts no other token is punctuation, and a string or comment that is left open ends with the
 * text. Nothing is copied, and escapes stay as they are.
 */

#include "protocol/base/bytes.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_WORD,        /* define, i32, DW_TAG_member */
    TOKEN_NUMBER,      /* starts with a digit or a sign: 7, 1.0e+10, 0xH3C00, -nan(0x1) */
    TOKEN_STRING,      /* "text" */
    TOKEN_CHARACTERS,  /* c"text" */
    TOKEN_LABEL,       /* a word, number or string with its colon: a block's or a field's name */
    TOKEN_LOCAL,       /* %name, %"name", %7 */
    TOKEN_GLOBAL,      /* @name */
    TOKEN_METADATA,    /* !name, !"text", !7, and the ! of !{ */
    TOKEN_PUNCTUATION, /* one byte */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    Bytes text; /* as it is spelled */
    Bytes name; /* without sigil, quotes and colon */
    bool quoted, starts_line;
    size_t depth; /* how many brackets of any shape are around it */
} Token;

/* Set `rest` to start. A copy of a lexer looks ahead. */
typedef struct Lexer {
    Bytes rest;
    Token token; /* the current one */
    size_t depth;
    bool saw_block_comment;
} Lexer;

/* Moves to the next token. False at the end. */
bool lexer_next(Lexer *lexer);
/* Moves to the next token that is spelled so. False at the end. */
bool lexer_find(Lexer *lexer, const char *text);
Token lexer_peek(const Lexer *lexer);

static inline bool token_is(const Token *token, const char *text) {
    return token->text.size == strlen(text) && !memcmp(token->text.data, text, token->text.size);
}

static inline bool token_is_named(const Token *token, const char *name) {
    return bytes_equal(token->name, bytes_of_string(name));
}

/* As in %7, !7 and 7: */
bool token_is_numbered(const Token *token);

/* To edit a text: copies `uncopied` up to a token of it, and then the replacement for the token. */
void token_replace(const Token *token, const char *replacement, Bytes *uncopied, Buffer *out);
