#include "tests/ptx/lexer.h"

#include <ctype.h>

void refuse(Lexer *lexer, const char *format, ...) {
    PtxDevice *device = lexer->program->device;
    va_list arguments;

    if (lexer->line)
        buffer_printf(&device->error, "line %u: ", lexer->line);
    va_start(arguments, format);
    device_fail(device, PTX_REFUSED, format, arguments);
}

Name *lexer_intern(Lexer *lexer, const char *text, size_t length) {
    size_t hash = 0;

    for (size_t i = 0; i < length; i++)
        hash = hash * 33 + (uint8_t)text[i];

    Name **link = &lexer->names[hash % ARRAY_SIZE(lexer->names)];
    while (*link && (strncmp((*link)->text, text, length) != 0 || (*link)->text[length]))
        link = &(*link)->next;
    if (!*link) {
        *link = arena_alloc(&lexer->program->arena, sizeof(Name) + length + 1);
        memcpy((*link)->text, text, length);
    }
    return *link;
}

static const char *skip_blanks(Lexer *lexer, const char *at) {
    for (;; at++) {
        if (at[0] == '/' && at[1] == '/') {
            at = strchrnul(at, '\n');
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");

            if (!end)
                refuse(lexer, "a comment does not end");
            for (; at <= end; at++)
                lexer->line += *at == '\n';
            continue;
        }
        if (!isspace((uint8_t)*at))
            return at;
        lexer->line += *at == '\n';
    }
}

static bool in_word(char c) {
    return isalnum((uint8_t)c) || c == '_' || c == '$';
}

/* An opcode's modifiers belong to its word, while each directive is a token. */
static const char *read_word(Lexer *lexer, const char *start, bool with_dots) {
    const char *at = start + 1;

    while (in_word(*at) || (*at == '.' && with_dots) || (at[0] == ':' && at[1] == ':'))
        at += *at == ':' ? 2 : 1;
    lexer->name = lexer_intern(lexer, start, at - start);
    return at;
}

static const char *read_number(Lexer *lexer, const char *at) {
    int form = at[0] == '0' ? tolower((uint8_t)at[1]) : 0;
    char *end;

    if (form == 'f' || form == 'd') {
        lexer->number = (Number){strtoull(at + 2, &end, 16), form == 'f' ? TYPE_F32 : TYPE_F64};
        return end;
    }
    lexer->number =
        (Number){form == 'b' ? strtoull(at + 2, &end, 2) : strtoull(at, &end, 0), TYPE_S64};
    if (*end == '.' || *end == 'e' || *end == 'E')
        lexer->number = (Number){float_encode(TYPE_F64, strtod(at, &end), ROUND_NEAREST), TYPE_F64};
    return end + (*end == 'U');
}

void lexer_next(Lexer *lexer) {
    const char *at = skip_blanks(lexer, lexer->at);

    if (isdigit((uint8_t)*at)) {
        lexer->token = TOKEN_NUMBER;
        lexer->at = read_number(lexer, at);
    } else if (in_word(*at) || *at == '%') {
        lexer->token = TOKEN_WORD;
        lexer->at = read_word(lexer, at, true);
    } else if (*at == '.' && in_word(at[1])) {
        lexer->token = TOKEN_DIRECTIVE;
        lexer->at = read_word(lexer, at + 1, false);
    } else if (*at == '"') {
        lexer->token = TOKEN_STRING;
        at = strchrnul(at + 1, '"');
        lexer->at = at + !!*at;
    } else {
        lexer->token = (uint8_t)*at;
        lexer->at = at + !!*at;
    }
}

void lexer_start(Lexer *lexer, const char *text) {
    lexer->at = text;
    lexer->line = 1;
    lexer_next(lexer);
}

void lexer_skip_line(Lexer *lexer) {
    lexer->at = strchrnul(lexer->at, '\n');
    lexer_next(lexer);
}

bool accept_token(Lexer *lexer, int token) {
    if (lexer->token != token)
        return false;
    lexer_next(lexer);
    return true;
}

bool accept_directive(Lexer *lexer, const char *name) {
    return lexer->token == TOKEN_DIRECTIVE && streq(lexer->name->text, name) &&
           accept_token(lexer, TOKEN_DIRECTIVE);
}

void expect_token(Lexer *lexer, int token) {
    static const char *const kinds[] = {"a name", "a directive", "a number", "a string"};
    char quoted[] = {'\'', token, '\'', 0};

    if (!accept_token(lexer, token))
        refuse(lexer, "expected %s", token >= TOKEN_WORD ? kinds[token - TOKEN_WORD] : quoted);
}

Name *expect_word(Lexer *lexer) {
    Name *name = lexer->name;

    expect_token(lexer, TOKEN_WORD);
    return name;
}

Number expect_number(Lexer *lexer) {
    bool negative = accept_token(lexer, '-');
    Number number = lexer->number;

    expect_token(lexer, TOKEN_NUMBER);
    if (negative)
        number.bits = number.type == TYPE_S64 ? -number.bits : number.bits ^ sign_bit(number.type);
    return number;
}

int64_t accept_offset(Lexer *lexer) {
    uint64_t sum = 0;

    while (accept_token(lexer, '+') || lexer->token == '-')
        sum += expect_number(lexer).bits;
    return sum;
}

uint64_t number_as(Number number, Type type) {
    if (number.type == TYPE_S64 || number.type == type || (type != TYPE_F32 && type != TYPE_F64))
        return number.bits;
    return float_encode(type, float_decode(number.type, number.bits), ROUND_NEAREST);
}
