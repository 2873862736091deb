/* Types, constants and operands. */

#include <inttypes.h>
#include <math.h>

#include "daemon/worker/ir/write/writer.h"

const char *operator_name(LLVMOpcode opcode) {
    static const char *const names[] = {
        [LLVMAdd] = "add",
        [LLVMFAdd] = "fadd",
        [LLVMSub] = "sub",
        [LLVMFSub] = "fsub",
        [LLVMMul] = "mul",
        [LLVMFMul] = "fmul",
        [LLVMUDiv] = "udiv",
        [LLVMSDiv] = "sdiv",
        [LLVMFDiv] = "fdiv",
        [LLVMURem] = "urem",
        [LLVMSRem] = "srem",
        [LLVMFRem] = "frem",
        [LLVMShl] = "shl",
        [LLVMLShr] = "lshr",
        [LLVMAShr] = "ashr",
        [LLVMAnd] = "and",
        [LLVMOr] = "or",
        [LLVMXor] = "xor",
        [LLVMTrunc] = "trunc",
        [LLVMZExt] = "zext",
        [LLVMSExt] = "sext",
        [LLVMFPToUI] = "fptoui",
        [LLVMFPToSI] = "fptosi",
        [LLVMUIToFP] = "uitofp",
        [LLVMSIToFP] = "sitofp",
        [LLVMFPTrunc] = "fptrunc",
        [LLVMFPExt] = "fpext",
        [LLVMPtrToInt] = "ptrtoint",
        [LLVMIntToPtr] = "inttoptr",
        [LLVMPtrToAddr] = "ptrtoint",
        [LLVMBitCast] = "bitcast",
        [LLVMAddrSpaceCast] = "addrspacecast",
    };

    return (size_t)opcode < ARRAY_SIZE(names) ? names[opcode] : NULL;
}

static const char *space_text(Writer *w, unsigned space) {
    static const char *const texts[] = {
        [SPACE_GENERIC] = "",
        [SPACE_GLOBAL] = " addrspace(1)",
        [SPACE_SHARED] = " addrspace(3)",
        [SPACE_CONSTANT] = " addrspace(4)",
        [SPACE_LOCAL] = " addrspace(5)",
        [SPACE_TENSOR] = " addrspace(6)",
    };

    if (space < ARRAY_SIZE(texts) && texts[space] && (space != SPACE_TENSOR || !w->typed))
        return texts[space];
    refuse(w, "address space %u", space);
    return "";
}

const char *pointer_text(Writer *w, LLVMTypeRef pointer, const char *pointee) {
    if (!is_pointer(pointer))
        return text_of(w, "<$u x $s>", LLVMGetVectorSize(pointer),
                       pointer_text(w, lane_type(pointer), pointee));

    const char *space = space_text(w, LLVMGetPointerAddressSpace(pointer));

    return w->typed ? text_of(w, "$s$s*", pointee, space) : text_of(w, "ptr$s", space);
}

/* A literal structure stays one, because intrinsics and inline PTX return those. */
static const char *spell_structure(Writer *w, LLVMTypeRef type) {
    unsigned count = LLVMCountStructElementTypes(type);
    bool packed = LLVMIsPackedStruct(type);
    _cleanup_(buffer_deinit) Buffer body = {0};
    Buffer *section = TAKE(w->out, &body);

    put(w, packed ? "<{" : "{");
    for (unsigned i = 0; i < count; i++)
        put(w, i ? ", $T" : "$T", LLVMStructGetTypeAtIndex(type, i));
    put(w, packed ? "}>" : "}");
    w->out = section;
    w->types.failed |= body.failed;
    if (LLVMIsLiteralStruct(type))
        return arena_copy(&w->arena, buffer_bytes(&body));

    const char *name = text_of(w, "%T$u", w->struct_count++);

    buffer_printf(&w->types, "%s = type %s\n", name, buffer_string(&body));
    return name;
}

