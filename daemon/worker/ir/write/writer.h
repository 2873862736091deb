#pragma once

/*
 * What the files of this folder share. With typed pointers, every pointer value is an i8 pointer
 * into its address space, and is cast where an instruction needs to know the pointee.
 */

#include <llvm-c/DebugInfo.h>

#include "daemon/worker/formats/legend.h"
#include "daemon/worker/ir/map.h"
#include "daemon/worker/ir/unit.h"

#define KEPT_METADATA_COUNT 12

/* What holds for all parts of a module. */
typedef struct Source {
    Unit *unit;
    const char *layout;
    bool typed, full_debug, has_placeholders;
    Map used;        /* the members of llvm.used */
    Map annotations; /* symbol -> Values, its nodes in nvvm.annotations */
    Map intrinsics;  /* declaration -> its row in the table */
    unsigned metadata_kinds[KEPT_METADATA_COUNT];
    const char *refusal;
    LLVMValueRef culprit;
} Source;

typedef struct WrittenGlobal {
    LLVMValueRef global;
    const char *name, *type; /* of what it points at */
    bool is_root;
} WrittenGlobal;

typedef struct MetadataNode {
    LLVMMetadataRef metadata;
    bool distinct;
} MetadataNode;

/* Writes one part. */
typedef struct Writer {
    Source *source;
    Unit *unit;
    Arena arena;
    bool typed;
    LLVMValueRef place; /* the symbol or instruction being written */

    Buffer *out; /* one of the sections, which are joined in this order */
    Buffer types, variables, functions, declarations, metadata;

    Map type_texts, symbol_of, node_numbers;
    ARRAY(WrittenGlobal *) symbols;
    ARRAY(MetadataNode) nodes;
    Strings declared;    /* intrinsics */
    Strings annotations; /* nodes of nvvm.annotations */
    unsigned struct_count, renamed_count;

    Map locals; /* argument, block or instruction -> its number */
    unsigned temporary_count;
    bool has_lines; /* the current function */

    LLVMMetadataRef compile_unit; /* stands for them all */
    ARRAY(LLVMMetadataRef) debug_variables;

    Legend legend;
    Map line_numbers; /* file -> Map from a line to its placeholder */
} Writer;

/* An operand, perhaps a pointer that is cast for one use. */
typedef struct TypedPointer {
    const char *type; /* NULL without a cast */
    LLVMValueRef value;
    unsigned temporary; /* that holds the cast, or 0 */
} TypedPointer;

/*
 * Appends to the current section. A directive is $ and a letter:
 *   s string    u unsigned    i int64_t    q Bytes, quoted
 *   T type      V value       O value after its type    A const TypedPointer *, after its type
 *   B block     M metadata    N the number of a local value
 */
void put(Writer *w, const char *format, ...);
/* The same, into a string. */
const char *text_of(Writer *w, const char *format, ...);
/* Records the first thing that cannot be said. Writing goes on, and its result is thrown away. */
_printf_(2, 3) void refuse(Writer *w, const char *format, ...);

/* value.c */
const char *written_type(Writer *w, LLVMTypeRef type);
/* The type of a pointer or a vector of them, with another pointee than i8. */
const char *pointer_text(Writer *w, LLVMTypeRef pointer, const char *pointee);
void put_value(Writer *w, LLVMValueRef value);
/* May write an instruction, so it must come before the line that uses the address. */
TypedPointer address_of(Writer *w, LLVMValueRef pointer, const char *pointee);
const char *address_type(Writer *w, const TypedPointer *address);
/* After a space, and without its type. */
void put_bare_address(Writer *w, const TypedPointer *address);
/* What a getelementptr instruction or constant points at. */
LLVMTypeRef indexed_type(LLVMValueRef gep);
/* The keyword of a cast or binary operator, or NULL. */
const char *operator_name(LLVMOpcode opcode);

/* write.c. A symbol is written once it has been asked for. */
const WrittenGlobal *symbol_of(Writer *w, LLVMValueRef global);

/* instruction.c */
void write_body(Writer *w, LLVMValueRef function);
/* Starts a line, with the instruction's name if it has a value. */
void put_result(Writer *w, LLVMValueRef instruction);
void put_fast_math(Writer *w, LLVMValueRef instruction);

/* call.c */
void write_call(Writer *w, LLVMValueRef call);
/* The type of a function, or of the one that a call expects. */
const char *signature_text(Writer *w, LLVMValueRef holder, LLVMTypeRef type);
const char *parameter_text(Writer *w, LLVMValueRef holder, unsigned index, LLVMTypeRef type);

/* attribute.c. A holder is a function or a call. */
void put_function_attributes(Writer *w, LLVMValueRef holder);
/* Those of a parameter or result on which caller and callee must agree. */
void put_passing_attributes(Writer *w, LLVMValueRef holder, LLVMAttributeIndex index);
/* Those, and what the function may assume of the value. */
void put_value_attributes(Writer *w, LLVMValueRef function, LLVMAttributeIndex index);
void add_annotations(Writer *w, const WrittenGlobal *symbol);

/* intrinsic.c */
void write_intrinsic(Writer *w, LLVMValueRef call);
/* Declares a function once, given all that follows "declare". */
void declare(Writer *w, const char *declaration);

/* metadata.c */
void put_metadata(Writer *w, LLVMMetadataRef metadata);
/* Ends an instruction's line with its attachments. */
void end_instruction(Writer *w, LLVMValueRef instruction);
unsigned node_number(Writer *w, LLVMMetadataRef metadata, bool distinct);
void write_metadata(Writer *w);

/* placeholder.c. */
const char *placeholder_for_name(Writer *w, const char *name);
/* These give the value itself unless the text has placeholders. A column takes its line's. */
unsigned placeholder_for_line(Writer *w, LLVMMetadataRef scope, unsigned line);
unsigned placeholder_for_column(Writer *w, unsigned line, unsigned column);
const char *placeholder_for_field(Writer *w, LLVMMetadataRef node, const char *name,
                                  const char *value);

/* debug.c */
bool debug_node_is_known(LLVMMetadataRef node);
void put_debug_node(Writer *w, MetadataNode node);
void put_compile_unit(Writer *w);
void put_variable_debug_info(Writer *w, LLVMValueRef variable);
void write_debug_records(Writer *w, LLVMValueRef instruction);

static inline bool is_pointer(LLVMTypeRef type) {
    return type_is(type, LLVMPointerTypeKind);
}

static inline LLVMValueRef metadata_value(const Writer *w, LLVMMetadataRef metadata) {
    return LLVMMetadataAsValue(w->unit->context, metadata);
}
