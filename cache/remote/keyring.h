#pragma once

/*
 * The Ed25519 key that a daemon signs with, and the keys that it trusts. A private key is a PKCS #8
 * file in PEM. A public key is written "ed25519:" and 64 hex digits. Once it is filled, any thread
 * may use a keyring.
 */

#include "cache/key.h"

#define PUBLIC_KEY_SIZE 32
#define SIGNATURE_SIZE 64

typedef struct Keyring Keyring;

Keyring *keyring_new(void);
void keyring_free(Keyring *keyring);

/* Signs with the private key in this file, and trusts it. On failure `problem` says why. */
int keyring_load_own(Keyring *keyring, const char *path, Buffer *problem);
/* Takes a public key, or the path of a file with one a line. */
int keyring_trust(Keyring *keyring, const char *key_or_path, Buffer *problem);

bool keyring_can_sign(const Keyring *keyring);
/* Appends the public key and the signature. */
int keyring_sign(const Keyring *keyring, Bytes message, Buffer *buffer);
/* -EKEYREJECTED: the signer is not trusted. -EBADMSG: the signature is not theirs. */
int keyring_verify(const Keyring *keyring, Bytes message, Bytes signer, Bytes signature);

/* Writes a new private key to `path`, and the line `public_key` to PATH.pub. Replaces neither. */
int keyring_generate(const char *path, Buffer *public_key, Buffer *problem);

DEFINE_CLEANUP(Keyring *, keyring_free)
