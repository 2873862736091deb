#include "client/launcher/manifest.h"

/* Raise it when a record's format or meaning changes. */
#define FORMAT "nvvmc " NVVMD_VERSION " launcher 1"
#define MOST_VARIANTS 6
#define HASH_SIZE (XXH3_HEX_SIZE - 1)

Bytes record_key(Session *session, Strings words) {
    Buffer key = {0};

    buffer_add(&key, BYTES(FORMAT, sizeof FORMAT));
    array_foreach (word, &words)
        buffer_add(&key, BYTES(*word, strlen(*word) + 1));
    return session_take_buffer(session, &key);
}

static Bytes key_of_result(Session *session, Bytes hash) {
    const char *words[] = {"result", arena_copy(&session->arena, hash)};

    return record_key(session, (Strings){words, ARRAY_SIZE(words)});
}

void manifest_init(Manifest *manifest, Session *session, Environment environment, Strings key) {
    *manifest = (Manifest){{session, environment}, record_key(session, key)};
}

static bool is_listed(BytesList variants, Bytes variant) {
    array_foreach (listed, &variants)
        if (memcmp(listed->data, variant.data, HASH_SIZE) == 0)
            return true;
    return false;
}

static void put_variant(Manifest *manifest, Bytes result_hash, bool publish) {
    Session *session = manifest->dependencies.session;
    Buffer variant = {0}, bytes = {0};
    size_t count = 1;

    dependencies_encode(&manifest->dependencies, false, &variant);
    const char *identity = hash_of(session_take_buffer(session, &variant), &session->arena);
    buffer_add_string(&variant, identity);
    buffer_add(&variant, result_hash);
    dependencies_encode(&manifest->dependencies, true, &variant);

    Bytes newest = session_take_buffer(session, &variant);
    buffer_add_u32(&bytes, (uint32_t)newest.size);
    buffer_add(&bytes, newest);
    array_foreach (older, &manifest->variants)
        if (!is_listed((BytesList){&newest, 1}, *older) && count++ < MOST_VARIANTS) {
            buffer_add_u32(&bytes, (uint32_t)older->size);
            buffer_add(&bytes, *older);
        }
    session_put_record(session, manifest->key, session_take_buffer(session, &bytes), publish);
}

static bool is_skipped(const Manifest *manifest) {
    return manifest->is_shared && manifest->dependencies.session->is_preview;
}

void manifest_store(Manifest *manifest, const CommandResult *result) {
    Session *session = manifest->dependencies.session;
    Frame frame = {.type = FRAME_RESULT};
    Buffer buffer = {0};

    if (is_skipped(manifest))
        return;
    if (result->messages.output.size + result->messages.errors.size > 0)
        dependencies_add_message_style(&manifest->dependencies);
    dependencies_seal(&manifest->dependencies);
    if (manifest->dependencies.uncheckable)
        return;

    *array_push(&session->arena, &frame.blobs) = result->messages.output;
    *array_push(&session->arena, &frame.blobs) = result->messages.errors;
    array_foreach (file, &result->files)
        *array_push(&session->arena, &frame.blobs) = *file;
    int r = frame_write(&frame, &buffer);
    Bytes bytes = session_take_buffer(session, &buffer);
    if (r < 0)
        return;

    Bytes hash = bytes_of_string(hash_of(bytes, &session->arena));
    session_put_record(session, key_of_result(session, hash), bytes, manifest->is_shared);
    put_variant(manifest, hash, manifest->is_shared);
}

/* 1 if it is there. */
static int load_result(Manifest *manifest, Bytes hash, CommandResult *result) {
    Session *session = manifest->dependencies.session;
    Bytes key = key_of_result(session, hash), bytes;
    Frame frame;

    if (session_get_record(session, key, false, &bytes) < 0)
        return -ECANCELED;
    if (bytes.size == 0 && manifest->is_shared) {
        if (session_get_record(session, key, true, &bytes) < 0)
            return -ECANCELED;
        if (bytes.size > 0)
            session_put_record(session, key, bytes, false);
    }
    if (frame_parse(&frame, &bytes, &session->arena) < 0 || frame.blobs.count < 2)
        return 0;

    const BytesList *blobs = &frame.blobs;
    *result = (CommandResult){{blobs->items[0], blobs->items[1]},
                              {blobs->items + 2, blobs->count - 2, blobs->count - 2}};
    return 1;
}

static int try_variant(Manifest *manifest, size_t index, bool is_remote, CommandResult *result) {
    Reader reader = {.rest = manifest->variants.items[index]};

    reader_bytes(&reader, HASH_SIZE);
    Bytes hash = reader_bytes(&reader, HASH_SIZE);
    const char *change = dependencies_check(&manifest->dependencies, reader.rest);
    int r = change ? 0 : load_result(manifest, hash, result);

    if (r == 0 && index == 0)
        manifest->change = change ?: "its result has been evicted";
    if (r > 0 && (index > 0 || is_remote || manifest->dependencies.restamped))
        put_variant(manifest, hash, false);
    return r;
}

static int find_in(Manifest *manifest, bool remote, CommandResult *result) {
    Session *session = manifest->dependencies.session;
    size_t first = manifest->variants.count;
    Reader reader = {0};

    int r = session_get_record(session, manifest->key, remote, &reader.rest);
    while (reader.rest.size > 0 && !reader.failed) {
        Bytes variant = reader_bytes(&reader, reader_u32(&reader));

        if (variant.size > 2 * HASH_SIZE && !is_listed(manifest->variants, variant))
            *array_push(&session->arena, &manifest->variants) = variant;
    }
    for (size_t i = first; r == 0 && i < manifest->variants.count; i++)
        r = try_variant(manifest, i, remote, result);
    return r;
}

int manifest_find(Manifest *manifest, CommandResult *result) {
    if (is_skipped(manifest))
        return 0;

    int r = find_in(manifest, false, result);

    if (r == 0 && manifest->is_shared)
        r = find_in(manifest, true, result);
    if (r == 0)
        manifest->dependencies.list.count = 0;
    return r;
}
