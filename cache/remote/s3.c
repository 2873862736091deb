/*
 * S3, or any store that speaks its protocol. An entry is the object PREFIX/NAMESPACE/KEY. Its lease
 * has ".lease" after that, and is taken and renewed by conditional PUTs.
 */

#include "cache/remote/http_link.h"

#define URL_PATTERN "^([a-z0-9][a-z0-9._-]*)((/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*)/?(\\?(.*))?$"
#define ENDPOINT_PATTERN "^(https?)://([][A-Za-z0-9_.:-]+)/?$"
#define LEASE ".lease"

static int refuse_url(Buffer *problem) {
    buffer_add_string(problem,
                      "an S3 URL is s3://[KEY_ID@]BUCKET[/PREFIX][?region=REGION&endpoint="
                      "http[s]://HOST[:PORT]], with only letters, digits and ._~- in names");
    return -EINVAL;
}

static bool take_query(AwsSettings *aws, char *query) {
    for (const char *pair; (pair = strsep(&query, "&"));) {
        const char *region = startswith(pair, "region="), *endpoint = startswith(pair, "endpoint=");

        if (!region && !endpoint)
            return false;
        aws->region = region ?: aws->region;
        aws->endpoint = endpoint ?: aws->endpoint;
    }
    return true;
}

/* AWS wants the bucket in the host's name, unless it has dots, which no certificate covers. */
static int locate(StoreConfig *config, const char *bucket, const char *prefix, Buffer *problem) {
    const AwsSettings *aws = &config->s3.aws;
    bool in_host = !aws->endpoint && !strchr(bucket, '.');
    Arena *arena = &config->arena;
    const char *groups[STORE_URL_GROUPS];

    if (!aws->endpoint) {
        config->s3.scheme = "https";
        config->s3.host = arena_printf(arena, "%s%ss3.%s.amazonaws.com%s", in_host ? bucket : "",
                                       in_host ? "." : "", aws->region,
                                       startswith(aws->region, "cn-") ? ".cn" : "");
    } else if (store_match(ENDPOINT_PATTERN, aws->endpoint, groups, arena)) {
        config->s3.scheme = groups[1];
        config->s3.host = groups[2];
    } else {
        buffer_add_string(problem, "an S3 endpoint is http[s]://HOST[:PORT]");
        return -EINVAL;
    }
    config->s3.path = in_host ? prefix : arena_printf(arena, "/%s%s", bucket, prefix);
    return config->s3.scheme && config->s3.host && config->s3.path ? 0 : -ENOMEM;
}

static int configure(StoreConfig *config, const char *location, Buffer *problem) {
    AwsSettings *aws = &config->s3.aws;
    const char *groups[STORE_URL_GROUPS];

    *aws = (AwsSettings){config->user, config->secret, .ca_file = config->ca_file};
    if (!store_match(URL_PATTERN, location, groups, &config->arena) ||
        !take_query(aws, (char *)groups[5]) || (config->secret && !config->user))
        return refuse_url(problem);

    int r = aws_settings_complete(aws, &config->arena, problem)
                ?: locate(config, groups[1], groups[2] ?: "", problem);

    config->ca_file = aws->ca_file;
    return r ?: http_load(problem);
}

/* The codes that are about us or the bucket, and not about one object. */
static const char *fatal_code(const HttpResponse *response) {
    static const char *const codes[] = {
        "InvalidAccessKeyId",   "SignatureDoesNotMatch",        "ExpiredToken",      "InvalidToken",
        "RequestTimeTooSkewed", "AuthorizationHeaderMalformed", "PermanentRedirect", "NoSuchBucket",
    };
    const char *code = strstr(buffer_string(&response->body), "<Code>");

    for (size_t i = 0; code && i < ARRAY_SIZE(codes); i++)
        if (startswith(code + strlen("<Code>"), codes[i]))
            return codes[i];
    return NULL;
}

typedef struct S3Request {
    const char *method;
    const Address *address;
    const char *suffix;
    Bytes body;
    const char *if_match; /* an ETag, or "" if there must be no such object */
} S3Request;

