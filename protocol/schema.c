#include "protocol/schema.h"

#include <ctype.h>

/* Above this, a double no longer holds every integer. */
#define LARGEST_EXACT_NUMBER 9007199254740991.0

typedef struct Decoder {
    Strictness strictness;
    Arena *arena;
    const char *problem;
} Decoder;

static bool has_nul(Bytes json) {
    if (memchr(json.data, '\0', json.size))
        return true;
    if (!bytes_contain(json, "\\u0000"))
        return false;

    for (size_t i = 0; i < json.size; i++)
        if (json.data[i] == '\\' &&
            bytes_start_with(BYTES(json.data + i + 1, json.size - i - 1), "u0000"))
            return true;
        else if (json.data[i] == '\\')
            i++;
    return false;
}

cJSON *json_parse_object(Bytes json) {
    if (json.size == 0)
        return cJSON_CreateObject();
    if (has_nul(json))
        return NULL;

    const char *text = (const char *)json.data, *end = text;
    _cleanup_(cJSON_Deletep) cJSON *object =
        cJSON_ParseWithLengthOpts(text, json.size, &end, false);

    while (end < text + json.size && isspace((unsigned char)*end))
        end++;
    return cJSON_IsObject(object) && end == text + json.size ? TAKE_PTR(object) : NULL;
}

int json_print(const cJSON *json, Buffer *buffer) {
    char *text = cJSON_PrintBuffered(json, 512, false);

    if (!text)
        return -ENOMEM;
    buffer_add_string(buffer, text);
    cJSON_free(text);
    return buffer->failed ? -ENOMEM : 0;
}

static cJSON *json_new_text(Bytes text) {
    _cleanup_(buffer_deinit) Buffer valid = {0};

    buffer_add_utf8(&valid, text);
    return valid.failed ? NULL : cJSON_CreateString(buffer_string(&valid));
}

cJSON *json_add_text(cJSON *object, const char *key, Bytes text) {
    _cleanup_(cJSON_Deletep) cJSON *item = json_new_text(text);

    return cJSON_AddItemToObject(object, key, item) ? TAKE_PTR(item) : NULL;
}

static int decode_object(Decoder *decoder, const Schema *schema, const cJSON *json,
                         void *structure);

static int wrong_type(Decoder *decoder, const Field *field, const char *wanted) {
    decoder->problem = arena_printf(decoder->arena, "\"%s\" must be %s", field->key, wanted);
    return -EBADMSG;
}

static int decode_number(Decoder *decoder, const Field *field, const cJSON *json,
                         uint64_t *number) {
    double value = cJSON_IsNumber(json) ? json->valuedouble : -1;

    if (value < 0 || value > LARGEST_EXACT_NUMBER || value != (double)(uint64_t)value)
        return wrong_type(decoder, field, "a whole number");
    *number = (uint64_t)value;
    return 0;
}

static int decode_string(Decoder *decoder, const Field *field, const cJSON *json,
                         const char **text) {
    if (!cJSON_IsString(json))
        return wrong_type(decoder, field, field->type == FIELD_STRINGS ? "strings" : "a string");
    *text = arena_strdup(decoder->arena, json->valuestring);
    return *text ? 0 : -ENOMEM;
}

/* NULL past the last. */
static const char *enum_name(const Field *field, unsigned value) {
    return *(const char *const *)((const char *)field->detail +
                                  value * (field->stride ?: sizeof(const char *)));
}

static int enum_value(const Field *field, const char *name) {
    for (unsigned value = 0; enum_name(field, value); value++)
        if (streq(enum_name(field, value), name))
            return (int)value;
    return -1;
}

static int decode_enum(Decoder *decoder, const Field *field, const cJSON *json, unsigned *value) {
    if (!cJSON_IsString(json))
        return wrong_type(decoder, field, "a string");

    int index = enum_value(field, json->valuestring);
    if (index < 0 && decoder->strictness == SCHEMA_STRICT) {
        decoder->problem =
            arena_printf(decoder->arena, "unknown %s \"%.64s\"", field->key, json->valuestring);
        return -EOPNOTSUPP;
    }
    *value = (unsigned)MAX(index, 0);
    return 0;
}

static int decode_array(Decoder *decoder, const Field *field, const cJSON *json, void *array) {
    const Schema *schema = field->detail;
    const cJSON *element;

    if (!cJSON_IsArray(json))
        return wrong_type(decoder, field, "an array");

    cJSON_ArrayForEach (element, json) {
        if (schema && !cJSON_IsObject(element))
            return wrong_type(decoder, field, "objects");

        void *item = array_grow(decoder->arena, array, schema ? schema->size : sizeof(char *));
        if (!item)
            return -ENOMEM;

        int r = schema ? decode_object(decoder, schema, element, item)
                       : decode_string(decoder, field, element, item);
        if (r < 0)
            return r;
    }
    return 0;
}