static const char *spell_type(Writer *w, LLVMTypeRef type) {
    switch (LLVMGetTypeKind(type)) {
    case LLVMVoidTypeKind:
        return "void";
    case LLVMHalfTypeKind:
        return "half";
    case LLVMBFloatTypeKind: /* libNVVM only moves these about, as it does for nvcc */
        return "i16";
    case LLVMFloatTypeKind:
        return "float";
    case LLVMDoubleTypeKind:
        return "double";
    case LLVMIntegerTypeKind:
        return text_of(w, "i$u", LLVMGetIntTypeWidth(type));
    case LLVMPointerTypeKind:
        return pointer_text(w, type, "i8");
    case LLVMVectorTypeKind:
        return text_of(w, "<$u x $T>", LLVMGetVectorSize(type), LLVMGetElementType(type));
    case LLVMArrayTypeKind:
        return text_of(w, "[$i x $T]", LLVMGetArrayLength2(type), LLVMGetElementType(type));
    case LLVMStructTypeKind:
        return spell_structure(w, type);
    default:
        refuse(w, "the type %s", unit_take_message(w->unit, LLVMPrintTypeToString(type)));
        return "";
    }
}

const char *written_type(Writer *w, LLVMTypeRef type) {
    const char *text = map_get(&w->type_texts, type).text;

    if (!text) {
        text = spell_type(w, type);
        map_slot(&w->arena, &w->type_texts, type)->text = text;
    }
    return text;
}

TypedPointer address_of(Writer *w, LLVMValueRef pointer, const char *pointee) {
    LLVMTypeRef type = LLVMTypeOf(pointer);

    if (!w->typed || streq(pointee, "i8"))
        return (TypedPointer){.value = pointer};

    TypedPointer address = {.type = pointer_text(w, type, pointee), .value = pointer};

    if (!LLVMIsAConstant(pointer)) {
        address.temporary = ++w->temporary_count;
        put(w, "  %t$u = bitcast $O to $s\n", address.temporary, pointer, address.type);
    }
    return address;
}

void put_bare_address(Writer *w, const TypedPointer *address) {
    if (!address->type)
        put(w, " $V", address->value);
    else if (address->temporary)
        put(w, " %t$u", address->temporary);
    else
        put(w, " bitcast ($O to $s)", address->value, address->type);
}

const char *address_type(Writer *w, const TypedPointer *address) {
    return address->type ?: written_type(w, LLVMTypeOf(address->value));
}

LLVMTypeRef indexed_type(LLVMValueRef gep) {
    LLVMTypeRef type = LLVMGetGEPSourceElementType(gep);

    for (unsigned i = 2; i < (unsigned)LLVMGetNumOperands(gep); i++) {
        LLVMValueRef index = LLVMGetOperand(gep, i);

        if (!type_is(type, LLVMStructTypeKind)) {
            type = LLVMGetElementType(type);
            continue;
        }
        if (type_is(LLVMTypeOf(index), LLVMVectorTypeKind))
            index = LLVMGetAggregateElement(index, 0);
        type = LLVMStructGetTypeAtIndex(type, (unsigned)LLVMConstIntGetZExtValue(index));
    }
    return type;
}

static void put_constant_gep(Writer *w, LLVMValueRef gep) {
    const char *element = written_type(w, LLVMGetGEPSourceElementType(gep));
    TypedPointer base = address_of(w, LLVMGetOperand(gep, 0), element);

    if (w->typed)
        put(w, "bitcast ($s ",
            pointer_text(w, LLVMTypeOf(gep), written_type(w, indexed_type(gep))));
    put(w, "getelementptr $s($s, $A", LLVMIsInBounds(gep) ? "inbounds " : "", element, &base);
    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(gep); i++)
        put(w, ", $O", LLVMGetOperand(gep, i));
    put(w, w->typed ? ") to $T)" : ")", LLVMTypeOf(gep));
}

static void put_expression(Writer *w, LLVMValueRef expression) {
    LLVMOpcode opcode = LLVMGetConstOpcode(expression);
    const char *name = operator_name(opcode);
    LLVMValueRef first = LLVMGetOperand(expression, 0);

    if (opcode == LLVMGetElementPtr)
        put_constant_gep(w, expression);
    else if (!name)
        refuse(w, "a constant expression on vectors");
    else if (LLVMGetNumOperands(expression) == 1)
        put(w, "$s ($O to $T)", name, first, LLVMTypeOf(expression));
    else
        put(w, "$s ($O, $O)", name, first, LLVMGetOperand(expression, 1));
}