/* Returns the HTTP status, or a negative errno. */
static int request(Store *store, S3Request s3, HttpResponse *response) {
    _cleanup_(arena_deinit) Arena arena = {0};
    const StoreConfig *config = store->config;
    HttpRequest http = {s3.method, .body = s3.body};
    const char *condition = "If-None-Match: *", **header;
    char hex[DIGEST_HEX_SIZE];

    bytes_to_hex(digest_bytes(&s3.address->key), hex);

    const char *path = arena_printf(&arena, "%s/%s/%s%s", config->s3.path, s3.address->domain, hex,
                                    s3.suffix ?: "");
    if (s3.if_match && *s3.if_match)
        condition = arena_printf(&arena, "If-Match: %s", s3.if_match);
    if (!path || !condition)
        return -ENOMEM;
    if (s3.if_match) {
        header = array_push(&arena, &http.headers);
        if (!header)
            return -ENOMEM;
        *header = condition;
    }
    if (config->s3.aws.key_id && aws_sign(&http.headers, &config->s3.aws, s3.method,
                                          config->s3.host, path, s3.body, &arena) < 0)
        return -ENOMEM;
    http.url = arena_printf(&arena, "%s://%s%s", config->s3.scheme, config->s3.host, path);

    int status = http_send(store, &http, response);
    const char *code = status >= 300 ? fatal_code(response) : NULL;

    return code ? store_fail(store, -EACCES, "S3 refused %s with %s", s3.method, code) : status;
}

static int read_object(Store *store, const Address *address, const char *suffix,
                       HttpResponse *response) {
    int status = request(store, (S3Request){"GET", address, suffix}, response);

    if (status < 0 || status == 200)
        return MIN(status, 0);
    buffer_truncate(&response->body, 0);
    /* To one who may not list the bucket, AWS answers 403 for an object that is not there. */
    return status == 404 || status == 403 ? -ENOENT : http_fail(store, "GET", status);
}

/* -ENOENT if its condition does not hold. */
static int change_object(Store *store, S3Request s3) {
    _cleanup_(http_response_deinit) HttpResponse response = {0};
    int status = request(store, s3, &response);

    if (status < 0 || status / 100 == 2)
        return MIN(status, 0);
    if (s3.if_match && (status == 412 || status == 409 || status == 404))
        return -ENOENT;
    return http_fail(store, s3.method, status);
}

static int get(Store *store, const Address *address, Buffer *entry) {
    _cleanup_(http_response_deinit) HttpResponse response = {0};
    int r = read_object(store, address, NULL, &response);

    *entry = TAKE(response.body, *entry);
    return r == 0 && entry->size == 0 ? -EBADMSG : r;
}

static int put(Store *store, const Address *address, Bytes entry) {
    return change_object(store, (S3Request){"PUT", address, .body = entry});
}

/* Objects do not expire, so a lease's age is read off the store's clock, in whole seconds. */
static bool has_expired(const HttpResponse *lease, uint64_t duration_ms) {
    return lease->modified && lease->date - lease->modified > (time_t)howmany(duration_ms, 1000);
}

/* Returns 0 if the lease is now ours, and -ENOENT if it is not. `other` is the one that stands. */
static int take_lease(Store *store, const Address *address, Bytes offer, uint64_t duration_ms,
                      HttpResponse *other) {
    int r = offer.size > 0 ? change_object(store, (S3Request){"PUT", address, LEASE, offer, ""})
                           : -ENOENT;

    if (r != -ENOENT)
        return r;
    r = read_object(store, address, LEASE, other);
    if (r < 0)
        return r;
    if (!has_expired(other, duration_ms))
        return -ENOENT;
    if (offer.size > 0)
        return change_object(store, (S3Request){"PUT", address, LEASE, offer, other->etag});
    buffer_truncate(&other->body, 0);
    return -ENOENT;
}

/* A holder uploads before it lets go, so whoever gets the lease after it also gets the entry. */
static int claim(Store *store, const Address *address, Bytes offer, uint64_t duration_ms,
                 StoreClaim *found) {
    _cleanup_(http_response_deinit) HttpResponse other = {0};
    int r = take_lease(store, address, offer, duration_ms, &other);

    if (r == -EROFS || r == -EINVAL)
        found->refusal = r;
    else if (r < 0 && r != -ENOENT)
        return r;
    buffer_add(&found->lease, r == 0 ? offer : buffer_bytes(&other.body));
    r = get(store, address, &found->entry);
    return r == -ENOENT || r == -EBADMSG ? 0 : r;
}

static int swap_lease(Store *store, const Address *address, Bytes old, Bytes next,
                      uint64_t duration_ms) {
    _cleanup_(http_response_deinit) HttpResponse lease = {0};
    int r = read_object(store, address, LEASE, &lease);

    (void)duration_ms;
    if (r < 0 || !bytes_equal(buffer_bytes(&lease.body), old))
        return r ?: -ENOENT;
    return change_object(store, (S3Request){next.size > 0 ? "PUT" : "DELETE", address, LEASE, next,
                                            *lease.etag ? lease.etag : NULL});
}

const StoreKind s3_store = {
    .size = sizeof(HttpLink),
    .configure = configure,
    .disconnect = http_disconnect,
    .get = get,
    .put = put,
    .claim = claim,
    .swap_lease = swap_lease,
};
