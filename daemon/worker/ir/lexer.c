#include "daemon/worker/ir/lexer.h"

static bool is_digit(uint8_t c) {
    return c >= '0' && c <= '9';
}

static bool is_name_character(uint8_t c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '.' ||
           c == '$' || c == '-';
}

static bool is_number_character(uint8_t c) {
    return is_name_character(c) || c == '+';
}

static bool is_within_line(uint8_t c) {
    return c != '\n' && c != '\r';
}

static Bytes take(Lexer *lexer, size_t size) {
    Bytes taken = BYTES(lexer->rest.data, size);

    lexer->rest = BYTES(taken.data + size, lexer->rest.size - size);
    return taken;
}

static bool take_if(Lexer *lexer, uint8_t wanted) {
    return lexer->rest.size && *lexer->rest.data == wanted && take(lexer, 1).size;
}

static Bytes take_while(Lexer *lexer, bool (*belongs)(uint8_t)) {
    size_t size = 0;

    while (size < lexer->rest.size && belongs(lexer->rest.data[size]))
        size++;
    return take(lexer, size);
}

/* True if a line ended on the way. */
static bool skip_space(Lexer *lexer) {
    bool new_line = false;

    while (lexer->rest.size) {
        uint8_t next = *lexer->rest.data;

        if (next == ' ' || next == '\t' || !is_within_line(next)) {
            new_line |= !is_within_line(next);
            take(lexer, 1);
        } else if (next == ';') {
            take_while(lexer, is_within_line);
        } else if (next == '/' && bytes_start_with(lexer->rest, "/*")) {
            lexer->saw_block_comment = true;
            take(lexer, bytes_offset_past(lexer->rest, 2, "*/"));
        } else {
            break;
        }
    }
    return new_line;
}

/* A quote within a string is always written \22. */
static void take_name(Lexer *lexer, Token *token) {
    token->quoted = take_if(lexer, '"');
    if (!token->quoted) {
        token->name = take_while(lexer, is_name_character);
        return;
    }

    const uint8_t *close = memchr(lexer->rest.data, '"', lexer->rest.size);

    token->name = take(lexer, close ? (size_t)(close - lexer->rest.data) : lexer->rest.size);
    take_if(lexer, '"');
}

static Bytes take_number(Lexer *lexer) {
    Bytes number = take_while(lexer, is_number_character);
    Lexer payload = *lexer;

    if (number.size > 3 && !memcmp(number.data + number.size - 3, "nan", 3) &&
        take_if(&payload, '(') && take_while(&payload, is_name_character).size &&
        take_if(&payload, ')'))
        number.size += take(lexer, lexer->rest.size - payload.rest.size).size;
    return number;
}

static void count_bracket(Lexer *lexer, Token *token, uint8_t c) {
    if (c == '(' || c == '[' || c == '{' || c == '<')
        lexer->depth++;
    else if ((c == ')' || c == ']' || c == '}' || c == '>') && lexer->depth)
        token->depth = --lexer->depth;
}

static TokenKind take_token(Lexer *lexer, Token *token) {
    uint8_t first = *lexer->rest.data;
    TokenKind prefixed = first == '%'   ? TOKEN_LOCAL
                         : first == '@' ? TOKEN_GLOBAL
                         : first == '!' ? TOKEN_METADATA
                                        : TOKEN_CHARACTERS;

    if (prefixed != TOKEN_CHARACTERS || (first == 'c' && bytes_start_with(lexer->rest, "c\""))) {
        take(lexer, 1);
        take_name(lexer, token);
        return prefixed;
    }
    if (is_digit(first) || first == '-' || first == '+') {
        token->name = take_number(lexer);
        return take_if(lexer, ':') ? TOKEN_LABEL : TOKEN_NUMBER;
    }
    if (first == '"' || is_name_character(first)) {
        take_name(lexer, token);
        return take_if(lexer, ':') ? TOKEN_LABEL : token->quoted ? TOKEN_STRING : TOKEN_WORD;
    }
    token->name = take(lexer, 1);
    count_bracket(lexer, token, first);
    return TOKEN_PUNCTUATION;
}

bool lexer_next(Lexer *lexer) {
    Token *token = &lexer->token;
    bool starts_line = skip_space(lexer) || token->kind == TOKEN_END;
    Bytes start = lexer->rest;

    *token = (Token){.starts_line = starts_line, .depth = lexer->depth};
    token->kind = start.size ? take_token(lexer, token) : TOKEN_END;
    token->text = BYTES(start.data, start.size - lexer->rest.size);
    return token->kind != TOKEN_END;
}

bool lexer_find(Lexer *lexer, const char *text) {
    while (lexer_next(lexer))
        if (token_is(&lexer->token, text))
            return true;
    return false;
}

Token lexer_peek(const Lexer *lexer) {
    Lexer ahead = *lexer;

    lexer_next(&ahead);
    return ahead.token;
}

bool token_is_numbered(const Token *token) {
    return !token->quoted && token->name.size && is_digit(*token->name.data);
}

void token_replace(const Token *token, const char *replacement, Bytes *uncopied, Buffer *out) {
    size_t before = (size_t)(token->text.data - uncopied->data), used = before + token->text.size;

    buffer_add(out, BYTES(uncopied->data, before));
    buffer_add_string(out, replacement);
    *uncopied = BYTES(uncopied->data + used, uncopied->size - used);
}
