/* Puts the true lines and names back into the PTX of a part that has a line table. */

#include "daemon/worker/formats/legend.h"
#include "daemon/worker/formats/ptx.h"
#include "daemon/worker/steps/steps.h"

typedef struct Relabeller {
    Legend legend;
    Bytes uncopied;
    Buffer out;
} Relabeller;

/* Copies the text up to `old`, and leaves that out. */
static void drop(Relabeller *r, Bytes old) {
    size_t before = (size_t)(old.data - r->uncopied.data);

    buffer_add(&r->out, BYTES(r->uncopied.data, before));
    r->uncopied = BYTES(old.data + old.size, r->uncopied.size - before - old.size);
}

/* What the placeholder at the start of `word` stands for, or NULL. Cuts `word` down to it. */
static const char *name_for(const Relabeller *r, Bytes *word) {
    if (!bytes_start_with(*word, PLACEHOLDER_PREFIX))
        return NULL;

    const uint8_t *digits = word->data + strlen(PLACEHOLDER_PREFIX);
    const uint8_t *end = memchr(digits, '$', word->size - strlen(PLACEHOLDER_PREFIX));
    if (!end)
        return NULL;

    uint64_t number = ptx_token_number(BYTES(digits, (size_t)(end - digits)));
    word->size = (size_t)(end + 1 - word->data);
    return number < r->legend.names.count ? r->legend.names.items[number] : NULL;
}

static void replace_number(Relabeller *r, Bytes token, unsigned number) {
    drop(r, token);
    buffer_printf(&r->out, "%u", number);
}

/* `rest` starts at a file, a line and a column. Line 0 has a column of the line before. */
static const LegendLine *relabel_place(Relabeller *r, Bytes *rest, const LegendLine *before) {
    ptx_next_token(rest);

    Bytes line = ptx_next_token(rest), column = ptx_next_token(rest);
    uint64_t line_index = ptx_token_number(line) - 1, column_index = ptx_token_number(column) - 1;
    const LegendLine *known = before;

    if (line_index < r->legend.lines.count) {
        known = &r->legend.lines.items[line_index];
        replace_number(r, line, known->line);
    }
    if (known && column_index < known->columns.count)
        replace_number(r, column, known->columns.items[column_index]);
    return known;
}

int step_relabel(Job *job) {
    if (job->spec.inputs.count != 2)
        return job_fail(job, STATUS_INTERNAL, "relabel takes PTX and a legend");

    Bytes rest = job->spec.inputs.items[0].data;
    Relabeller r = {legend_read(job->spec.inputs.items[1].data, &job->arena), rest};
    const LegendLine *line = NULL;

    for (Bytes token; (token = ptx_next_token(&rest)).size;) {
        const char *name = name_for(&r, &token);

        if (name) {
            drop(&r, token);
            buffer_add_string(&r.out, name);
        } else if (ptx_token_is(token, ".loc")) {
            line = relabel_place(&r, &rest, line);
        } else if (ptx_token_is(token, "inlined_at")) {
            relabel_place(&r, &rest, NULL);
        }
    }
    buffer_add(&r.out, r.uncopied);
    *array_push(&job->arena, &job->outputs) = job_take_buffer(job, &r.out);
    return 0;
}
