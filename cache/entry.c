#include "cache/entry.h"

#include <xxhash.h>
#include <zstd.h>

#define MAGIC "NVME"
#define CHECKSUM_SIZE 8

static int add_compressed(Buffer *buffer, Bytes value) {
    size_t start = buffer->size, room = ZSTD_compressBound(value.size);
    uint8_t *frame = buffer_extend(buffer, room);

    if (!frame)
        return -ENOMEM;

    /* An answer waits for this, which shows only with a large one. */
    int level = value.size > MIB ? 1 : ZSTD_CLEVEL_DEFAULT;
    size_t size = ZSTD_compress(frame, room, value.data, value.size, level);

    if (ZSTD_isError(size))
        return -ENOMEM;
    buffer_truncate(buffer, start + size);
    return 0;
}

int entry_write(Buffer *buffer, const Address *address, Bytes value) {
    size_t start = buffer->size;

    if (!domain_is_valid(address->domain))
        return -EINVAL;
    if (value.size > ENTRY_MAX_VALUE)
        return -EFBIG;

    uint8_t domain_size = (uint8_t)strlen(address->domain);

    buffer_add_string(buffer, MAGIC);
    buffer_add_u32(buffer, ENTRY_VERSION);
    buffer_add_u32(buffer, address->owner);
    buffer_add_byte(buffer, domain_size);
    buffer_add_string(buffer, address->domain);
    buffer_add(buffer, digest_bytes(&address->key));
    buffer_add_u32(buffer, (uint32_t)value.size);

    int r = add_compressed(buffer, value);

    if (r < 0)
        return r;
    buffer_add_u64(buffer, XXH3_64bits(buffer->data + start, buffer->size - start));
    return buffer->failed ? -ENOMEM : 0;
}

/* Returns the version, or 0 if this is no entry. */
static uint32_t read_prefix(Reader *reader, uint32_t *owner) {
    bool has_magic = bytes_equal(reader_bytes(reader, strlen(MAGIC)), bytes_of_string(MAGIC));
    uint32_t version = reader_u32(reader);

    *owner = reader_u32(reader);
    return has_magic && !reader->failed && *owner != OWNER_ANY ? version : 0;
}

bool entry_peek_owner(Bytes prefix, uint32_t *owner) {
    return read_prefix(&(Reader){.rest = prefix}, owner) > 0;
}

int entry_parse(Entry *entry, Bytes bytes) {
    if (bytes.size < ENTRY_PREFIX_SIZE + CHECKSUM_SIZE)
        return -EBADMSG;

    Reader trailer = {.rest = bytes};
    Reader reader = {.rest = reader_bytes(&trailer, bytes.size - CHECKSUM_SIZE)};

    if (XXH3_64bits(reader.rest.data, reader.rest.size) != reader_u64(&trailer))
        return -EBADMSG;

    uint32_t version = read_prefix(&reader, &entry->address.owner);

    if (version != ENTRY_VERSION)
        return version > ENTRY_VERSION ? -EPROTONOSUPPORT : -EBADMSG;

    Bytes domain = reader_bytes(&reader, reader_u8(&reader));
    Bytes key = reader_bytes(&reader, DIGEST_SIZE);

    entry->value_size = reader_u32(&reader);
    entry->compressed = reader.rest;
    if (reader.failed || !address_set_domain(&entry->address, domain) ||
        entry->value_size > ENTRY_MAX_VALUE ||
        ZSTD_getFrameContentSize(reader.rest.data, reader.rest.size) != entry->value_size)
        return -EBADMSG;
    memcpy(entry->address.key.bytes, key.data, DIGEST_SIZE);
    return 0;
}

int entry_unpack(const Entry *entry, Blob **value) {
    _cleanup_(blob_unrefp) Blob *blob = blob_new(entry->value_size);
    ZSTD_DCtx *context = blob ? ZSTD_createDCtx() : NULL;

    if (!context)
        return -ENOMEM;

    size_t size = ZSTD_decompressDCtx(context, blob->data, blob->size, entry->compressed.data,
                                      entry->compressed.size);

    ZSTD_freeDCtx(context);
    if (size != blob->size)
        return -EBADMSG;
    *value = TAKE_PTR(blob);
    return 0;
}

int entry_open(Bytes bytes, Address *address, Blob **value) {
    Entry entry;
    int r = entry_parse(&entry, bytes);

    if (r < 0)
        return r;
    if (!address_equal(&entry.address, address))
        return -EBADMSG;
    address->owner = entry.address.owner;
    return entry_unpack(&entry, value);
}
