#include "cache/remote/keyring.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include "cache/remote/text_file.h"
#include "protocol/base/io.h"

#define PUBLIC_KEY_PREFIX "ed25519:"

/* It has a digest's size, and is written as one. */
typedef Digest PublicKey;
_Static_assert(sizeof(PublicKey) == PUBLIC_KEY_SIZE, "a public key has 32 bytes");

struct Keyring {
    EVP_PKEY *own;
    PublicKey own_public;
    Buffer trusted; /* of PublicKey */
};

DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)
DEFINE_CLEANUP(EVP_MD_CTX *, EVP_MD_CTX_free)
DEFINE_CLEANUP(BIO *, BIO_free)

Keyring *keyring_new(void) {
    /* A thread that waits for a dead server may outlive main(). */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    return calloc(1, sizeof(Keyring));
}

void keyring_free(Keyring *keyring) {
    if (!keyring)
        return;
    EVP_PKEY_free(keyring->own);
    buffer_deinit(&keyring->trusted);
    free(keyring);
}

static bool get_public_key(const EVP_PKEY *key, PublicKey *public_key) {
    return EVP_PKEY_is_a(key, "ED25519") &&
           EVP_PKEY_get_raw_public_key(key, public_key->bytes, &(size_t){PUBLIC_KEY_SIZE}) == 1;
}

static int add_trusted(Keyring *keyring, const PublicKey *key) {
    buffer_add(&keyring->trusted, digest_bytes(key));
    return keyring->trusted.failed ? -ENOMEM : 0;
}

int keyring_load_own(Keyring *keyring, const char *path, Buffer *problem) {
    _cleanup_(buffer_deinit) Buffer storage = {0};
    Bytes text;
    int r = text_file_read(path, "key file", &storage, &text, problem);

    if (r < 0)
        return r;

    _cleanup_(BIO_freep) BIO *source = BIO_new_mem_buf(text.data, (int)text.size);
    /* The empty passphrase keeps OpenSSL from asking the terminal for one. */
    _cleanup_(EVP_PKEY_freep) EVP_PKEY *key =
        source ? PEM_read_bio_PrivateKey(source, NULL, NULL, "") : NULL;

    ERR_clear_error();
    if (!key || !get_public_key(key, &keyring->own_public)) {
        buffer_printf(problem, "%s is not an Ed25519 private key, as `nvvmc keygen` makes them",
                      path);
        return -EINVAL;
    }
    keyring->own = TAKE_PTR(key);
    return add_trusted(keyring, &keyring->own_public);
}

static int trust_one(Keyring *keyring, Bytes text) {
    _cleanup_free_ char *copy = strndup((const char *)text.data, text.size);
    const char *hex = copy ? startswith(copy, PUBLIC_KEY_PREFIX) : NULL;
    PublicKey key;

    return hex && digest_parse(&key, hex) ? add_trusted(keyring, &key) : -EINVAL;
}

static int trust_file(Keyring *keyring, const char *path, Buffer *problem) {
    _cleanup_(buffer_deinit) Buffer storage = {0};
    Bytes text, line;
    int r = text_file_read(path, "file of trusted keys", &storage, &text, problem);

    if (r < 0)
        return r;
    for (int number = 1; r == 0 && bytes_next_line(&text, &line); number++) {
        const uint8_t *comment = memchr(line.data, '#', line.size);

        line = text_trim(comment ? BYTES(line.data, (size_t)(comment - line.data)) : line);
        r = line.size > 0 ? trust_one(keyring, line) : 0;
        if (r < 0)
            buffer_printf(problem, "%s:%d: ", path, number);
    }
    return r;
}

int keyring_trust(Keyring *keyring, const char *key_or_path, Buffer *problem) {
    int r = startswith(key_or_path, PUBLIC_KEY_PREFIX)
                ? trust_one(keyring, bytes_of_string(key_or_path))
                : trust_file(keyring, key_or_path, problem);

    /* The text is not repeated, since the likely mistake is a private key. */
    if (r == -EINVAL)
        buffer_add_string(problem, "a trusted key is \"" PUBLIC_KEY_PREFIX
                                   "\" and 64 hex digits, as in the .pub file of `nvvmc keygen`");
    return r;
}

bool keyring_can_sign(const Keyring *keyring) {
    return keyring->own != NULL;
}

int keyring_sign(const Keyring *keyring, Bytes message, Buffer *buffer) {
    if (!keyring->own)
        return -ENOKEY;

    _cleanup_(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();
    uint8_t signature[SIGNATURE_SIZE];
    size_t size = sizeof(signature);

    if (!context || EVP_DigestSignInit(context, NULL, NULL, NULL, keyring->own) != 1 ||
        EVP_DigestSign(context, signature, &size, message.data, message.size) != 1)
        return -ENOMEM;
    buffer_add(buffer, digest_bytes(&keyring->own_public));
    buffer_add(buffer, BYTES(signature, size));
    return buffer->failed ? -ENOMEM : 0;
}

static bool is_trusted(const Keyring *keyring, Bytes signer) {
    for (Reader keys = {.rest = buffer_bytes(&keyring->trusted)}; keys.rest.size > 0;)
        if (bytes_equal(reader_bytes(&keys, PUBLIC_KEY_SIZE), signer))
            return true;
    return false;
}

int keyring_verify(const Keyring *keyring, Bytes message, Bytes signer, Bytes signature) {
    if (!is_trusted(keyring, signer))
        return -EKEYREJECTED;

    _cleanup_(EVP_PKEY_freep) EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, signer.data, signer.size);
    _cleanup_(EVP_MD_CTX_freep) EVP_MD_CTX *context = EVP_MD_CTX_new();

    if (!key || !context || EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) != 1)
        return -ENOMEM;
    if (EVP_DigestVerify(context, signature.data, signature.size, message.data, message.size) == 1)
        return 0;
    ERR_clear_error();
    return -EBADMSG;
}

static int create_file(const char *path, Bytes bytes, mode_t mode, Buffer *problem) {
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    int r = fd < 0 ? -errno : write_all(fd, bytes);

    if (r == 0 && fsync(fd) < 0)
        r = -errno;
    if (r < 0 && fd >= 0)
        unlink(path);
    if (r < 0)
        buffer_printf(problem, "cannot create %s: %s", path, strerror(-r));
    return r;
}

int keyring_generate(const char *path, Buffer *public_key, Buffer *problem) {
    _cleanup_(EVP_PKEY_freep) EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    _cleanup_(BIO_freep) BIO *pem = BIO_new(BIO_s_secmem());
    _cleanup_(buffer_deinit) Buffer public_path = {0};
    char hex[DIGEST_HEX_SIZE], *text;
    PublicKey raw;

    if (!key || !pem || !get_public_key(key, &raw) ||
        PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL) != 1) {
        buffer_add_string(problem, "OpenSSL cannot make an Ed25519 key");
        return -EIO;
    }
    bytes_to_hex(digest_bytes(&raw), hex);
    buffer_printf(public_key, PUBLIC_KEY_PREFIX "%s\n", hex);
    buffer_printf(&public_path, "%s.pub", path);

    size_t size = (size_t)BIO_get_mem_data(pem, &text);
    int r = create_file(path, BYTES(text, size), 0600, problem);

    if (r < 0)
        return r;
    r = create_file(buffer_string(&public_path), buffer_bytes(public_key), 0644, problem);
    if (r < 0)
        unlink(path);
    return r;
}
