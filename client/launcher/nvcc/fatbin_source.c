#include "client/launcher/nvcc/fatbin_source.h"

#define SECTION_LINE "\".section "
#define DATA_LINE "\".quad "
#define SIZE_LINE "extern const unsigned long long fatbinData["

/* 0xNUMBER, 0xNUMBER\n" */
static bool add_numbers(Buffer *data, const char *at) {
    for (char *end;; at = end + 1) {
        uint64_t number = strtoull(at, &end, 16);

        if (end == at)
            return false;
        buffer_add_u64(data, number);
        if (*end != ',')
            return startswith(end, "\\n\"\n");
    }
}

int fatbin_source_parse(FatbinSource *source, Session *session, Bytes text) {
    Buffer data = {0}, rest = {0};
    bool is_sound = true;
    Bytes line;

    *source = (FatbinSource){0};
    while (is_sound && bytes_next_line(&text, &line)) {
        /* A NUL follows the text, as it does every file of the daemon's. */
        const char *start = (const char *)line.data, *name = startswith(start, SECTION_LINE);

        if (name)
            source->section = arena_copy(&session->arena, BYTES(name, strcspn(name, ",\n")));
        if (startswith(start, DATA_LINE))
            is_sound = add_numbers(&data, start + strlen(DATA_LINE));
        else if (!startswith(start, SIZE_LINE))
            buffer_printf(&rest, "%.*s\n", (int)line.size, start);
    }
    source->data = session_take_buffer(session, &data);
    source->rest = session_take_buffer(session, &rest);
    return is_sound && source->section ? 0 : -EBADMSG;
}
