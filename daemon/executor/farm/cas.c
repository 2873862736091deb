#include "daemon/executor/farm/cas.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/rand.h>

#include "daemon/util/log.h"
#include "protocol/base/io.h"

/* Whatever a server announces, a message over 4 MiB is refused. */
#define CHUNK_SIZE MIB
#define BATCH_SIZE (3 * MIB)

Re__Digest *cas_digest(const Digest *digest, uint64_t size, Arena *arena) {
    Re__Digest *message = arena_new(arena, Re__Digest, 1);

    re__digest__init(message);
    message->hash = arena_alloc(arena, DIGEST_HEX_SIZE);
    message->size_bytes = (int64_t)size;
    bytes_to_hex(digest_bytes(digest), message->hash);
    return message;
}

Re__Digest *cas_add_bytes(CasBlobs *blobs, Bytes bytes, Arena *arena) {
    Digest digest = digest_of(bytes);
    CasBlob blob = {cas_digest(&digest, bytes.size, arena), bytes};

    *array_push(arena, blobs) = blob;
    return blob.digest;
}

Re__Digest *cas_add_message(CasBlobs *blobs, const ProtobufCMessage *message, Arena *arena) {
    return cas_add_bytes(blobs, message_pack(message, arena), arena);
}

/* `upload` is "", or the part of the name that sets one upload apart from another. */
static char *resource_name(const Cas *cas, const char *upload, const Re__Digest *digest) {
    return arena_printf(cas->arena, "%s%s%sblobs/%s/%" PRId64, cas->instance,
                        *cas->instance ? "/" : "", upload, digest->hash, digest->size_bytes);
}

static const char *new_upload(Arena *arena) {
    uint8_t random[16] = {0};
    char hex[2 * sizeof random + 1];

    RAND_bytes(random, sizeof random);
    bytes_to_hex(BYTES(random, sizeof random), hex);
    return arena_printf(arena, "uploads/%.8s-%.4s-4%.3s-8%.3s-%.12s/", hex, hex + 8, hex + 13,
                        hex + 17, hex + 20);
}

static int send_chunks(Cas *cas, const CasBlob *blob) {
    _cleanup_close_ int fd = blob->path ? open(blob->path, O_RDONLY | O_CLOEXEC) : -1;
    _cleanup_free_ uint8_t *space = blob->path ? must(malloc(CHUNK_SIZE)) : NULL;
    Re__WriteRequest request = RE__WRITE_REQUEST__INIT;
    size_t size = (size_t)blob->digest->size_bytes;
    int r = 1;

    request.resource_name = resource_name(cas, new_upload(cas->arena), blob->digest);
    for (size_t offset = 0; r > 0 && !request.finish_write; offset += CHUNK_SIZE) {
        request.write_offset = (int64_t)offset;
        request.finish_write = size - offset <= CHUNK_SIZE;
        request.data.len = MIN(size - offset, CHUNK_SIZE);
        request.data.data = space ?: (uint8_t *)blob->bytes.data + offset;
        if (space && read_exactly(fd, space, request.data.len) < 0)
            return grpc_fail(cas->channel, -EIO, "cannot read %s", blob->path);
        r = grpc_send(cas->channel, &request.base, request.finish_write);
        cas->uploaded += request.data.len;
    }
    return MIN(r, 0);
}

/* The server ends it early if it has the blob by now. */
static int upload_as_stream(Cas *cas, const CasBlob *blob) {
    Re__WriteResponse *response;
    int r = grpc_start(cas->channel, "/google.bytestream.ByteStream/Write") ?: send_chunks(cas, blob)
            ?: grpc_finish(cas->channel, &re__write_response__descriptor, &response, cas->arena);

    if (r == 0 && response->committed_size != blob->digest->size_bytes)
        return grpc_fail(cas->channel, -EREMOTEIO, "Write kept only a part of a blob");
    return r;
}

static Re__BlobUpdate *update_of(const CasBlob *blob, Arena *arena) {
    Re__BlobUpdate *update = arena_new(arena, Re__BlobUpdate, 1);

    re__blob_update__init(update);
    update->digest = blob->digest;
    update->data = (ProtobufCBinaryData){blob->bytes.size, (uint8_t *)blob->bytes.data};
    return update;
}

