/*
 * LLVM 23, which Triton has, writes f0x3FB8AA3B, -inf, +nan(0x1), and decimals that still need
 * rounding to their type. A literal's type is the last floating-point type that its line has named.
 */

#include "daemon/worker/ir/read/new_text.h"

#include "daemon/worker/ir/lexer.h"

#define MAX_LITERAL 64

typedef struct Format {
    const char *keyword;
    LLVMTypeRef (*type)(LLVMContextRef);
    unsigned bits;
} Format;

static const Format formats[] = {
    {"half", LLVMHalfTypeInContext, 16},
    {"bfloat", LLVMBFloatTypeInContext, 16},
    {"float", LLVMFloatTypeInContext, 32},
    {"double", LLVMDoubleTypeInContext, 64},
};

static const Format *format_named(const Token *word) {
    for (const Format *format = formats; format < formats + ARRAY_SIZE(formats); format++)
        if (token_is(word, format->keyword))
            return format;
    return NULL;
}

/* NULL if the word is no literal, or one that LLVM 22 reads. */
static LLVMValueRef new_literal(Unit *unit, const Format *format, const char *word) {
    LLVMTypeRef type = format->type(unit->context);
    const char *digits = startswith(word, "f0x");

    if (digits && strlen(digits) == format->bits / 4 && matches("+([0-9a-fA-F])", digits))
        return LLVMConstBitCast(LLVMConstInt(LLVMIntTypeInContext(unit->context, format->bits),
                                             strtoull(digits, NULL, 16), false),
                                type);
    if (matches("[-+]inf", word))
        return LLVMConstRealOfString(type, *word == '-' ? "-inf" : "inf");
    if (matches("[-+]qnan", word))
        return LLVMConstRealOfString(type, *word == '-' ? "-nan" : "nan");
    if (matches("[-+]?(s)nan\\(0x+([0-9a-fA-F])\\)", word))
        return LLVMConstRealOfString(type, word + (*word == '+'));
    if (!matches("?(-)+([0-9]).*([0-9])?([eE]?([-+])+([0-9]))", word))
        return NULL;

    LLVMValueRef rounded = LLVMConstRealOfString(type, word);
    LLVMBool inexact;

    return LLVMConstRealGetDouble(rounded, &inexact) == strtod(word, NULL) ? NULL : rounded;
}

static const char *old_spelling(Unit *unit, const Format *format, const Token *token) {
    char text[MAX_LITERAL] = "";

    if (token->text.size >= sizeof text ||
        (token->kind != TOKEN_NUMBER && !bytes_start_with(token->text, "f0x")))
        return NULL;
    memcpy(text, token->text.data, token->text.size);

    LLVMValueRef literal = new_literal(unit, format, text);

    return literal ? strchr(unit_take_message(unit, LLVMPrintValueToString(literal)), ' ') + 1
                   : NULL;
}

Bytes respell_literals(Unit *unit, Bytes text) {
    const Format *format = NULL;
    Bytes uncopied = text;
    Buffer out = {0};

    for (Lexer lexer = {.rest = text}; lexer_next(&lexer);) {
        const Token *token = &lexer.token;

        if (token->starts_line)
            format = NULL;
        if (token->kind == TOKEN_WORD)
            format = format_named(token) ?: format;

        const char *spelling = format ? old_spelling(unit, format, token) : NULL;

        if (spelling)
            token_replace(token, spelling, &uncopied, &out);
    }
    if (uncopied.size == text.size)
        return text;
    unit->differs = true;
    buffer_add(&out, uncopied);
    return job_take_buffer(unit->job, &out);
}
