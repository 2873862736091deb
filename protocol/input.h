#pragma once

/* One input of a request or a job. Its bytes travel as the blob of the same index. */

#include "protocol/schema.h"

typedef enum InputKind {
    INPUT_UNKNOWN, /* in a request: tell by content */
    INPUT_IR,      /* bitcode or text */
    INPUT_PTX,
    INPUT_CUBIN,
    INPUT_LTOIR,
    INPUT_FATBIN,
    INPUT_OBJECT, /* a host object with device code in it */
    INPUT_ARCHIVE,
    INPUT_LIBDEVICE, /* no bytes: stands for the toolkit's own */
} InputKind;

/*
 * The drop-in ptxas names its PTX with this and a hash of the times of its source files. Those are
 * then in the key, so only for a raw input of such a name may ptxas look at the files.
 */
#define INPUT_TIMED_PREFIX "nvvmd-"

typedef struct Input {
    const char *name;
    InputKind kind;
    bool lazy;
    const char *arch; /* only in a pack job */
    Bytes data;
} Input;

typedef ARRAY(Input) Inputs;

extern const char *const input_kind_names[];
extern const Schema input_schema;

static inline bool input_is_ir(const Input *input) {
    return input->kind == INPUT_IR || input->kind == INPUT_LIBDEVICE;
}

/* Looks at the start of the data only. Text that is not PTX counts as IR: its parser will judge. */
InputKind input_kind_of(Bytes data);
/* Gives each input its blob. -EBADMSG if the counts differ. */
int inputs_attach(Inputs *inputs, const BytesList *blobs);
int inputs_blobs(const Inputs *inputs, BytesList *blobs, Arena *arena);
