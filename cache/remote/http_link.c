#include "cache/remote/http_link.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define LIBCURL "libcurl.so.4"
#define CURL_FUNCTIONS(F)                                                                          \
    F(global_init)                                                                                 \
    F(easy_init)                                                                                   \
    F(easy_reset)                                                                                  \
    F(easy_setopt)                                                                                 \
    F(easy_perform)                                                                                \
    F(easy_getinfo)                                                                                \
    F(easy_strerror)                                                                               \
    F(easy_cleanup)                                                                                \
    F(slist_append)                                                                                \
    F(slist_free_all)                                                                              \
    F(getdate)

#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
#define RESOLVE(name) &&(curl.name = dlsym(library, "curl_" #name))

static struct {
    CURL_FUNCTIONS(DECLARE)
    bool ready;
} curl;

static void load_libcurl(void) {
    void *library = dlopen(LIBCURL, RTLD_NOW | RTLD_LOCAL);

    curl.ready = library CURL_FUNCTIONS(RESOLVE) && curl.global_init(CURL_GLOBAL_DEFAULT) == 0;
}

int http_load(Buffer *problem) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_libcurl);
    if (curl.ready)
        return 0;
    buffer_add_string(problem, "an HTTP remote needs " LIBCURL ", which cannot be loaded");
    return -ELIBACC;
}

void http_disconnect(Store *store) {
    curl.easy_cleanup(container_of(store, HttpLink, store)->handle);
}

void http_response_deinit(HttpResponse *response) {
    buffer_deinit(&response->body);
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

static size_t receive_header(char *data, size_t one, size_t size, void *context) {
    HttpResponse *response = context;
    char name[16], value[sizeof response->etag];
    char line[sizeof name + sizeof value];

    (void)one;
    (void)snprintf(line, sizeof line, "%.*s", (int)MIN(size, sizeof line), data);
    if (sscanf(line, "%15[^:]: %127[ -~]", name, value) != 2)
        return size;
    if (strcasecmp(name, "ETag") == 0)
        stpcpy(response->etag, value);
    else if (strcasecmp(name, "Date") == 0)
        response->date = MAX(curl.getdate(value, NULL), 0);
    else if (strcasecmp(name, "Last-Modified") == 0)
        response->modified = MAX(curl.getdate(value, NULL), 0);
    return size;
}

/* Redirects are not followed, so a secret goes to the configured server alone. */
static void set_options(CURL *handle, const StoreConfig *config) {
    curl.easy_reset(handle);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, "nvvmd/" NVVMD_VERSION);
    curl.easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(handle, CURLOPT_HEADERFUNCTION, receive_header);
    if (config->ca_file) {
        curl.easy_setopt(handle, CURLOPT_CAINFO, config->ca_file);
        curl.easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
}

static void set_request(CURL *handle, const HttpRequest *request) {
    curl.easy_setopt(handle, CURLOPT_URL, request->url);
    curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body.size > 0) {
        curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl.easy_setopt(handle, CURLOPT_POSTFIELDS, request->body.data);
    }
    if (request->user) {
        curl.easy_setopt(handle, CURLOPT_USERNAME, request->user);
        curl.easy_setopt(handle, CURLOPT_PASSWORD, request->secret);
    } else if (request->secret) {
        curl.easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl.easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request->secret);
    }
}

static void headers_free(struct curl_slist *headers) {
    curl.slist_free_all(headers);
}

DEFINE_CLEANUP(struct curl_slist *, headers_free)

static struct curl_slist *list_headers(const HttpRequest *request) {
    /* An empty Expect saves the round trip for "100 Continue". */
    _cleanup_(headers_freep) struct curl_slist *headers = curl.slist_append(NULL, "Expect:");
    bool listed = headers;

    if (listed && request->body.size > 0)
        listed = curl.slist_append(headers, "Content-Type: application/octet-stream");
    array_foreach (header, &request->headers)
        listed = listed && curl.slist_append(headers, *header);
    return listed ? TAKE_PTR(headers) : NULL;
}

int http_send(Store *store, const HttpRequest *request, HttpResponse *response) {
    HttpLink *link = container_of(store, HttpLink, store);
    _cleanup_(headers_freep) struct curl_slist *headers = list_headers(request);
    long status = 0;

    if (!link->handle)
        link->handle = curl.easy_init();
    if (!link->handle || !headers || !request->url)
        return store_fail(store, -ENOMEM, "%s", strerror(ENOMEM));
    set_options(link->handle, store->config);
    set_request(link->handle, request);
    curl.easy_setopt(link->handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(link->handle, CURLOPT_WRITEDATA, &response->body);
    curl.easy_setopt(link->handle, CURLOPT_HEADERDATA, response);
    curl.easy_setopt(link->handle, CURLOPT_TIMEOUT_MS,
                     (long)store_upload_timeout_ms(store, request->body.size));

    CURLcode code = curl.easy_perform(link->handle);

    if (code != CURLE_OK)
        return store_fail(store, code == CURLE_OPERATION_TIMEDOUT ? -ETIMEDOUT : -EIO, "%s",
                          curl.easy_strerror(code));
    curl.easy_getinfo(link->handle, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

int http_fail(Store *store, const char *method, int status) {
    /* bazel-remote answers an entry that is too large with 400. */
    bool about_entry = status == 400 || status == 403;
    int error = about_entry ? -EPERM : -EREMOTEIO;

    if (!streq(method, "GET"))
        error = status == 413 ? -EFBIG : about_entry ? -EINVAL : -EROFS;
    return store_fail(store, error, "the server answered %s with %d", method, status);
}
