#pragma once

/* AWS's conventions, which every S3 store follows: where settings are found, and signatures. */

#include "protocol/base/arena.h"

typedef struct AwsSettings {
    const char *key_id, *secret_key, *session_token; /* without a key, nothing is signed */
    const char *region, *endpoint, *ca_file;
} AwsSettings;

/* Fills in what is NULL from the AWS_* variables, and then from the profile in the two files. */
int aws_settings_complete(AwsSettings *settings, Arena *arena, Buffer *problem);

/*
 * Adds the headers of Signature Version 4 for a path that needs no escapes. libcurl's own signing
 * will not do: before 7.87, as on RHEL 9 and Ubuntu 22.04, it leaves out the header with the
 * content's digest, which S3 requires.
 */
int aws_sign(Strings *headers, const AwsSettings *settings, const char *method, const char *host,
             const char *path, Bytes body, Arena *arena);
