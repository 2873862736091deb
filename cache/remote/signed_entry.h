#pragma once

/*
 * An entry as it travels between machines. Its domain is a namespace, and its owner is 0.
 *
 *   signed_entry := "NVMS" version:u32 public_key:u8{32} signature:u8{64} entry    (version 1)
 *   signature    := Ed25519 of "NVMS" version:u32 SHA-256(entry)
 *
 * So the signature covers namespace, key and content, and is checked before any of them is parsed.
 */

#include "cache/entry.h"
#include "cache/remote/keyring.h"

/* Appends. */
int signed_entry_write(Buffer *buffer, const Keyring *keyring, const Address *address, Bytes value);

/*
 * -EKEYREJECTED: its signer is not trusted. -EBADMSG: damaged or forged. -EPROTONOSUPPORT: of a
 * later version.
 */
int signed_entry_parse(Entry *entry, const Keyring *keyring, Bytes bytes);
/* Also unpacks it, and fails with -EBADMSG if it was signed for another address. */
int signed_entry_open(Bytes bytes, const Keyring *keyring, const Address *address, Blob **value);
