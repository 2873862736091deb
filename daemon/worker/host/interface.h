#pragma once

/*
 * What a program can reach in a device module, and what it calls each thing in C. The cubin says
 * what exists and how large it is. IR and PTX inputs add types, and where they have none of the
 * right size, a value is a struct of bytes.
 *
 * A host name is the device's name and a suffix, so that it is never a keyword or one of libc's.
 */

#include "daemon/worker/host/c_type.h"
#include "daemon/worker/job.h"

#define STUB_SUFFIX "_stub"
#define SHADOW_SUFFIX "_symbol"
#define MANAGED_SUFFIX "_managed"
#define GEOMETRY_SUFFIX "_geometry"
#define READ_MODE_SUFFIX "_read_mode"

typedef enum SymbolKind {
    SYMBOL_KERNEL,
    SYMBOL_DEVICE,
    SYMBOL_CONSTANT,
    SYMBOL_MANAGED,
    SYMBOL_TEXTURE,
    SYMBOL_SURFACE,
} SymbolKind;

typedef struct Slot {
    uint64_t size;
    CType type;       /* without a base until a source gives one */
    const char *name; /* a parameter's, or NULL */
} Slot;

typedef struct DeviceSymbol {
    SymbolKind kind;
    const char *name, *identifier;
    bool weak;      /* other modules may have the same, as with a template's instance */
    bool local;     /* not visible in the cubin */
    bool described; /* an input defines it */
    bool hidden;    /* that input keeps it from the host */
    Slot value;     /* a variable's */
    ARRAY(Slot) parameters;
} DeviceSymbol;

typedef struct Interface {
    Job *job;
    ARRAY(DeviceSymbol) symbols; /* sorted by name */
    CTypes types;
} Interface;

/* From an embed job's inputs. Returns 0, or what job_fail() returns. */
int interface_read(Interface *interface, Job *job);
DeviceSymbol *interface_find(const Interface *interface, const char *name);

static inline bool symbol_is_reference(const DeviceSymbol *symbol) {
    return symbol->kind == SYMBOL_TEXTURE || symbol->kind == SYMBOL_SURFACE;
}

static inline void slot_offer_type(Slot *slot, CType type) {
    if (type.size == slot->size)
        slot->type = type;
}

/* Both describe the symbols that the input defines. */
int interface_add_ir(Interface *interface, const Input *input);
void interface_add_ptx(Interface *interface, Bytes ptx);

/* Both add an output to the job. */
int host_object_write(const Interface *interface, Bytes fatbin);
void host_header_write(const Interface *interface);
