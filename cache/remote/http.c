/*
 * GET and PUT of URL/NAMESPACE/ac/NAME. bazel-remote ignores all that comes before /ac/, so NAME is
 * a digest of the namespace and the key.
 *
 * libcurl is loaded only here, when it is configured: it brings some 30 libraries along.
 */

#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>

#include "cache/remote/action_result.h"
#include "cache/remote/store.h"

#define LIBCURL "libcurl.so.4"
#define CURL_FUNCTIONS(F)                                                                          \
    F(global_init)                                                                                 \
    F(easy_init)                                                                                   \
    F(easy_reset)                                                                                  \
    F(easy_setopt)                                                                                 \
    F(easy_perform)                                                                                \
    F(easy_getinfo)                                                                                \
    F(easy_strerror)                                                                               \
    F(easy_cleanup)

#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define RESOLVE(name) &&(curl.name = dlsym(library, "curl_" #name))

static struct {
    CURL_FUNCTIONS(DECLARE)
    bool ready;
} curl;

typedef struct HttpStore {
    Store store;
    CURL *handle; /* keeps the connection */
} HttpStore;

static void load_libcurl(void) {
    void *library = dlopen(LIBCURL, RTLD_NOW | RTLD_LOCAL);

    curl.ready = library CURL_FUNCTIONS(RESOLVE) && curl.global_init(CURL_GLOBAL_DEFAULT) == 0;
}

static int configure(StoreConfig *config, const char *location, Buffer *problem) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)config;
    if (strcspn(location, ":/") == 0 || strpbrk(location, "?# ")) {
        buffer_add_string(problem, "an HTTP URL is http[s]://[USER@]HOST[:PORT][/PATH]");
        return -EINVAL;
    }
    pthread_once(&once, load_libcurl);
    if (curl.ready)
        return 0;
    buffer_add_string(problem, "an HTTP remote needs " LIBCURL ", which cannot be loaded");
    return -ELIBACC;
}

static void disconnect(Store *store) {
    curl.easy_cleanup(container_of(store, HttpStore, store)->handle);
}

static void make_url(Buffer *url, const StoreConfig *config, const Address *address) {
    _cleanup_(buffer_deinit) Buffer fields = {0};
    char hex[DIGEST_HEX_SIZE];

    key_add_field(&fields, 'n', bytes_of_string(address->domain));
    key_add_field(&fields, 'k', digest_bytes(&address->key));

    Digest name = digest_of(buffer_bytes(&fields));

    bytes_to_hex(digest_bytes(&name), hex);
    buffer_printf(url, "%s/%s/ac/%s", config->url, address->domain, hex);
    url->failed |= fields.failed;
}

static size_t receive(char *data, size_t one, size_t size, void *context) {
    Buffer *body = context;

    (void)one;
    if (body->size + size > STORE_MAX_ENTRY + KIB)
        return 0;
    buffer_add(body, BYTES(data, size));
    return body->failed ? 0 : size;
}

/* libcurl's own sockets would be inherited by workers. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to) {
    (void)context, (void)purpose;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

/* Redirects are not followed, so the secret goes to the configured server alone. */
static void set_options(CURL *handle, const StoreConfig *config) {
    curl.easy_reset(handle);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "nvvmd/" NVVMD_VERSION);
    curl.easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms);
    if (config->ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, config->ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    if (config->user) {
        curl.easy_setopt(handle, CURLOPT_USERNAME, config->user);
        curl.easy_setopt(handle, CURLOPT_PASSWORD, config->secret);
    } else if (config->secret) {
        curl.easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl.easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, config->secret);
    }
}

static void set_upload(CURL *handle, Bytes upload, uint64_t timeout_ms) {
    /* An empty Expect saves the round trip for "100 Continue". */
    static struct curl_slist expect = {"Expect:", NULL};
    static struct curl_slist headers = {"Content-Type: application/octet-stream", &expect};

    curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, "PUT");
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, &headers);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)upload.size);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, upload.data);
    curl.easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
}

/* A PUT if there is an upload, else a GET. Returns the HTTP status, or a negative errno. */
static int request(Store *store, const Address *address, Bytes upload, Buffer *body) {
    HttpStore *http = container_of(store, HttpStore, store);
    _cleanup_(buffer_deinit) Buffer url = {0};
    long status = 0;

    make_url(&url, store->config, address);
    if (!http->handle)
        http->handle = curl.easy_init();
    if (!http->handle || url.failed)
        return store_fail(store, -ENOMEM, "%s", strerror(ENOMEM));
    set_options(http->handle, store->config);
    curl.easy_setopt(http->handle, CURLOPT_URL, buffer_string(&url));
    curl.easy_setopt(http->handle, CURLOPT_WRITEDATA, body);
    if (upload.size > 0)
        set_upload(http->handle, upload, store_upload_timeout_ms(store, upload.size));

    CURLcode code = curl.easy_perform(http->handle);

    if (code != CURLE_OK)
        return store_fail(store, code == CURLE_OPERATION_TIMEDOUT ? -ETIMEDOUT : -EIO, "%s",
                          curl.easy_strerror(code));
    curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static int get(Store *store, const Address *address, Buffer *entry) {
    _cleanup_(buffer_deinit) Buffer body = {0};
    int status = request(store, address, (Bytes){0}, &body);
    Bytes found;

    if (status < 0)
        return status;
    if (status == 404)
        return -ENOENT;
    if (status != 200)
        return store_fail(store, -EREMOTEIO, "the server answered GET with %d", status);
    if (!action_result_unwrap(buffer_bytes(&body), &found))
        return -EBADMSG;
    buffer_add(entry, found);
    return entry->failed ? -ENOMEM : 0;
}

static int put(Store *store, const Address *address, Bytes entry) {
    _cleanup_(buffer_deinit) Buffer upload = {0}, body = {0};

    action_result_wrap(&upload, entry);

    int status = upload.failed ? -ENOMEM : request(store, address, buffer_bytes(&upload), &body);

    if (status < 0 || status / 100 == 2)
        return MIN(status, 0);
    return store_fail(store, status == 413 ? -EFBIG : -EROFS, "the server answered PUT with %d",
                      status);
}

const StoreKind http_store = {
    .size = sizeof(HttpStore),
    .configure = configure,
    .disconnect = disconnect,
    .get = get,
    .put = put,
};
