#pragma once

/* The client's side of TLS, on a socket that does not block. The server is always verified. */

#include <openssl/ssl.h>

#include "protocol/base/bytes.h"

/* Trusts only the authorities in `ca_file`, or without one the system's. NULL sets `problem`. */
SSL_CTX *tls_context_new(const char *ca_file, Buffer *problem);
/* `host` is a name or an address. The first read or write shakes hands. */
SSL *tls_new(SSL_CTX *context, int fd, const char *host);

/*
 * These return the bytes moved, or a negative errno: -EAGAIN sets `events` to what poll() must wait
 * for, and -EKEYREJECTED is a certificate that was refused. Without TLS they use the socket as it
 * is.
 */
ssize_t tls_read(SSL *tls, int fd, void *data, size_t size, short *events);
ssize_t tls_write(SSL *tls, int fd, Bytes bytes, short *events);

/* In OpenSSL's words for a certificate, and else in strerror()'s. */
const char *tls_problem(const SSL *tls, int error);
