/* Calls to intrinsics, spelled as intrinsics.c says. A reader gives its own their attributes. */

#include "daemon/worker/ir/intrinsics.h"
#include "daemon/worker/ir/layout.h"
#include "daemon/worker/ir/write/writer.h"

void declare(Writer *w, const char *declaration) {
    if (strings_contain(&w->declared, declaration))
        return;
    *array_push(&w->arena, &w->declared) = declaration;
    buffer_printf(&w->declarations, "declare %s\n", declaration);
}

/* llvm.memcpy.p0.p3.i64 was llvm.memcpy.p0i8.p3i8.i64. */
static const char *name_with_pointees(Writer *w, const char *name) {
    for (const char *at = name; (at = strstr(at, ".p")); at++) {
        size_t digits = strspn(at + 2, "0123456789");
        const char *end = at + 2 + digits;

        if (digits && (!*end || *end == '.'))
            return text_of(w, "$si8$s", arena_copy(&w->arena, BYTES(name, (size_t)(end - name))),
                           name_with_pointees(w, end));
    }
    return name;
}

static void write_named_call(Writer *w, LLVMValueRef call, const char *name, unsigned count) {
    const char *types = "";

    for (unsigned i = 0; i < count; i++)
        types = text_of(w, i ? "$s, $T" : "$s$T", types, LLVMTypeOf(LLVMGetOperand(call, i)));
    if (w->typed)
        name = name_with_pointees(w, name);
    declare(w, text_of(w, "$T @$s($s)", LLVMTypeOf(call), name, types));

    put_result(w, call);
    put(w, "call");
    put_fast_math(w, call);
    put(w, " $T @$s(", LLVMTypeOf(call), name);
    for (unsigned i = 0; i < count; i++) {
        LLVMAttributeRef alignment = attribute_at(call, i + 1, "align");

        put(w, i ? ", $T" : "$T", LLVMTypeOf(LLVMGetOperand(call, i)));
        if (alignment)
            put(w, " align $i", LLVMGetEnumAttributeValue(alignment));
        put(w, " $V", LLVMGetOperand(call, i));
    }
    put(w, ")");
    end_instruction(w, call);
}

static void write_lifetime(Writer *w, LLVMValueRef call, const char *name) {
    LLVMValueRef alloca = LLVMIsAAllocaInst(LLVMGetOperand(call, 0));

    if (!alloca || !LLVMIsAConstantInt(LLVMGetOperand(alloca, 0)))
        return;

    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(w->unit->module);
    uint64_t size = LLVMABISizeOfType(layout, LLVMGetAllocatedType(alloca)) *
                    LLVMConstIntGetZExtValue(LLVMGetOperand(alloca, 0));
    const char *callee = text_of(w, "void @llvm.lifetime.$s.p0$s",
                                 strstr(name, "start") ? "start" : "end", w->typed ? "i8" : "");

    declare(w, text_of(w, "$s(i64, $T)", callee, LLVMTypeOf(alloca)));
    put(w, "  call $s(i64 $i, $O)", callee, size, alloca);
    end_instruction(w, call);
}

/* NVVM IR names a texture or surface twice, once as metadata. */
static void write_handle(Writer *w, LLVMValueRef call) {
    LLVMValueRef variable = LLVMGetOperand(call, LLVMGetNumArgOperands(call) - 1);

    if (!LLVMIsAGlobalVariable(variable))
        return refuse(w, "a handle of something that is no texture or surface");

    const WrittenGlobal *symbol = symbol_of(w, variable);
    const char *type = pointer_text(w, LLVMTypeOf(variable), symbol->type);
    const char *callee = text_of(w, "i64 @llvm.nvvm.texsurf.handle.p1$s", w->typed ? "i64" : "");

    if (!streq(type, w->typed ? "i64 addrspace(1)*" : "ptr addrspace(1)"))
        refuse(w, "a texture or surface of type %s", symbol->type);
    declare(w, text_of(w, "$s(metadata, $s)", callee, type));
    put(w, "  $V = call $s(metadata $s @$s, $s @$s)", call, callee, type, symbol->name, type,
        symbol->name);
    end_instruction(w, call);
}

static const Intrinsic *row_for(Writer *w, LLVMValueRef callee) {
    /* NVVM IR has intrinsics that LLVM never had, such as llvm.nvvm.shfl.sync.i32. */
    static const Intrinsic nvidia_only = {.spelling = SPELL_SAME};
    MapValue *slot = map_slot(w->unit->arena, &w->source->intrinsics, callee);

    if (!LLVMGetIntrinsicID(callee) && startswith(value_name(callee), "llvm.nvvm."))
        return &nvidia_only;
    if (!slot->pointer)
        slot->pointer = (void *)intrinsic_find(value_name(callee));
    return slot->pointer;
}

void write_intrinsic(Writer *w, LLVMValueRef call) {
    LLVMValueRef callee = LLVMGetCalledValue(call);
    const char *name = value_name(callee);
    const Intrinsic *row = row_for(w, callee);
    unsigned count = LLVMGetNumArgOperands(call);

    if (!row)
        return refuse(w, "the intrinsic %s", name);

    switch (row->spelling) {
    case SPELL_BARRIER:
        if (!LLVMIsNull(LLVMGetOperand(call, 0)))
            refuse(w, "this barrier");
        return write_named_call(w, call, "llvm.nvvm.barrier0", 0);
    case SPELL_RENAMED:
        return write_named_call(w, call, text_of(w, "llvm.$s", row->old_name), count);
    case SPELL_SAME:
        return write_named_call(w, call, name, count);

    case SPELL_HANDLE:
        return write_handle(w, call);
    case SPELL_LIFETIME:
        return write_lifetime(w, call, name);
    case SPELL_NOTHING:
        return;
    }
}
