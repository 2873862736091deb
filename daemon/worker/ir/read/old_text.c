#include "daemon/worker/ir/read/old_text.h"

#include <ctype.h>

typedef struct Respelling {
    const char *old, *new;
    bool takes_pointee;
} Respelling;

static const Respelling respellings[] = {
    {" byval", " byval(", true},
    {" sret", " sret(", true},
    {" inrange", "", false}, /* only a promise about an index */
    {" DW_CC_LLVM_OpenCLKernel", " DW_CC_LLVM_DeviceKernel", false},
};

/* The pointee of the parameter that `before` ends in, as in "f(i32 %n, {i8, i8}* noalias ". */
static Bytes last_pointee(Bytes before) {
    const char *start = (const char *)before.data, *at = start + before.size, *star = NULL;
    bool quoted = false;

    for (int depth = 0; at > start; at--) {
        quoted ^= at[-1] == '"';
        if (quoted)
            continue;
        depth += (strchr(")]}>", at[-1]) != NULL) - (strchr("([{<", at[-1]) != NULL);
        if (depth < 0 || (depth == 0 && at[-1] == ','))
            break;
        if (depth == 0 && at[-1] == '*' && !star)
            star = at - 1;
    }
    if (!star || star == at)
        return (Bytes){0};

    const char *space = star[-1] == ')' ? memrchr(at, ' ', (size_t)(star - at)) : NULL;

    return BYTES(at, (size_t)((space && startswith(space, " addrspace(") ? space : star) - at));
}

/* The keyword as a whole word, and without the brackets that it takes today. */
static bool starts_bare(Bytes rest, const char *keyword) {
    size_t length = strlen(keyword);

    return bytes_start_with(rest, keyword) && rest.size > length &&
           (isspace(rest.data[length]) || rest.data[length] == ',' || rest.data[length] == ')');
}

static const Respelling *respelling_at(Bytes rest) {
    for (const Respelling *row = respellings; row < respellings + ARRAY_SIZE(respellings); row++)
        if (starts_bare(rest, row->old))
            return row;
    return NULL;
}

static void add_line(Buffer *out, Bytes line) {
    bool quoted = false;
    size_t copied = 0;

    for (size_t i = 0; i < line.size && (quoted || line.data[i] != ';'); i++) {
        bool starts_word = !quoted && line.data[i] == ' ';
        const Respelling *row =
            starts_word ? respelling_at(BYTES(line.data + i, line.size - i)) : NULL;

        quoted ^= line.data[i] == '"';
        if (!row)
            continue;
        buffer_add(out, BYTES(line.data + copied, i - copied));
        buffer_add_string(out, row->new);
        if (row->takes_pointee) {
            buffer_add(out, last_pointee(BYTES(line.data, i)));
            buffer_add_string(out, ")");
        }
        copied = i + strlen(row->old);
    }
    buffer_add(out, BYTES(line.data + copied, line.size - copied));
    buffer_add_string(out, "\n");
}

void add_upgraded_text(Buffer *out, Bytes text) {
    bool needed = false;

    for (size_t i = 0; i < ARRAY_SIZE(respellings); i++)
        needed |= bytes_contain(text, respellings[i].old);
    if (!needed)
        return buffer_add(out, text);
    for (Bytes line; bytes_next_line(&text, &line);)
        add_line(out, line);
}