static int upload_batch(Cas *cas, const Re__BatchUpdateBlobsRequest *request) {
    Re__BatchUpdateBlobsResponse *response;
    int r = grpc_call(cas->channel, REAPI("ContentAddressableStorage", "BatchUpdateBlobs"),
                      &request->base, &re__batch_update_blobs_response__descriptor, &response,
                      cas->arena);

    for (size_t i = 0; r == 0 && i < response->n_responses; i++) {
        const Re__Status *status = response->responses[i]->status;

        if (status && status->code != GRPC_OK)
            r = grpc_fail(cas->channel, -EREMOTEIO, "BatchUpdateBlobs refused a blob with %s",
                          grpc_status_name(status->code));
    }
    return r;
}

int cas_upload(Cas *cas, const CasBlobs *blobs) {
    Re__BatchUpdateBlobsRequest batch = RE__BATCH_UPDATE_BLOBS_REQUEST__INIT;
    size_t batch_size = 0;
    int r = 0;

    batch.instance_name = (char *)cas->instance;
    batch.requests = arena_new(cas->arena, Re__BlobUpdate *, blobs->count);
    array_foreach (blob, blobs) {
        if (blob->path || batch_size + blob->bytes.size > BATCH_SIZE) {
            r = r ?: upload_as_stream(cas, blob);
        } else {
            batch.requests[batch.n_requests++] = update_of(blob, cas->arena);
            batch_size += blob->bytes.size;
        }
    }
    cas->uploaded += batch_size;
    return r < 0 || batch.n_requests == 0 ? r : upload_batch(cas, &batch);
}

int cas_upload_missing(Cas *cas, const CasBlobs *blobs) {
    Re__FindMissingBlobsRequest request = RE__FIND_MISSING_BLOBS_REQUEST__INIT;
    Re__FindMissingBlobsResponse *response;
    CasBlobs missing = {0};

    request.instance_name = (char *)cas->instance;
    request.blob_digests = arena_new(cas->arena, Re__Digest *, blobs->count);
    array_foreach (blob, blobs)
        request.blob_digests[request.n_blob_digests++] = blob->digest;

    int r = grpc_call(cas->channel, REAPI("ContentAddressableStorage", "FindMissingBlobs"),
                      &request.base, &re__find_missing_blobs_response__descriptor, &response,
                      cas->arena);
    if (r < 0)
        return r;

    array_foreach (blob, blobs)
        for (size_t i = 0; i < response->n_missing_blob_digests; i++)
            if (streq(response->missing_blob_digests[i]->hash, blob->digest->hash)) {
                *array_push(cas->arena, &missing) = *blob;
                break;
            }
    return cas_upload(cas, &missing);
}

static int receive_chunk(Cas *cas, Buffer *bytes) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    Re__ReadResponse *response;
    int r = grpc_receive(cas->channel, &re__read_response__descriptor, &response,
                         cas->channel->timeout_ms, &arena);

    /* Or a server could keep us here for ever. */
    if (r > 0 && response->data.len == 0)
        return 0;
    if (r > 0)
        buffer_add(bytes, BYTES(response->data.data, response->data.len));
    return r;
}

int cas_download(Cas *cas, const Re__Digest *digest, Buffer *bytes) {
    Re__ReadRequest request = RE__READ_REQUEST__INIT;
    Digest expected;

    if (!digest_parse(&expected, digest->hash))
        return grpc_fail(cas->channel, -EBADMSG, "an output's digest is not SHA-256");
    request.resource_name = resource_name(cas, "", digest);

    int r = grpc_ask(cas->channel, "/google.bytestream.ByteStream/Read", &request.base);
    if (r == 0)
        do
            r = receive_chunk(cas, bytes);
        while (r > 0 && !bytes->failed && bytes->size <= (size_t)digest->size_bytes);
    if (r < 0)
        return r;

    Digest found = digest_of(buffer_bytes(bytes));
    return digest_equal(&found, &expected)
               ? 0
               : grpc_fail(cas->channel, -EBADMSG, "Read gave other bytes than were asked for");
}
