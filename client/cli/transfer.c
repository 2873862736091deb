/*
 * nvvmc keygen, export and import. The daemon signs and checks the entries; the file only frames
 * them, with a count at its end so that a cut is noticed:
 *
 *   export := "NVMX" version:u32 (size:u32 signed_entry)* 0:u32 count:u64      (version 1)
 */

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "client/cli/arguments.h"
#include "client/cli/cli.h"
#include "client/cli/output.h"
#include "client/lib/start.h"
#include "protocol/base/io.h"
#include "protocol/message.h"

#define MAGIC "NVMX"
#define VERSION 1
#define BATCH_BYTES MIB
#define BATCH_ENTRIES 1024

DEFINE_CLEANUP(FILE *, fclose)

static const Option json_option[] = {{{"--json"}, .help = "report as JSON"}};

/* Returns the one operand, or NULL after complaining. The only option there can be is --json. */
static const char *parse(const Usage *usage, int argc, char **argv, bool *as_json, Arena *arena) {
    const char *path = NULL;
    size_t operands = 0;
    Arguments arguments;
    int index;

    arguments_init(&arguments, usage, argc, argv, arena);
    while ((index = arguments_next(&arguments)) != ARGUMENT_END && index != ARGUMENT_WRONG) {
        *as_json |= index != ARGUMENT_OPERAND;
        operands += index == ARGUMENT_OPERAND;
        path = index == ARGUMENT_OPERAND ? arguments.value : path;
    }
    if (index == ARGUMENT_WRONG)
        complain(EXIT_USAGE, "%s", arguments.value);
    else if (operands != 1)
        complain(EXIT_USAGE, "%s needs one file; see `nvvmc %s --help`", argv[0], argv[0]);
    else
        return path;
    return NULL;
}

int keygen_main(int argc, char **argv) {
    static const Usage usage = {
        .synopsis = "FILE",
        .description = "Writes a new signing key to FILE, for `nvvmd --remote-key`, and its public "
                       "key to FILE.pub\nand standard output, for `nvvmd --remote-trust`."};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    const char *path = parse(&usage, argc, argv, &(bool){false}, &arena);

    if (!path)
        return EXIT_USAGE;
    if (streq(path, "-"))
        return complain(EXIT_USAGE, "a key goes to a file, not to standard output");

    /* Only the daemon has libcrypto, which would slow every start of this program. */
    const char *daemon = daemon_program(&arena);

    execlp(daemon, daemon, "--keygen", path, NULL);
    return complain(EXIT_SERVICE, "cannot run %s: %s", daemon, strerror(errno));
}

static int report(bool as_json, const char *json, const char *sentence) {
    return print_bytes(bytes_of_string(as_json ? json : sentence));
}

static int write_piece(int fd, Buffer *piece) {
    int r = piece->failed ? -ENOMEM : write_all(fd, buffer_bytes(piece));

    buffer_truncate(piece, 0);
    return r < 0 ? complain(EXIT_SERVICE, "cannot write the export: %s", strerror(-r)) : EXIT_DONE;
}

/* Adds one reply's entries. `request` becomes the next one's metadata, or empty at the end. */
static int fetch_page(Buffer *request, Buffer *piece, uint64_t *count) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        ask_daemon(NVVMC_EXPORT, buffer_string(request), 0);
    _cleanup_(cJSON_Deletep) cJSON *json = reply_to_json(reply);
    ControlRequest next = {.cursor = cJSON_GetStringValue(json_member(json, "cursor"))};
    const void *entry;

    for (size_t i = 0, size; (entry = nvvmc_reply_blob(reply, i, &size)); i++, (*count)++) {
        buffer_add_u32(piece, (uint32_t)size);
        buffer_add(piece, BYTES(entry, size));
    }
    buffer_truncate(request, 0);
    if (next.cursor && schema_encode(&control_request_schema, &next, request) < 0)
        die_of_memory();
    return reply_exit_code(reply);
}

static int write_export(int fd, uint64_t *count) {
    _cleanup_(buffer_deinit) Buffer request = {0}, piece = {0};

    buffer_add_string(&piece, MAGIC);
    buffer_add_u32(&piece, VERSION);
    do {
        int code = fetch_page(&request, &piece, count) ?: write_piece(fd, &piece);

        if (code != EXIT_DONE)
            return code;
    } while (request.size > 0);
    buffer_add_u32(&piece, 0);
    buffer_add_u64(&piece, *count);
    return write_piece(fd, &piece);
}

/* By way of a temporary file, since a cache can be larger than memory. */
static int export_to_file(const char *path, uint64_t *count) {
    _cleanup_(fclosep) FILE *spool = tmpfile();

    if (!spool)
        return complain(EXIT_SERVICE, "cannot make a temporary file: %s", strerror(errno));

    int code = write_export(fileno(spool), count);

    if (code != EXIT_DONE)
        return code;

    size_t size = (size_t)lseek(fileno(spool), 0, SEEK_END);
    void *content = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(spool), 0);
    int r = content == MAP_FAILED ? -errno : output_write(path, BYTES(content, size));

    return r < 0 ? complain(EXIT_SERVICE, "cannot write %s: %s", path, strerror(-r)) : EXIT_DONE;
}

