/*
 * ptxas computes a 16-bit negation, magnitude or difference from zero in 32 bits, and does not wrap
 * it: -32768 then widens to +32768. An optimiser makes these from many things, and ptxas finds the
 * zero by itself, so they can only be avoided here.
 *
 * Both back ends also write .ftz on a comparison of bfloats, which has no such form, and
 * subtract from an address in an initial value, where ptxas can only add a negative number.
 */

#include "daemon/worker/formats/ptx_repair.h"

#include "daemon/worker/formats/ptx.h"

#define MAX_OPERANDS 3

/* A digit after a # stands for that operand. */
static const struct {
    const char *opcode, *equivalent;
    unsigned operand_count;
} repairs[] = {
    {"neg.s16", "mul.lo.s16 #0, #1, -1;", 2},
    {"sub.s16", "mad.lo.s16 #0, #2, -1, #1;", 3},
    {"abs.s16",
     "{ .reg .b32 nvvmd_wide; cvt.s32.s16 nvvmd_wide, #1; abs.s32 nvvmd_wide, nvvmd_wide; "
     "cvt.u16.u32 #0, nvvmd_wide; }",
     2},
};

/* Takes them off `rest`, with the semicolon. */
static bool take_operands(Bytes *rest, Bytes *operands, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        Bytes first = ptx_next_token(rest), last = first, token;

        while ((token = ptx_next_token(rest)).size && !strchr(",;", *token.data))
            last = token;
        if (!ptx_token_is(token, i + 1 < count ? "," : ";"))
            return false;
        operands[i] = BYTES(first.data, (size_t)(last.data - first.data) + last.size);
    }
    return true;
}

static void add_equivalent(Buffer *out, const char *text, const Bytes *operands) {
    for (const char *mark; (mark = strchr(text, '#')); text = mark + 2) {
        buffer_add(out, BYTES(text, (size_t)(mark - text)));
        buffer_add(out, operands[mark[1] - '0']);
    }
    buffer_add_string(out, text);
}

/* Copies `ptx` up to the opcode's .ftz, and leaves that out. */
static void drop_flush(Bytes *ptx, Bytes opcode, Buffer *out) {
    size_t past = (size_t)(opcode.data - ptx->data) + bytes_offset_past(opcode, 0, ".ftz");

    buffer_add(out, BYTES(ptx->data, past - strlen(".ftz")));
    *ptx = BYTES(ptx->data + past, ptx->size - past);
}

/* Variables come before the code, so this goes first. Takes what it has copied off `ptx`. */
static void add_negative_offsets(Bytes *ptx, Buffer *out) {
    PtxStatement statement;

    for (Bytes rest = *ptx; ptx_next_statement(&rest, &statement) && !statement.has_body;) {
        Bytes previous = {0}, text = statement.text;

        if (statement.kind != PTX_VARIABLE || !bytes_contain(text, "-"))
            continue;
        for (Bytes token; (token = ptx_next_token(&text)).size; previous = token) {
            if (*token.data != '-' || !previous.size || strchr("={,(+", *previous.data))
                continue;
            buffer_add(out, BYTES(ptx->data, (size_t)(token.data - ptx->data)));
            buffer_add_string(out, "+");
            *ptx = BYTES(token.data, ptx->size - (size_t)(token.data - ptx->data));
        }
    }
}

void ptx_repair(Bytes ptx, Buffer *out) {
    add_negative_offsets(&ptx, out);

    bool needed = bytes_contain(ptx, ".s16") || bytes_contain(ptx, ".ftz.bf16");
    Bytes rest = needed ? ptx : (Bytes){0}, operands[MAX_OPERANDS];
    bool guarded = false; /* as only inline PTX is; a guard cannot stand before a block */

    for (Bytes token; (token = ptx_next_token(&rest)).size;) {
        for (size_t i = 0; i < ARRAY_SIZE(repairs); i++) {
            Bytes after = rest;

            if (!ptx_token_is(token, repairs[i].opcode) ||
                (guarded && *repairs[i].equivalent == '{') ||
                !take_operands(&after, operands, repairs[i].operand_count))
                continue;
            buffer_add(out, BYTES(ptx.data, (size_t)(token.data - ptx.data)));
            add_equivalent(out, repairs[i].equivalent, operands);
            ptx = after;
        }
        if (token.data >= ptx.data && bytes_start_with(token, "setp.") &&
            bytes_contain(token, ".ftz.bf16"))
            drop_flush(&ptx, token, out);
        guarded = *token.data == '@' || (guarded && *token.data != ';');
    }
    buffer_add(out, ptx);
}
