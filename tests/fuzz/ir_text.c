/* Any bytes are cut into tokens that lie in order, with only space and comments between them. */

#include "daemon/worker/ir/lexer.h"
#include "daemon/worker/ir/read/nesting.h"
#include "daemon/worker/ir/read/new_text.h"
#include "daemon/worker/ir/read/old_text.h"
#include "tests/fuzz/fuzz.h"

static const uint8_t *end_of(Bytes bytes) {
    return bytes.data + bytes.size;
}

/* A token's text is that one token, whatever stood around it. */
static void check_alone(const Token *token) {
    Lexer lexer = {.rest = token->text};

    assert(lexer_next(&lexer) && !lexer.rest.size);
    assert(lexer.token.kind == token->kind && bytes_equal(lexer.token.name, token->name));
}

static void check_tokens(Bytes text) {
    const uint8_t *done = text.data;
    Lexer lexer = {.rest = text};

    for (Token ahead = lexer_peek(&lexer); lexer_next(&lexer); ahead = lexer_peek(&lexer)) {
        const Token *token = &lexer.token;

        assert(ahead.text.data == token->text.data && ahead.text.size == token->text.size);
        assert(token->text.size && token->text.data >= done && end_of(token->text) <= end_of(text));
        assert(token->name.data >= token->text.data && end_of(token->name) <= end_of(token->text));
        assert(token->depth <= (size_t)(done - text.data));
        assert(!lexer_next(&(Lexer){.rest = BYTES(done, (size_t)(token->text.data - done))}));
        check_alone(token);
        done = end_of(token->text);
    }
    assert(!lexer.rest.size);
}

static size_t count_lines(Bytes text) {
    size_t count = 0;

    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == '\n';
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_(buffer_deinit) Buffer upgraded = {0};
    _cleanup_(job_deinit) Job job;
    _cleanup_(unit_deinit) Unit unit;
    Bytes text = BYTES(data, size);

    job_init(&job, NULL);
    unit_init(&unit, &job);
    check_tokens(text);
    nesting_problem_in_text(&unit, text);
    nesting_problem_in_bitcode(&unit, text);

    /* Errors name the lines of the file as it was sent. */
    add_upgraded_text(&job.arena, &upgraded, respell_literals(&unit, text));
    assert(count_lines(buffer_bytes(&upgraded)) == count_lines(text));
    return 0;
}
