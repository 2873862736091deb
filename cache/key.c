#include "cache/key.h"

/* These calls cannot fail, and spare the daemon the time and memory of starting EVP's providers. */
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

#define DOMAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

Digest digest_of(Bytes bytes) {
    SHA256_CTX state;
    Digest digest;

    SHA256_Init(&state);
    SHA256_Update(&state, bytes.data, bytes.size);
    SHA256_Final(digest.bytes, &state);
    return digest;
}

static int compute_sha256(int fd, char *hex) {
    uint8_t chunk[32 * KIB];
    SHA256_CTX state;
    Digest digest;
    ssize_t size;

    SHA256_Init(&state);
    while ((size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0)
        SHA256_Update(&state, chunk, (size_t)size);
    if (size < 0)
        return -errno;
    SHA256_Final(digest.bytes, &state);
    bytes_to_hex(digest_bytes(&digest), hex);
    return 0;
}

const HashFunction hash_sha256 = {"sha256", DIGEST_HEX_SIZE - 1, compute_sha256};

static int hex_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

bool digest_parse(Digest *digest, const char *hex) {
    size_t length = strspn(hex, "0123456789abcdef");

    if (length != DIGEST_HEX_SIZE - 1 || hex[length])
        return false;
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        digest->bytes[i] = (uint8_t)(hex_value(hex[2 * i]) << 4 | hex_value(hex[2 * i + 1]));
    return true;
}

void key_add_field(Buffer *fields, char tag, Bytes bytes) {
    buffer_add_byte(fields, tag);
    buffer_add_u64(fields, bytes.size);
    buffer_add(fields, bytes);
}

bool domain_is_valid(const char *domain) {
    size_t length = strspn(domain, DOMAIN_CHARACTERS);

    return length > 0 && length < DOMAIN_SIZE && !domain[length] && domain[0] != '.';
}

bool address_set_domain(Address *address, Bytes domain) {
    if (domain.size > 0 && domain.size < DOMAIN_SIZE) {
        memcpy(address->domain, domain.data, domain.size);
        address->domain[domain.size] = '\0';
        if (strlen(address->domain) == domain.size && domain_is_valid(address->domain))
            return true;
    }
    address->domain[0] = '\0';
    return false;
}

bool address_equal(const Address *a, const Address *b) {
    return digest_equal(&a->key, &b->key) && streq(a->domain, b->domain);
}
