/*
 * LLVM 23, which Triton has, writes f0x3FB8AA3B, -inf, +nan(0x1), and decimals that still need
 * rounding to their type. A literal's type is the last floating-point type that its line has named.
 */

#include "daemon/worker/ir/read/new_text.h"

#include <ctype.h>
#include <stdlib.h>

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

static const Format *format_named(Bytes word) {
    for (const Format *format = formats; format < formats + ARRAY_SIZE(formats); format++)
        if (bytes_equal(word, BYTES(format->keyword, strlen(format->keyword))))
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

static const char *old_spelling(Unit *unit, const Format *format, Bytes word) {
    char text[MAX_LITERAL] = "";

    if (word.size >= sizeof text || !(isdigit(*word.data) || strchr("f+-", *word.data)))
        return NULL;
    memcpy(text, word.data, word.size);

    LLVMValueRef literal = new_literal(unit, format, text);

    return literal ? strchr(unit_take_message(unit, LLVMPrintValueToString(literal)), ' ') + 1
                   : NULL;
}

/* A name with its sigil, a keyword, a number, a string, a comment, or else one character. */
static Bytes next_token(Bytes rest) {
    const uint8_t *at = rest.data, *end = rest.data + rest.size;

    if (*at == ';')
        at = memchr(at, '\n', rest.size) ?: end;
    else if (*at == '"')
        at = (const uint8_t *)(memchr(at + 1, '"', rest.size - 1) ?: end - 1) + 1;
    else
        while (at < end && (isalnum(*at) || (*at && strchr("%@!$._+-", *at))))
            at++;
    if (at - rest.data > 3 && bytes_start_with(BYTES(at - 3, (size_t)(end - at) + 3), "nan(0x"))
        at = (const uint8_t *)(memchr(at, ')', MIN((size_t)(end - at), (size_t)MAX_LITERAL))
                                   ?: at - 1) +
             1;
    return BYTES(rest.data, MAX((size_t)(at - rest.data), (size_t)1));
}

Bytes respell_literals(Unit *unit, Bytes text) {
    const uint8_t *copied = text.data, *end = text.data + text.size;
    const Format *format = NULL;
    Buffer out = {0};

    for (const uint8_t *at = text.data; at < end;) {
        Bytes token = next_token(BYTES(at, (size_t)(end - at)));
        const char *spelling = format ? old_spelling(unit, format, token) : NULL;

        format = *at == '\n' ? NULL : format_named(token) ?: format;
        at += token.size;
        if (!spelling)
            continue;
        buffer_add(&out, BYTES(copied, (size_t)(token.data - copied)));
        buffer_add_string(&out, spelling);
        copied = at;
    }
    if (copied == text.data)
        return text;
    unit->differs = true;
    buffer_add(&out, BYTES(copied, (size_t)(end - copied)));
    return job_take_buffer(unit->job, &out);
}
