/*
 * GET and PUT of URL/NAMESPACE/ac/NAME. bazel-remote ignores all that comes before /ac/, so NAME is
 * a digest of the namespace and the key.
 */

#include "cache/remote/action_result.h"
#include "cache/remote/http_link.h"

static int configure(StoreConfig *config, const char *location, Buffer *problem) {
    (void)config;
    if (strcspn(location, ":/") == 0 || strpbrk(location, "?# ")) {
        buffer_add_string(problem, "an HTTP URL is http[s]://[USER@]HOST[:PORT][/PATH]");
        return -EINVAL;
    }
    return http_load(problem);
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

static int request(Store *store, const char *method, const Address *address, Bytes body,
                   HttpResponse *response) {
    _cleanup_(buffer_deinit) Buffer url = {0};
    const StoreConfig *config = store->config;

    make_url(&url, config, address);
    return http_send(store,
                     &(HttpRequest){method, url.failed ? NULL : buffer_string(&url), .body = body,
                                    .user = config->user, .secret = config->secret},
                     response);
}

static int get(Store *store, const Address *address, Buffer *entry) {
    _cleanup_(http_response_deinit) HttpResponse response = {0};
    int status = request(store, "GET", address, (Bytes){0}, &response);
    Bytes found;

    if (status < 0)
        return status;
    if (status == 404)
        return -ENOENT;
    if (status != 200)
        return http_fail(store, "GET", status);
    if (!action_result_unwrap(buffer_bytes(&response.body), &found))
        return -EBADMSG;
    buffer_add(entry, found);
    return entry->failed ? -ENOMEM : 0;
}

static int put(Store *store, const Address *address, Bytes entry) {
    _cleanup_(http_response_deinit) HttpResponse response = {0};
    _cleanup_(buffer_deinit) Buffer upload = {0};

    action_result_wrap(&upload, entry);

    int status =
        upload.failed ? -ENOMEM : request(store, "PUT", address, buffer_bytes(&upload), &response);

    return status < 0 || status / 100 == 2 ? MIN(status, 0) : http_fail(store, "PUT", status);
}

const StoreKind http_store = {
    .size = sizeof(HttpLink),
    .configure = configure,
    .disconnect = http_disconnect,
    .get = get,
    .put = put,
};
