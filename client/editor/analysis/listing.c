#include "client/editor/analysis/listing.h"

#include "client/editor/analysis/sources.h"
#include "protocol/ptx_path.h"

#define SASS_FUNCTION ".text."
#define SASS_PLACE "//## File \""

typedef struct FileName {
    const char *key, *path;
} FileName;

typedef struct ListingReader {
    Arena *arena;
    Listing listing;
    ARRAY(FileName) files; /* by PTX's number, or by SASS's spelling */
    Place *place;
} ListingReader;

static const char *find_file(const ListingReader *reader, Bytes key) {
    array_foreach (file, &reader->files)
        if (bytes_equal(bytes_of_string(file->key), key))
            return file->path;
    return NULL;
}

static const char *add_file(ListingReader *reader, Bytes key, Bytes escaped) {
    const char *name = ptx_path_unescape(escaped, reader->arena);
    FileName *file = array_push(reader->arena, &reader->files);

    *file = (FileName){arena_copy(reader->arena, key), canonical_path(name, reader->arena)};
    return file->path;
}

static Place *new_place(ListingReader *reader, const char *file, const char *line) {
    Place *place = arena_new(reader->arena, Place, 1);

    *place = (Place){file ?: "", strtoul(line, NULL, 10)};
    return place;
}

static void begin_function(ListingReader *reader, Bytes name) {
    array_push(reader->arena, &reader->listing)->name = arena_copy(reader->arena, name);
    reader->place = NULL;
}

static Function *current_function(const ListingReader *reader) {
    return reader->listing.count ? &reader->listing.items[reader->listing.count - 1] : NULL;
}

static void move_to(ListingReader *reader, Place *place) {
    Function *function = current_function(reader);

    reader->place = place;
    if (function && !function->place)
        function->place = place;
}

static void add_instruction(ListingReader *reader, Bytes text) {
    Function *function = current_function(reader);

    if (function && reader->place)
        *array_push(reader->arena, &function->instructions) = (Instruction){text, reader->place};
}

/* PTX. */

static Bytes first_word(const char *text) {
    return BYTES(text, strcspn(text, " \t(,"));
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static void read_ptx_files(ListingReader *reader, Bytes ptx) {
    for (Bytes line; bytes_next_line(&ptx, &line);) {
        if (!bytes_start_with(without_indentation(line), ".file"))
            continue;

        const char *number = skip_blanks(strstr(arena_copy(reader->arena, line), "file") + 4);
        const char *open = strchr(number, '"'), *close = strrchr(number, '"');
        if (open != close)
            add_file(reader, first_word(number), BYTES(open + 1, (size_t)(close - open - 1)));
    }
}

static Place *read_ptx_place(ListingReader *reader, const char *text) {
    Bytes file = first_word(skip_blanks(text));

    return new_place(reader, find_file(reader, file), (const char *)file.data + file.size);
}

/* Only the nearest caller is named. Its own callers came just before. */
static void read_loc(ListingReader *reader, const char *text) {
    const char *inlined = strstr(text, "inlined_at");
    Place *place = read_ptx_place(reader, text);

    place->caller = inlined ? read_ptx_place(reader, inlined + strlen("inlined_at")) : NULL;
    for (const Place *known = reader->place; known && place->caller; known = known->caller)
        if (known->line == place->caller->line && streq(known->file, place->caller->file))
            place->caller->caller = known->caller;
    if (place->line > 0)
        move_to(reader, place);
}

/* A function's result comes before its name. */
static const char *function_name_in(const char *line) {
    const char *directive = strstr(line, ".entry ") ?: strstr(line, ".func ");
    const char *name = directive ? skip_blanks(strchr(directive, ' ')) : NULL;

    return name && *name == '(' && strchr(name, ')') ? skip_blanks(strchr(name, ')') + 1) : name;
}

static void read_ptx_directive(ListingReader *reader, const char *line) {
    const char *name = function_name_in(line);

    if (bytes_equal(first_word(line), bytes_of_string(".loc")))
        read_loc(reader, line + strlen(".loc"));
    else if (name)
        begin_function(reader, first_word(name));
}

Listing listing_of_ptx(Bytes ptx, Arena *arena) {
    ListingReader reader = {arena};

    read_ptx_files(&reader, ptx);
    for (Bytes line; bytes_next_line(&ptx, &line);) {
        line = without_indentation(line);
        if (bytes_start_with(line, ".section"))
            reader.place = NULL;
        else if (bytes_start_with(line, "."))
            read_ptx_directive(&reader, arena_copy(arena, line));
        else if (line.size > 1 && !bytes_start_with(line, "//") &&
                 !bytes_contain(line, "// callseq") && !bytes_start_with(line, "$L__tmp") &&
                 !bytes_start_with(line, "$L__func"))
            add_instruction(&reader, line);
    }
    return reader.listing;
}

/* SASS. */

static Place *read_sass_place(ListingReader *reader, const char *text) {
    const char *end = strstr(text, "\", line ") ?: text;
    Bytes name = BYTES(text, (size_t)(end - text));
    const char *file = find_file(reader, name) ?: add_file(reader, name, name);

    return new_place(reader, file, end + strcspn(end, "0123456789"));
}

/* Places in a row are one instruction's, from the innermost out. */
Listing listing_of_sass(Bytes sass, Arena *arena) {
    ListingReader reader = {arena};
    Place *callee = NULL;

    for (Bytes line; bytes_next_line(&sass, &line);) {
        Place *place = NULL;

        line = without_indentation(line);
        if (bytes_start_with(line, SASS_PLACE))
            place = read_sass_place(&reader, arena_copy(arena, line) + strlen(SASS_PLACE));
        else if (bytes_start_with(line, SASS_FUNCTION))
            begin_function(&reader, BYTES(line.data + strlen(SASS_FUNCTION),
                                          line.size - MIN(line.size, sizeof SASS_FUNCTION)));
        else if (bytes_start_with(line, "/*") || bytes_start_with(line, ".L_"))
            add_instruction(&reader, line);

        if (place && callee)
            callee->caller = place;
        else if (place)
            move_to(&reader, place);
        callee = place;
    }
    return reader.listing;
}

const Function *listing_find(const Listing *listing, const char *name) {
    array_foreach (function, listing)
        if (function->place && streq(function->name, name))
            return function;
    return NULL;
}

bool place_is_within(const Place *place, const char *file, uint64_t line) {
    for (; place; place = place->caller)
        if (place->line == line && streq(place->file, file))
            return true;
    return false;
}
