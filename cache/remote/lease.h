#pragma once

/*
 * A lease says "I am compiling this". It is a signed entry, so that nobody waits for a daemon whose
 * result they would not take, nor for a lease that a store made up or has kept too long:
 *
 *   key   := SHA-256("nvvmd lease" step_key)
 *   value := expiry:u64 nonce:u8{16}        the expiry in milliseconds since 1970
 */

#include "cache/remote/keyring.h"

int lease_write(Buffer *buffer, const Keyring *keyring, const Address *step, uint64_t duration_ms);
/* Clocks may differ by `slack_ms`. */
bool lease_is_valid(Bytes lease, const Keyring *keyring, const Address *step, uint64_t slack_ms);
