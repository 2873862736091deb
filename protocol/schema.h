#pragma once

/*
 * A schema maps a struct to a JSON object, so that metadata is decoded once, in one place. A zero
 * field is left out when encoding, and a missing key decodes as zero.
 */

#include <cjson/cJSON.h>

#include "protocol/base/arena.h"

typedef enum FieldType {
    FIELD_BOOL,    /* bool */
    FIELD_NUMBER,  /* uint64_t, below 2^53 */
    FIELD_STRING,  /* const char *, byte for byte */
    FIELD_TEXT,    /* const char *, made valid UTF-8 when encoded */
    FIELD_ENUM,    /* an enum; `detail` is its NULL-terminated names */
    FIELD_STRINGS, /* Strings */
    FIELD_OBJECTS, /* ARRAY(struct); `detail` is the struct's Schema */
} FieldType;

typedef struct Field {
    const char *key;
    FieldType type;
    size_t offset;
    const void *detail;
    size_t stride; /* for an enum whose names each begin a row of a table */
    bool always;   /* encoded even when zero */
} Field;

typedef struct Schema {
    size_t size;
    const Field *fields; /* ends with a NULL key */
} Schema;

/* The member's name is its key. The rest sets further members. */
#define FIELD(structure, member, kind, ...)                                                        \
    {.key = #member, .type = FIELD_##kind, .offset = offsetof(structure, member), __VA_ARGS__}
#define SCHEMA(structure, ...)                                                                     \
    {                                                                                              \
        sizeof(structure), (const Field[]) {                                                       \
            __VA_ARGS__, {0}                                                                       \
        }                                                                                          \
    }

/*
 * A request is strict, since an ignored option could mean wrong code. A reply is lenient, so that
 * a later daemon can add to it: unknown keys are skipped and unknown names decode as zero.
 */
typedef enum Strictness { SCHEMA_STRICT, SCHEMA_LENIENT } Strictness;

/*
 * Fills a zeroed struct; strings and arrays live in the arena. No bytes count as {}.
 * -EBADMSG: malformed. -EOPNOTSUPP: an unknown key or name. `problem`, if given, then says which.
 */
int schema_decode(const Schema *schema, Bytes json, Strictness strictness, void *structure,
                  Arena *arena, const char **problem);
/* Equal structs give equal bytes. */
int schema_encode(const Schema *schema, const void *structure, Buffer *json);
cJSON *schema_to_json(const Schema *schema, const void *structure);

/* Refuses what cJSON would take or cut silently: trailing junk, NULs, anything but an object. */
cJSON *json_parse_object(Bytes json);
int json_print(const cJSON *json, Buffer *buffer);
cJSON *json_add_text(cJSON *object, const char *key, Bytes text);

DEFINE_CLEANUP(cJSON *, cJSON_Delete)
