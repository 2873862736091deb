#include "cache/remote/aws.h"

#include <ctype.h>
#include <ini.h>
#include <openssl/hmac.h>

#include "cache/key.h"

#define DEFAULT_REGION "us-east-1"
/* A session token has a few thousand characters. */
#define LONGEST_LINE 16384

typedef struct Profile {
    const char *section;
    AwsSettings found;
    bool exists;
    Arena *arena;
} Profile;

static const char *variable(const char *name) {
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static int on_key(void *context, const char *section, const char *key, const char *value) {
    static const char *const keys[] = {"aws_access_key_id",
                                       "aws_secret_access_key",
                                       "aws_session_token",
                                       "region",
                                       "endpoint_url",
                                       "ca_bundle",
                                       NULL};
    Profile *profile = context;
    AwsSettings *found = &profile->found;
    const char **members[] = {&found->key_id, &found->secret_key, &found->session_token,
                              &found->region, &found->endpoint,   &found->ca_file};
    int index = name_index(keys, key);

    if (!streq(section, profile->section))
        return true;
    profile->exists = true;
    if (index >= 0 && *value && !*members[index])
        *members[index] = arena_strdup(profile->arena, value);
    return true;
}

static void read_profile(Profile *profile, const char *path_variable, const char *name) {
    const char *path =
        variable(path_variable)
            ?: arena_printf(profile->arena, "%s/.aws/%s", variable("HOME") ?: "", name);

    ini_allow_multiline = ini_allow_inline_comments = ini_stop_on_first_error = false;
    ini_max_line = LONGEST_LINE;
    if (path && profile->section)
        ini_parse(path, on_key, profile);
}

/* A key's three parts come from one place. */
static void take_key(AwsSettings *settings, AwsSettings from) {
    if (settings->key_id)
        return;
    settings->key_id = from.key_id;
    settings->secret_key = from.secret_key;
    settings->session_token = from.session_token;
}

/* They go into headers, where a line break would start another. */
static bool is_one_word(const char *text) {
    for (; text && *text; text++)
        if (!isgraph((unsigned char)*text))
            return false;
    return true;
}

int aws_settings_complete(AwsSettings *settings, Arena *arena, Buffer *problem) {
    const char *chosen = variable("AWS_PROFILE"), *name = chosen ?: "default";
    Profile profile = {.section = name, .arena = arena};
    const AwsSettings *found = &profile.found;

    read_profile(&profile, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    if (!streq(name, "default"))
        profile.section = arena_printf(arena, "profile %s", name);
    read_profile(&profile, "AWS_CONFIG_FILE", "config");

    take_key(settings,
             (AwsSettings){variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                           variable("AWS_SESSION_TOKEN")});
    take_key(settings, *found);
    settings->region = settings->region ?: variable("AWS_REGION") ?: variable("AWS_DEFAULT_REGION") ?: found->region ?: DEFAULT_REGION;
    settings->endpoint = settings->endpoint ?: variable("AWS_ENDPOINT_URL_S3") ?: variable("AWS_ENDPOINT_URL") ?: found->endpoint;
    settings->ca_file = settings->ca_file ?: variable("AWS_CA_BUNDLE") ?: found->ca_file;

    if (chosen && !profile.exists)
        buffer_add_string(problem, "neither of AWS's files has the profile that AWS_PROFILE names");
    else if (settings->key_id && !settings->secret_key)
        buffer_add_string(problem, "there is an AWS access key, but no secret key for it");
    else if (!is_one_word(settings->key_id) || !is_one_word(settings->session_token) ||
             !is_one_word(settings->region))
        buffer_add_string(problem, "an AWS access key, session token or region must be one word");
    else
        return 0;
    return -EINVAL;
}

typedef struct Hex {
    char text[DIGEST_HEX_SIZE];
} Hex;

static Hex hex_of(Digest digest) {
    Hex hex;

    bytes_to_hex(digest_bytes(&digest), hex.text);
    return hex;
}

static Digest hmac(Bytes key, const char *text) {
    Digest digest = {0};

    HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)text, strlen(text), digest.bytes,
         NULL);
    return digest;
}

/* The secret is narrowed by each part of the scope in turn, and then signs the text. */
static Hex signature_of(const char *text, const AwsSettings *settings, const char *day) {
    _cleanup_(buffer_deinit) Buffer secret = {0};
    const char *rest[] = {settings->region, "s3", "aws4_request", text};

    buffer_printf(&secret, "AWS4%s", settings->secret_key);

    Digest key = hmac(buffer_bytes(&secret), day);
    for (size_t i = 0; i < ARRAY_SIZE(rest); i++)
        key = hmac(digest_bytes(&key), rest[i]);
    return hex_of(key);
}

int aws_sign(Strings *headers, const AwsSettings *settings, const char *method, const char *host,
             const char *path, Bytes body, Arena *arena) {
    _cleanup_(buffer_deinit) Buffer lines = {0}, request = {0}, text = {0};
    const char *token = settings->session_token;
    const char *names = token ? "host;x-amz-content-sha256;x-amz-date;x-amz-security-token"
                              : "host;x-amz-content-sha256;x-amz-date";
    char day[sizeof "20010203"], moment[sizeof "20010203T040506Z"];
    Hex content = hex_of(digest_of(body));
    struct tm now;

    gmtime_r(&(time_t){time(NULL)}, &now);
    (void)strftime(day, sizeof day, "%Y%m%d", &now);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &now);

    buffer_printf(&lines, "host:%s\nx-amz-content-sha256:%s\nx-amz-date:%s\n", host, content.text,
                  moment);
    if (token)
        buffer_printf(&lines, "x-amz-security-token:%s\n", token);
    buffer_printf(&request, "%s\n%s\n\n%s\n%s\n%s", method, path, buffer_string(&lines), names,
                  content.text);
    buffer_printf(&text, "AWS4-HMAC-SHA256\n%s\n%s/%s/s3/aws4_request\n%s", moment, day,
                  settings->region, hex_of(digest_of(buffer_bytes(&request))).text);
    buffer_printf(&lines,
                  "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s/%s/s3/aws4_request, "
                  "SignedHeaders=%s, Signature=%s\n",
                  settings->key_id, day, settings->region, names,
                  signature_of(buffer_string(&text), settings, day).text);

    for (Bytes rest = buffer_bytes(&lines), line; bytes_next_line(&rest, &line);) {
        const char **header = array_push(arena, headers);
        const char *copy = arena_copy(arena, line);

        if (!header || !copy)
            return -ENOMEM;
        *header = copy;
    }
    return lines.failed || request.failed || text.failed ? -ENOMEM : 0;
}