static void put_integer(Writer *w, LLVMValueRef integer) {
    unsigned width = LLVMGetIntTypeWidth(LLVMTypeOf(integer));

    if (width == 1)
        put(w, LLVMIsNull(integer) ? "false" : "true");
    else if (width <= 64)
        put(w, "$i", (int64_t)LLVMConstIntGetSExtValue(integer));
    else /* LLVM-C has no getter for these, and prints "i128 5" */
        put(w, "$s", strchr(unit_take_message(w->unit, LLVMPrintValueToString(integer)), ' ') + 1);
}

static uint64_t bits_of(Writer *w, LLVMValueRef real, unsigned width) {
    LLVMTypeRef integer = LLVMIntTypeInContext(w->unit->context, width);

    return LLVMConstIntGetZExtValue(LLVMConstBitCast(real, integer));
}

static void put_real(Writer *w, LLVMValueRef real, LLVMTypeKind kind) {
    LLVMBool inexact;
    double number = LLVMConstRealGetDouble(real, &inexact);
    uint64_t bits;

    /* A float is spelled as the double that it equals, but widening may change a NaN's bits. */
    memcpy(&bits, &number, sizeof bits);
    if (kind == LLVMFloatTypeKind && isnan(number))
        put(w, "bitcast (i32 $i to float)", bits_of(w, real, 32));
    else if (kind == LLVMBFloatTypeKind)
        put(w, "$i", bits_of(w, real, 16));
    else if (kind == LLVMHalfTypeKind)
        buffer_printf(w->out, "0xH%04" PRIX64, bits_of(w, real, 16));
    else
        buffer_printf(w->out, "0x%016" PRIX64, bits);
}

static void put_elements(Writer *w, LLVMValueRef aggregate, const char *open, const char *close) {
    LLVMValueRef element;

    put(w, open);
    for (unsigned i = 0; (element = LLVMGetAggregateElement(aggregate, i)); i++)
        put(w, i ? ", $O" : "$O", element);
    put(w, close);
}

static void put_literal(Writer *w, LLVMValueRef constant) {
    LLVMTypeRef type = LLVMTypeOf(constant);
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    size_t size;

    if (kind == LLVMIntegerTypeKind) {
        put_integer(w, constant);
    } else if (kind == LLVMVectorTypeKind) {
        put_elements(w, constant, "<", ">");
    } else if (kind == LLVMStructTypeKind) {
        bool packed = LLVMIsPackedStruct(type);
        put_elements(w, constant, packed ? "<{" : "{", packed ? "}>" : "}");
    } else if (kind != LLVMArrayTypeKind) {
        put_real(w, constant, kind);
    } else if (LLVMIsAConstantDataArray(constant) && LLVMIsConstantString(constant)) {
        const char *string = LLVMGetAsString(constant, &size);
        put(w, "c$q", BYTES(string, size));
    } else {
        put_elements(w, constant, "[", "]");
    }
}

static void put_symbol(Writer *w, LLVMValueRef global) {
    const WrittenGlobal *symbol = symbol_of(w, global);
    LLVMTypeRef type = LLVMTypeOf(global);

    if (w->typed)
        put(w, "bitcast ($s @$s to $T)", pointer_text(w, type, symbol->type), symbol->name, type);
    else
        put(w, "@$s", symbol->name);
}

void put_value(Writer *w, LLVMValueRef value) {
    switch (LLVMGetValueKind(value)) {
    case LLVMArgumentValueKind:
    case LLVMInstructionValueKind:
        return put(w, "%v$N", value);
    case LLVMFunctionValueKind:
    case LLVMGlobalVariableValueKind:
        return put_symbol(w, value);
    case LLVMConstantExprValueKind:
        return put_expression(w, value);
    case LLVMPoisonValueValueKind:
        return put(w, w->typed ? "undef" : "poison");
    case LLVMUndefValueValueKind:
        return put(w, "undef");
    case LLVMConstantAggregateZeroValueKind:
        return put(w, "zeroinitializer");
    case LLVMConstantPointerNullValueKind:
        return put(w, "null");
    case LLVMConstantIntValueKind:
    case LLVMConstantFPValueKind:
    case LLVMConstantArrayValueKind:
    case LLVMConstantStructValueKind:
    case LLVMConstantVectorValueKind:
    case LLVMConstantDataArrayValueKind:
    case LLVMConstantDataVectorValueKind:
        return put_literal(w, value);
    default:
        refuse(w, "the operand %.80s", unit_take_message(w->unit, LLVMPrintValueToString(value)));
    }
}