int export_main(int argc, char **argv) {
    static const Usage usage = {
        "[--json] FILE",
        "Writes the disk cache to FILE, or with - to standard output, signed by the daemon's key.",
        json_option, 1};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    bool as_json = false;
    uint64_t count = 0;
    const char *path = parse(&usage, argc, argv, &as_json, &arena);

    if (!path)
        return EXIT_USAGE;
    if (streq(path, "-") && (as_json || isatty(STDOUT_FILENO)))
        return complain(EXIT_USAGE, "an export to standard output is binary: redirect it, and "
                                    "leave out --json");
    if (streq(path, "-"))
        return write_export(STDOUT_FILENO, &count);
    return export_to_file(path, &count)
               ?: report(
                      as_json,
                      arena_printf(&arena, "{\"status\":\"ok\",\"exported\":%" PRIu64 "}\n", count),
                      arena_printf(&arena, "Entries exported: %" PRIu64 "\n", count));
}

typedef struct Import {
    int fd;
    const char *flaw; /* of the file: why reading stopped early */
    uint64_t count;
    double imported, rejected, untrusted, foreign;

    /* The entries that are read but not sent. */
    Arena arena;
    struct iovec batch[BATCH_ENTRIES];
    size_t batch_count, batch_bytes;
} Import;

/* No bytes once the file has a flaw. */
static Reader read_part(Import *import, size_t size) {
    void *data = import->flaw ? NULL : arena_alloc(&import->arena, size);
    int r = data ? read_exactly(import->fd, data, size) : 0;

    if (r < 0)
        import->flaw = r == -ECONNRESET ? "the file is cut short" : strerror(-r);
    return (Reader){.rest = BYTES(data, import->flaw ? 0 : size)};
}

static void read_header(Import *import) {
    Reader header = read_part(import, strlen(MAGIC) + sizeof(uint32_t));

    if (import->flaw)
        return;
    if (!bytes_start_with(reader_bytes(&header, strlen(MAGIC)), MAGIC))
        import->flaw = "this is not a file from `nvvmc export`";
    else if (reader_u32(&header) != VERSION)
        import->flaw = "the file is damaged, or from a later version of nvvmd";
}

/* False at the end. */
static bool read_entry(Import *import) {
    Reader prefix = read_part(import, sizeof(uint32_t));
    uint32_t size = reader_u32(&prefix);

    if (size > FRAME_MAX_BODY / 2)
        import->flaw = "the file is damaged";
    if (size == 0)
        return false;

    Bytes entry = read_part(import, size).rest;

    if (import->flaw)
        return false;
    import->batch[import->batch_count++] = (struct iovec){(void *)entry.data, entry.size};
    import->batch_bytes += entry.size;
    import->count++;
    return true;
}

static void read_trailer(Import *import) {
    Reader trailer = read_part(import, sizeof(uint64_t));

    if (!import->flaw &&
        (reader_u64(&trailer) != import->count || read(import->fd, &(char){0}, 1) != 0))
        import->flaw = "the file is damaged";
}

static int send_batch(Import *import) {
    _cleanup_(nvvmc_client_freep) NvvmcClient *client = new_client(0);
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        nvvmc_command(client, NVVMC_IMPORT, NULL, import->batch, import->batch_count);
    _cleanup_(cJSON_Deletep) cJSON *json = reply_to_json(reply);

    import->imported += json_number(json, "imported");
    import->rejected += json_number(json, "rejected");
    import->untrusted += json_number(json, "untrusted");
    import->foreign += json_number(json, "foreign");
    import->batch_count = import->batch_bytes = 0;
    arena_deinit(&import->arena);
    import->arena = CLI_ARENA;
    return reply_exit_code(reply);
}

/* Each entry stands on its own signature, so those before a flaw are still worth having. */
static int send_entries(Import *import) {
    int code = EXIT_DONE;

    while (code == EXIT_DONE && read_entry(import))
        if (import->batch_count == BATCH_ENTRIES || import->batch_bytes >= BATCH_BYTES)
            code = send_batch(import);
    if (code != EXIT_DONE)
        return code;
    read_trailer(import);
    return import->batch_count > 0 ? send_batch(import) : EXIT_DONE;
}

static int complain_of_losses(const Import *import, const char *path) {
    double damaged = import->rejected - import->untrusted - import->foreign;

    if (import->untrusted > 0)
        complain(0, "%s: signed by a key that the daemon does not trust (see --remote-trust): %.0f",
                 path, import->untrusted);
    if (import->foreign > 0)
        complain(0, "%s: of a namespace that the daemon does not have: %.0f", path,
                 import->foreign);
    if (damaged > 0)
        complain(0, "%s: damaged, too large, or from a later version: %.0f", path, damaged);
    if (import->flaw)
        complain(0, "%s: %s", path, import->flaw);
    return import->flaw || import->rejected > 0 ? EXIT_REFUSED : EXIT_DONE;
}

int import_main(int argc, char **argv) {
    static const Usage usage = {
        "[--json] FILE",
        "Adds to the cache what trusted keys have signed in an export; - is standard input.",
        json_option, 1};
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    bool as_json = false;
    const char *path = parse(&usage, argc, argv, &as_json, &arena);

    if (!path)
        return EXIT_USAGE;

    _cleanup_close_ int fd =
        streq(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    Import import = {.fd = fd, .flaw = fd < 0 ? strerror(errno) : NULL, .arena = CLI_ARENA};

    read_header(&import);

    int code = send_entries(&import) ?: complain_of_losses(&import, path);

    arena_deinit(&import.arena);
    if (code == EXIT_SERVICE)
        return code;
    return report(as_json,
                  arena_printf(&arena, "{\"status\":\"%s\",\"imported\":%.0f,\"rejected\":%.0f}\n",
                               status_names[code ? STATUS_INVALID_INPUT : STATUS_OK],
                               import.imported, import.rejected),
                  arena_printf(&arena, "Entries imported: %.0f; rejected: %.0f\n", import.imported,
                               import.rejected))
               ?: code;
}