static int decode_field(Decoder *decoder, const Field *field, const cJSON *json, void *member) {
    switch (field->type) {
    case FIELD_BOOL:
        *(bool *)member = cJSON_IsTrue(json);
        return cJSON_IsBool(json) ? 0 : wrong_type(decoder, field, "true or false");
    case FIELD_NUMBER:
        return decode_number(decoder, field, json, member);
    case FIELD_STRING:
    case FIELD_TEXT:
        return decode_string(decoder, field, json, member);
    case FIELD_ENUM:
        return decode_enum(decoder, field, json, member);
    case FIELD_STRINGS:
    case FIELD_OBJECTS:
        return decode_array(decoder, field, json, member);
    }
    return -EINVAL;
}

static int decode_object(Decoder *decoder, const Schema *schema, const cJSON *json,
                         void *structure) {
    const cJSON *item;
    uint64_t seen = 0;

    cJSON_ArrayForEach (item, json) {
        const Field *field = schema->fields;
        while (field->key && !streq(field->key, item->string))
            field++;

        if (!field->key && decoder->strictness == SCHEMA_STRICT) {
            decoder->problem = arena_printf(decoder->arena, "unknown key \"%.64s\"", item->string);
            return -EOPNOTSUPP;
        }
        if (!field->key || cJSON_IsNull(item))
            continue;

        uint64_t bit = UINT64_C(1) << (field - schema->fields);
        if (seen & bit)
            return wrong_type(decoder, field, "given once");
        seen |= bit;

        int r = decode_field(decoder, field, item, (char *)structure + field->offset);
        if (r < 0)
            return r;
    }
    return 0;
}

int schema_decode(const Schema *schema, Bytes json, Strictness strictness, void *structure,
                  Arena *arena, const char **problem) {
    _cleanup_(cJSON_Deletep) cJSON *object = json_parse_object(json);
    Decoder decoder = {strictness, arena, "the metadata is not one JSON object without NULs"};

    int r = object ? decode_object(&decoder, schema, object, structure) : -EBADMSG;
    if (r < 0 && problem)
        *problem = r == -ENOMEM || !decoder.problem ? "out of memory" : decoder.problem;
    return r;
}

static AnyArray array_at(const void *member) {
    AnyArray array;

    memcpy(&array, member, sizeof array);
    return array;
}

static bool field_is_left_out(const Field *field, const void *member) {
    switch (field->type) {
    case FIELD_BOOL:
        return !field->always && !*(const bool *)member;
    case FIELD_NUMBER:
        return !field->always && *(const uint64_t *)member == 0;
    case FIELD_ENUM:
        return !field->always && *(const unsigned *)member == 0;
    case FIELD_STRING:
    case FIELD_TEXT:
        return !*(const char *const *)member;
    case FIELD_STRINGS:
    case FIELD_OBJECTS:
        return !field->always && array_at(member).count == 0;
    }
    return true;
}

static cJSON *encode_array(const Schema *schema, AnyArray array) {
    _cleanup_(cJSON_Deletep) cJSON *json = cJSON_CreateArray();

    for (size_t i = 0; json && i < array.count; i++) {
        cJSON *item = schema ? schema_to_json(schema, array.items + i * schema->size)
                             : cJSON_CreateString(((const char **)array.items)[i]);
        if (!cJSON_AddItemToArray(json, item))
            return NULL;
    }
    return TAKE_PTR(json);
}

static cJSON *encode_field(const Field *field, const void *member) {
    switch (field->type) {
    case FIELD_BOOL:
        return cJSON_CreateBool(*(const bool *)member);
    case FIELD_NUMBER:
        return cJSON_CreateNumber((double)*(const uint64_t *)member);
    case FIELD_STRING:
        return cJSON_CreateString(*(const char *const *)member);
    case FIELD_TEXT:
        return json_new_text(bytes_of_string(*(const char *const *)member));
    case FIELD_ENUM:
        return cJSON_CreateStringReference(enum_name(field, *(const unsigned *)member));
    case FIELD_STRINGS:
    case FIELD_OBJECTS:
        return encode_array(field->detail, array_at(member));
    }
    return NULL;
}

cJSON *schema_to_json(const Schema *schema, const void *structure) {
    _cleanup_(cJSON_Deletep) cJSON *json = cJSON_CreateObject();

    for (const Field *field = schema->fields; json && field->key; field++) {
        const void *member = (const char *)structure + field->offset;

        if (!field_is_left_out(field, member) &&
            !cJSON_AddItemToObjectCS(json, field->key, encode_field(field, member)))
            return NULL;
    }
    return TAKE_PTR(json);
}

int schema_encode(const Schema *schema, const void *structure, Buffer *json) {
    _cleanup_(cJSON_Deletep) cJSON *object = schema_to_json(schema, structure);

    return object ? json_print(object, json) : -ENOMEM;
}
