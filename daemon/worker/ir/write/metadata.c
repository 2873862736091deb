/*
 * Metadata. None of it changes what code means, so only the kinds that make code faster and that
 * LLVM 7 reads are kept. A node gets its number when first mentioned, and is written at the end.
 */

#include "daemon/worker/ir/write/writer.h"

/* NVVM IR 2.0 with debug metadata 3.1, which every libNVVM from 12.4 on takes. */
#define NVVM_IR_VERSION "!{i32 2, i32 0, i32 3, i32 1}"
#define COMPILE_UNIT_NUMBER 0

static const char *const kept_metadata[KEPT_METADATA_COUNT] = {
    "tbaa",  "tbaa.struct", "alias.scope", "noalias", "invariant.load", "nontemporal",
    "range", "nonnull",     "align",       "fpmath",  "prof",           "llvm.loop",
};

unsigned node_number(Writer *w, LLVMMetadataRef metadata, bool distinct) {
    if (LLVMGetMetadataKind(metadata) == LLVMDICompileUnitMetadataKind) {
        w->compile_unit = w->compile_unit ?: metadata;
        return COMPILE_UNIT_NUMBER;
    }

    MapValue *number = map_slot(&w->arena, &w->node_numbers, metadata);

    if (!number->number) {
        *array_push(&w->arena, &w->nodes) = (MetadataNode){metadata, distinct};
        number->number = w->nodes.count;
    }
    return (unsigned)number->number;
}

/* LLVM-C hands out a tuple of one constant as that constant. */
static bool is_tuple(LLVMMetadataRef metadata) {
    LLVMMetadataKind kind = LLVMGetMetadataKind(metadata);

    return kind == LLVMMDTupleMetadataKind || kind == LLVMConstantAsMetadataMetadataKind;
}

void put_metadata(Writer *w, LLVMMetadataRef metadata) {
    if (metadata && (is_tuple(metadata) || debug_node_is_known(metadata)))
        put(w, "!$u", node_number(w, metadata, false));
    else
        put(w, "null");
}

/* LLVM 7 takes a word in a list of branch weights for a weight, and has no use for the others. */
static bool is_left_out(Values tuple, size_t index) {
    LLVMValueRef operand = tuple.items[index];

    if (bytes_equal(metadata_string(tuple.items[0]), bytes_of_string("branch_weights")))
        return index > 0 && !LLVMIsAConstantInt(operand);
    if (!operand || LLVMIsAConstant(operand) || LLVMIsAMDString(operand))
        return false;

    LLVMMetadataRef metadata = LLVMValueAsMetadata(operand);
    LLVMMetadataKind kind = LLVMGetMetadataKind(metadata);

    return kind == LLVMDILocationMetadataKind || kind == LLVMDILabelMetadataKind ||
           kind == LLVMDIImportedEntityMetadataKind;
}

static void put_tuple(Writer *w, LLVMValueRef tuple) {
    Values operands = node_operands(&w->arena, tuple);
    const char *separator = "";

    /* Loops and alias scopes name themselves first, so that no two are merged. */
    put(w, operands.items[0] == tuple ? "distinct !{" : "!{");
    for (size_t i = 0; i < operands.count; i++) {
        LLVMValueRef operand = operands.items[i];

        if (is_left_out(operands, i))
            continue;
        put(w, TAKE(separator, ", "));
        if (!operand)
            put(w, "null");
        else if (LLVMIsAMDString(operand))
            put(w, "!$q", metadata_string(operand));
        else if (LLVMIsAConstantInt(operand) || LLVMIsAConstantFP(operand))
            put(w, "$O", operand);
        else
            put(w, "$M", LLVMIsAConstant(operand) ? NULL : LLVMValueAsMetadata(operand));
    }
    put(w, "}");
}

static bool keeps_attachment(const Writer *w, LLVMValueRef instruction, const char *kind) {
    if (streq(kind, "prof"))
        return LLVMIsATerminatorInst(instruction) || LLVMIsASelectInst(instruction);
    /* Without !noundef, breaking one of these gives poison, where LLVM 7 takes it for impossible.
     */
    if (streq(kind, "range") || streq(kind, "nonnull") || streq(kind, "align"))
        return LLVMIsALoadInst(instruction) &&
               LLVMGetMetadata(instruction, metadata_kind(w->unit, "noundef")) &&
               !type_is(LLVMTypeOf(instruction), LLVMVectorTypeKind);
    return true;
}

static void put_attachments(Writer *w, LLVMValueRef instruction) {
    Source *source = w->source;
    size_t count;
    LLVMValueMetadataEntry *entries =
        LLVMInstructionGetAllMetadataOtherThanDebugLoc(instruction, &count);

    for (size_t i = 0; i < ARRAY_SIZE(kept_metadata); i++) {
        const char *kind = kept_metadata[i];

        if (!source->metadata_kinds[i])
            source->metadata_kinds[i] = metadata_kind(w->unit, kind);
        for (unsigned j = 0; j < count; j++)
            if (LLVMValueMetadataEntriesGetKind(entries, j) == source->metadata_kinds[i] &&
                keeps_attachment(w, instruction, kind))
                put(w, ", !$s $M", kind, LLVMValueMetadataEntriesGetMetadata(entries, j));
    }
    LLVMDisposeValueMetadataEntries(entries);
}

void end_instruction(Writer *w, LLVMValueRef instruction) {
    if (LLVMHasMetadata(instruction)) {
        if (w->has_lines && LLVMInstructionGetDebugLoc(instruction))
            put(w, ", !dbg $M", LLVMInstructionGetDebugLoc(instruction));
        put_attachments(w, instruction);
    }
    put(w, "\n");
}

static void write_nodes(Writer *w, size_t *written) {
    while (*written < w->nodes.count) {
        MetadataNode node = w->nodes.items[(*written)++];

        put(w, "!$u = ", (unsigned)*written);
        if (is_tuple(node.metadata))
            put_tuple(w, metadata_value(w, node.metadata));
        else
            put_debug_node(w, node);
        put(w, "\n");
    }
}

/* Named metadata can only refer to nodes by number. */
static void write_named(Writer *w, const char *name, const Strings *nodes, size_t *written) {
    unsigned first = (unsigned)*written + 1;

    array_foreach (node, nodes)
        put(w, "!$u = $s\n", (unsigned)++*written, *node);
    put(w, "!$s = !{", name);
    for (unsigned number = first; number <= *written; number++)
        put(w, number > first ? ", !$u" : "!$u", number);
    put(w, "}\n");
}

static void write_named_node(Writer *w, const char *name, const char *node, size_t *written) {
    write_named(w, name, &(Strings){.items = &node, .count = 1}, written);
}

void write_metadata(Writer *w) {
    size_t written = 0;

    w->out = &w->metadata;
    put(w, "\n");
    write_nodes(w, &written);
    if (w->compile_unit) {
        put(w, "!llvm.dbg.cu = !{!$u}\n!$u = ", COMPILE_UNIT_NUMBER, COMPILE_UNIT_NUMBER);
        put_compile_unit(w);
        write_nodes(w, &written);
        write_named_node(w, "llvm.module.flags", "!{i32 2, !\"Debug Info Version\", i32 3}",
                         &written);
    }
    write_named(w, "nvvm.annotations", &w->annotations, &written);
    write_named_node(w, "nvvmir.version", NVVM_IR_VERSION, &written);
}
