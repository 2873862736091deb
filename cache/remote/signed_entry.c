#include "cache/remote/signed_entry.h"

#define MAGIC "NVMS"
#define VERSION 1

static void add_prefix(Buffer *buffer) {
    buffer_add_string(buffer, MAGIC);
    buffer_add_u32(buffer, VERSION);
}

static int make_message(Buffer *message, Bytes entry) {
    Digest digest = digest_of(entry);

    add_prefix(message);
    buffer_add(message, digest_bytes(&digest));
    return message->failed ? -ENOMEM : 0;
}

int signed_entry_write(Buffer *buffer, const Keyring *keyring, const Address *address,
                       Bytes value) {
    _cleanup_(buffer_deinit) Buffer entry = {0}, message = {0};
    Address unowned = *address;

    unowned.owner = 0;

    int r = entry_write(&entry, &unowned, value) ?: make_message(&message, buffer_bytes(&entry));

    if (r < 0)
        return r;
    add_prefix(buffer);
    r = keyring_sign(keyring, buffer_bytes(&message), buffer);
    buffer_add(buffer, buffer_bytes(&entry));
    return buffer->failed ? -ENOMEM : r;
}

int signed_entry_parse(Entry *entry, const Keyring *keyring, Bytes bytes) {
    _cleanup_(buffer_deinit) Buffer message = {0};
    Reader reader = {.rest = bytes};
    Bytes magic = reader_bytes(&reader, strlen(MAGIC));
    uint32_t version = reader_u32(&reader);

    if (!bytes_equal(magic, bytes_of_string(MAGIC)) || version == 0)
        return -EBADMSG;
    if (version > VERSION)
        return -EPROTONOSUPPORT;

    Bytes signer = reader_bytes(&reader, PUBLIC_KEY_SIZE);
    Bytes signature = reader_bytes(&reader, SIGNATURE_SIZE);

    if (reader.failed)
        return -EBADMSG;

    int r = make_message(&message, reader.rest);

    if (r == 0)
        r = keyring_verify(keyring, buffer_bytes(&message), signer, signature);
    return r < 0 ? r : entry_parse(entry, reader.rest);
}

int signed_entry_open(Bytes bytes, const Keyring *keyring, const Address *address, Blob **value) {
    Entry entry;
    int r = signed_entry_parse(&entry, keyring, bytes);

    if (r < 0)
        return r;
    return address_equal(&entry.address, address) ? entry_unpack(&entry, value) : -EBADMSG;
}
