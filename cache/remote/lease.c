#include "cache/remote/lease.h"

#include <unistd.h>

#include "cache/remote/signed_entry.h"
#include "protocol/base/clock.h"

#define KEY_CONTEXT "nvvmd lease"

static Address address_of_lease(const Address *step) {
    uint8_t text[sizeof(KEY_CONTEXT) - 1 + DIGEST_SIZE];
    Address address = *step;

    memcpy(mempcpy(text, KEY_CONTEXT, strlen(KEY_CONTEXT)), step->key.bytes, DIGEST_SIZE);
    address.key = digest_of(BYTES(text, sizeof(text)));
    return address;
}

static uint64_t time_of_day_ms(void) {
    return time_of_day_nsec() / 1000000;
}

int lease_write(Buffer *buffer, const Keyring *keyring, const Address *step, uint64_t duration_ms) {
    _cleanup_(buffer_deinit) Buffer value = {0};
    Address address = address_of_lease(step);
    uint8_t nonce[16];

    if (getentropy(nonce, sizeof(nonce)) < 0)
        return -errno;
    buffer_add_u64(&value, time_of_day_ms() + duration_ms);
    buffer_add(&value, BYTES(nonce, sizeof(nonce)));
    if (value.failed)
        return -ENOMEM;
    return signed_entry_write(buffer, keyring, &address, buffer_bytes(&value));
}

bool lease_is_valid(Bytes lease, const Keyring *keyring, const Address *step, uint64_t slack_ms) {
    _cleanup_(blob_unrefp) Blob *value = NULL;
    Address address = address_of_lease(step);

    return signed_entry_open(lease, keyring, &address, &value) == 0 &&
           time_of_day_ms() <= reader_u64(&(Reader){.rest = blob_bytes(value)}) + slack_ms;
}
