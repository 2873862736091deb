#pragma once

/*
 * A key is SHA-256 over tagged, length-prefixed fields, so that no two lists of fields give the
 * same bytes:
 *
 *   field := tag:u8 size:u64 bytes
 */

#include "protocol/base/bytes.h"
#include "protocol/file_hash.h"

#define DIGEST_SIZE 32
#define DIGEST_HEX_SIZE (2 * DIGEST_SIZE + 1)

typedef struct Digest {
    uint8_t bytes[DIGEST_SIZE];
} Digest;

static inline Bytes digest_bytes(const Digest *digest) {
    return BYTES(digest->bytes, DIGEST_SIZE);
}

static inline bool digest_equal(const Digest *a, const Digest *b) {
    return bytes_equal(digest_bytes(a), digest_bytes(b));
}

Digest digest_of(Bytes bytes);
/* The same of a file, for file_hash(). */
extern const HashFunction hash_sha256;
/* Takes exactly 64 lower-case hex digits. */
bool digest_parse(Digest *digest, const char *hex);
/* The key is digest_of() the buffer. */
void key_add_field(Buffer *fields, char tag, Bytes bytes);

/* Where an entry lives, and who pays. A domain is 1 to 63 of [A-Za-z0-9_.-], no dot first. */
#define DOMAIN_SIZE 64

typedef struct Address {
    char domain[DOMAIN_SIZE];
    uint32_t owner;
    Digest key;
} Address;

#define OWNER_ANY UINT32_MAX

bool domain_is_valid(const char *domain);
/* False, and an empty domain, if that is not valid. */
bool address_set_domain(Address *address, Bytes domain);
/* The same domain and key, whoever owns them. */
bool address_equal(const Address *a, const Address *b);

typedef struct TierLimits {
    uint64_t bytes, entries;
    uint64_t owner_bytes; /* an owner past this loses its own oldest entries; 0: no quota */
} TierLimits;

typedef struct TierUsage {
    uint64_t bytes, entries;
    uint64_t evictions, damaged, write_errors; /* only for OWNER_ANY */
} TierUsage;
