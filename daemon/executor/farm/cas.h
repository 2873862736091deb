#pragma once

/* The farm's content-addressed store. Functions fail as those of grpc.h do. */

#include "daemon/executor/farm/grpc.h"
#include "daemon/executor/farm/reapi.pb-c.h"

#define REAPI(service, method) "/build.bazel.remote.execution.v2." service "/" method

/* Bytes in memory, or with a path a file's. */
typedef struct CasBlob {
    Re__Digest *digest;
    Bytes bytes;
    const char *path;
} CasBlob;

typedef ARRAY(CasBlob) CasBlobs;

typedef struct Cas {
    GrpcChannel *channel;
    const char *instance; /* may be "" */
    Arena *arena;
    uint64_t uploaded; /* bytes */
} Cas;

Re__Digest *cas_digest(const Digest *digest, uint64_t size, Arena *arena);
/* These add a blob, and return its digest. */
Re__Digest *cas_add_bytes(CasBlobs *blobs, Bytes bytes, Arena *arena);
Re__Digest *cas_add_message(CasBlobs *blobs, const ProtobufCMessage *message, Arena *arena);

int cas_upload(Cas *cas, const CasBlobs *blobs);
/* Asks first, for what is large and most likely there. */
int cas_upload_missing(Cas *cas, const CasBlobs *blobs);
/* -EBADMSG if the bytes are not those of the digest. */
int cas_download(Cas *cas, const Re__Digest *digest, Buffer *bytes);
