#include "cache/remote/tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

SSL_CTX *tls_context_new(const char *ca_file, Buffer *problem) {
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    if (!context || !(ca_file ? SSL_CTX_load_verify_file(context, ca_file)
                              : SSL_CTX_set_default_verify_paths(context))) {
        buffer_printf(problem, "cannot read certificates in PEM from %s", ca_file ?: "the system");
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* What is spoken over it has its own framing, so a cut shows there. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    return context;
}

SSL *tls_new(SSL_CTX *context, int fd, const char *host) {
    SSL *tls = SSL_new(context);

    if (!tls || !SSL_set_fd(tls, fd) ||
        !(X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), host) ||
          (SSL_set1_host(tls, host) && SSL_set_tlsext_host_name(tls, host)))) {
        SSL_free(tls);
        return NULL;
    }
    SSL_set_connect_state(tls);
    return tls;
}

static ssize_t failure_of(const SSL *tls, short *events) {
    switch (SSL_get_error(tls, 0)) {
    case SSL_ERROR_WANT_READ:
        *events = POLLIN;
        return -EAGAIN;
    case SSL_ERROR_WANT_WRITE:
        *events = POLLOUT;
        return -EAGAIN;
    case SSL_ERROR_ZERO_RETURN:
    case SSL_ERROR_SYSCALL:
        return -ECONNRESET;
    default:
        return SSL_get_verify_result(tls) == X509_V_OK ? -EPROTO : -EKEYREJECTED;
    }
}

ssize_t tls_read(SSL *tls, int fd, void *data, size_t size, short *events) {
    if (tls) {
        ERR_clear_error();
        return SSL_read_ex(tls, data, size, &size) ? (ssize_t)size : failure_of(tls, events);
    }

    ssize_t n = recv(fd, data, size, 0);

    *events = POLLIN;
    return n > 0 ? n : n < 0 ? -errno : -ECONNRESET;
}

ssize_t tls_write(SSL *tls, int fd, Bytes bytes, short *events) {
    if (tls) {
        ERR_clear_error();
        return SSL_write_ex(tls, bytes.data, bytes.size, &bytes.size) ? (ssize_t)bytes.size
                                                                      : failure_of(tls, events);
    }

    ssize_t n = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);

    *events = POLLOUT;
    return n < 0 ? -errno : n;
}

const char *tls_problem(const SSL *tls, int error) {
    return tls && error == -EKEYREJECTED ? X509_verify_cert_error_string(SSL_get_verify_result(tls))
                                         : strerror(-error);
}
