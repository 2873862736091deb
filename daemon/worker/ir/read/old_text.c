#include "daemon/worker/ir/read/old_text.h"

#include "daemon/worker/ir/lexer.h"

typedef struct Respelling {
    const char *old, *new;
    bool takes_pointee;
} Respelling;

static const Respelling respellings[] = {
    {"byval", "byval(", true},
    {"sret", "sret(", true},
    {"inrange", "", false}, /* only a promise about an index */
    {"DW_CC_LLVM_OpenCLKernel", "DW_CC_LLVM_DeviceKernel", false},
};

/* What has been read of a parameter, as in "{i8, i8} addrspace(1)* noalias". */
typedef struct Parameter {
    const uint8_t *start, *address_space;
    Bytes pointee;
} Parameter;

/* One for each bracket that is open, since a type may hold parameters of its own. */
typedef ARRAY(Parameter) Parameters;

static Parameter *follow_parameter(Arena *arena, Parameters *open, const Token *token) {
    open->count = MIN(open->count, token->depth + 1);
    if (open->count == token->depth)
        *array_push(arena, open) = (Parameter){0};

    Parameter *parameter = &open->items[token->depth];

    parameter->start = parameter->start ?: token->text.data;
    if (token_is(token, ","))
        *parameter = (Parameter){0};
    else if (token_is(token, "addrspace"))
        parameter->address_space = token->text.data;
    else if (token_is(token, "*"))
        parameter->pointee = BYTES(
            parameter->start,
            (size_t)((TAKE_PTR(parameter->address_space) ?: token->text.data) - parameter->start));
    return parameter;
}

/* Of a keyword without the brackets that it takes today. */
static const Respelling *respelling_at(const Lexer *lexer) {
    for (const Respelling *row = respellings; row < respellings + ARRAY_SIZE(respellings); row++)
        if (token_is(&lexer->token, row->old)) {
            Token next = lexer_peek(lexer);

            return token_is(&next, "(") ? NULL : row;
        }
    return NULL;
}

/* A copy of a type that spans lines would move all later ones. */
static void add_on_one_line(Buffer *out, Bytes type) {
    for (Lexer lexer = {.rest = type}; lexer_next(&lexer);) {
        const Bytes *text = &lexer.token.text;

        for (const uint8_t *c = text->data; c < text->data + text->size; c++)
            buffer_add(out, *c == '\n' ? bytes_of_string("\\0A") : BYTES(c, 1));
        buffer_add_string(out, " ");
    }
}

void add_upgraded_text(Arena *arena, Buffer *out, Bytes text) {
    Parameters open = {0};
    bool needed = false;

    for (size_t i = 0; i < ARRAY_SIZE(respellings); i++)
        needed |= bytes_contain(text, respellings[i].old);
    for (Lexer lexer = {.rest = text}; needed && lexer_next(&lexer);) {
        Parameter *parameter = follow_parameter(arena, &open, &lexer.token);
        const Respelling *row = respelling_at(&lexer);

        if (row)
            token_replace(&lexer.token, row->new, &text, out);
        if (row && row->takes_pointee) {
            add_on_one_line(out, TAKE(parameter->pointee, (Bytes){0}));
            buffer_add_string(out, ")");
        }
    }
    buffer_add(out, text);
}
