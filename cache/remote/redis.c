/*
 * Redis or Valkey. An entry is the string nvvmd:NAMESPACE:KEY. Its lease has ":lease" after that,
 * and expires by itself.
 */

#include <inttypes.h>
#include <stdio.h>

#include "cache/remote/redis_link.h"

#define DEFAULT_PORT "6379"
#define TCP_PATTERN "^(\\[([0-9a-fA-F:.]+)\\]|([A-Za-z0-9_.-]+))(:([0-9]{1,5}))?(/([0-9]{1,9}))?$"
#define UNIX_PATTERN "^(/[^?]+)(\\?db=([0-9]{1,9}))?$"

/* One script, so that a lease that has passed to another daemon is left alone. */
#define SWAP_SCRIPT                                                                                \
    "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end "                                  \
    "if ARGV[2] == '' then redis.call('DEL', KEYS[1]) "                                            \
    "else redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end "                                 \
    "return 1"

typedef struct Name {
    char text[sizeof("nvvmd:") + DOMAIN_SIZE + DIGEST_HEX_SIZE];
} Name;

static Name name_of(const Address *address) {
    char hex[DIGEST_HEX_SIZE];
    Name name;

    bytes_to_hex(digest_bytes(&address->key), hex);
    (void)snprintf(name.text, sizeof(name.text), "nvvmd:%s:%s", address->domain, hex);
    return name;
}

static int configure(StoreConfig *config, const char *location, Buffer *problem) {
    const char *groups[STORE_URL_GROUPS];
    bool has_tls = startswith(config->url, "rediss://");

    config->redis.tls = has_tls ? tls_context_new(config->ca_file, problem) : NULL;
    if (has_tls && !config->redis.tls)
        return -EINVAL;
    if (!has_tls && store_match(UNIX_PATTERN, location, groups, &config->arena)) {
        config->redis.path = groups[1];
        config->redis.database = groups[3];
        return 0;
    }
    if (!startswith(config->url, "redis+unix://") &&
        store_match(TCP_PATTERN, location, groups, &config->arena)) {
        config->redis.host = groups[2] ?: groups[3];
        config->redis.port = groups[5] ?: DEFAULT_PORT;
        config->redis.database = groups[7];
        if (strtoul(config->redis.port, NULL, 10) <= UINT16_MAX)
            return 0;
    }
    buffer_add_string(problem, "a Redis URL is redis[s]://[USER@]HOST[:PORT][/DATABASE] or "
                               "redis+unix://[USER@]/PATH[?db=DATABASE]");
    return -EINVAL;
}

static RedisLink *link_of(Store *store) {
    return container_of(store, RedisLink, store);
}

static void disconnect(Store *store) {
    redis_link_close(link_of(store));
}

/* Leaves `bytes` empty if there is no such key. */
static int take_string(Store *store, const redisReply *reply, Buffer *bytes) {
    if (reply->type == REDIS_REPLY_STRING)
        buffer_add(bytes, BYTES(reply->str, reply->len));
    else if (reply->type != REDIS_REPLY_NIL)
        return redis_link_fail(link_of(store), -EREMOTEIO, "GET", reply);
    return bytes->failed ? -ENOMEM : 0;
}

static int get(Store *store, const Address *address, Buffer *entry) {
    _cleanup_(redis_batch_deinit) RedisBatch batch = {0};

    redis_batch_add(&batch, "GET %s", name_of(address).text);

    int r = redis_link_run(link_of(store), &batch, store->config->timeout_ms)
                ?: take_string(store, batch.replies[0], entry);

    return r == 0 && entry->size == 0 ? -ENOENT : r;
}

static int put(Store *store, const Address *address, Bytes entry) {
    _cleanup_(redis_batch_deinit) RedisBatch batch = {0};

    redis_batch_add(&batch, "SET %s %b", name_of(address).text, entry.data, entry.size);

    int r = redis_link_run(link_of(store), &batch, store_upload_timeout_ms(store, entry.size));

    if (r == 0 && batch.replies[0]->type != REDIS_REPLY_STATUS)
        return redis_link_fail(link_of(store), -EROFS, "SET", batch.replies[0]);
    return r;
}

/* A holder uploads before it lets go, so whoever gets the lease after it also gets the entry. */
static int claim(Store *store, const Address *address, Bytes offer, uint64_t duration_ms,
                 StoreClaim *found) {
    _cleanup_(redis_batch_deinit) RedisBatch batch = {0};
    Name name = name_of(address);

    if (offer.size > 0)
        redis_batch_add(&batch, "SET %s:lease %b NX PX %" PRIu64, name.text, offer.data, offer.size,
                        duration_ms);
    redis_batch_add(&batch, "GET %s:lease", name.text);
    redis_batch_add(&batch, "GET %s", name.text);

    int r = redis_link_run(link_of(store), &batch, store->config->timeout_ms);

    if (r < 0)
        return r;
    if (offer.size > 0 && batch.replies[0]->type == REDIS_REPLY_ERROR)
        found->refusal = redis_link_fail(link_of(store), -EROFS, "SET", batch.replies[0]);
    return take_string(store, batch.replies[batch.count - 2], &found->lease)
               ?: take_string(store, batch.replies[batch.count - 1], &found->entry);
}

static int swap_lease(Store *store, const Address *address, Bytes old, Bytes next,
                      uint64_t duration_ms) {
    _cleanup_(redis_batch_deinit) RedisBatch batch = {0};

    redis_batch_add(&batch, "EVAL %s 1 %s:lease %b %b %" PRIu64, SWAP_SCRIPT, name_of(address).text,
                    old.data, old.size, next.data, next.size, duration_ms);

    int r = redis_link_run(link_of(store), &batch, store->config->timeout_ms);

    if (r < 0)
        return r;
    if (batch.replies[0]->type != REDIS_REPLY_INTEGER)
        return redis_link_fail(link_of(store), -EROFS, "EVAL", batch.replies[0]);
    return batch.replies[0]->integer == 1 ? 0 : -ENOENT;
}

const StoreKind redis_store = {
    .size = sizeof(RedisLink),
    .configure = configure,
    .disconnect = disconnect,
    .get = get,
    .put = put,
    .claim = claim,
    .swap_lease = swap_lease,
};
