#pragma once

/*
 * All that a result depends on besides its key: the files that were read, the paths that were found
 * or found missing, and facts. Files count by content. A stamp only saves reading one again, or
 * looking into a folder for what has to stay absent.
 *
 *   dependencies := (kind:u8 FileStamp? name NUL value NUL)*
 *
 * The facts come first. Then each folder is followed by the names in it. Files and folders have a
 * stamp, in this machine's byte order: another machine's matches no file either way.
 */

#include "client/launcher/fact.h"
#include "client/launcher/session.h"
#include "protocol/file_hash.h"

/* These follow the facts. */
enum { DEPENDS_ON_FOLDER = FACT_COUNT, DEPENDS_ON_FILE, DEPENDS_ON_PRESENT, DEPENDS_ON_ABSENT };

typedef struct Dependency {
    uint8_t kind;
    const char *folder, *name;
    const char *value; /* NULL until it is sealed */
    FileStamp stamp;
    bool is_stream; /* how it was read; not stored */
} Dependency;

typedef struct Dependencies {
    Session *session;
    Environment environment;
    ARRAY(Dependency) list;
    const char *uncheckable; /* why no later call could tell whether the result still holds */
    bool restamped;          /* a check has found the same content under a new stamp */
} Dependencies;

const char *dependency_path(const Dependency *dependency, Arena *arena);

void dependencies_add_fact(Dependencies *dependencies, Fact fact, const char *name);
/* `stamp` is the file's from before it was read. */
Dependency *dependencies_add_file(Dependencies *dependencies, const char *path, FileStamp stamp);
void dependencies_add_lookup(Dependencies *dependencies, const char *path, bool found);
void dependencies_add_all(Dependencies *dependencies, const Dependencies *more);
/* For a result that has messages. */
void dependencies_add_message_style(Dependencies *dependencies);

/* Hashes the files and sorts the list. One that has changed since it was read is uncheckable. */
void dependencies_seal(Dependencies *dependencies);
/* Without stamps, equal dependencies give equal bytes on any machine. */
void dependencies_encode(const Dependencies *dependencies, bool with_stamps, Buffer *bytes);

/* Borrows the bytes. Returns what no longer holds, for people, or NULL. */
const char *dependencies_check(Dependencies *dependencies, Bytes encoded);
