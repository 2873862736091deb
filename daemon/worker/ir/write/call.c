/*
 * Calls and signatures. A parameter passed by value is the one pointer that keeps its pointee, from
 * which LLVM 7 learns how much to copy. Calling conventions are left out on both sides: PTX has
 * one.
 */

#include "daemon/worker/ir/write/writer.h"

const char *parameter_text(Writer *w, LLVMValueRef holder, unsigned index, LLVMTypeRef type) {
    LLVMTypeRef pointee = is_pointer(type) ? byval_type(holder, index) : NULL;

    return pointee ? pointer_text(w, type, written_type(w, pointee)) : written_type(w, type);
}

const char *signature_text(Writer *w, LLVMValueRef holder, LLVMTypeRef type) {
    unsigned count = LLVMCountParamTypes(type);
    LLVMTypeRef *parameters = arena_new(&w->arena, LLVMTypeRef, count + 1);
    const char *list = "";

    if (LLVMIsFunctionVarArg(type))
        refuse(w, "a variadic function");
    LLVMGetParamTypes(type, parameters);
    for (unsigned i = 0; i < count; i++)
        list = text_of(w, i ? "$s, $s" : "$s$s", list, parameter_text(w, holder, i, parameters[i]));
    return text_of(w, "$T ($s)", LLVMGetReturnType(type), list);
}

static void put_assembly(Writer *w, LLVMValueRef assembly) {
    size_t size, constraints_size;
    const char *text = LLVMGetInlineAsmAsmString(assembly, &size);
    const char *constraints = LLVMGetInlineAsmConstraintString(assembly, &constraints_size);

    if (memchr(constraints, '*', constraints_size))
        refuse(w, "inline assembly with an operand in memory");
    put(w, " asm $s$q, $q", LLVMGetInlineAsmHasSideEffects(assembly) ? "sideeffect " : "",
        BYTES(text, size), BYTES(constraints, constraints_size));
}

/* The old reader crashes on inline PTX with a vector of one half. */
static TypedPointer register_of(Writer *w, LLVMValueRef argument) {
    LLVMTypeRef type = LLVMTypeOf(argument);

    if (lane_type(type) == type || LLVMGetVectorSize(type) != 1)
        return (TypedPointer){.value = argument};
    put(w, "  %t$u = extractelement $O, i32 0\n", ++w->temporary_count, argument);
    return (TypedPointer){written_type(w, lane_type(type)), argument, w->temporary_count};
}

static TypedPointer *cast_arguments(Writer *w, LLVMValueRef call, LLVMValueRef declaration) {
    unsigned count = LLVMGetNumArgOperands(call);
    TypedPointer *arguments = arena_new(&w->arena, TypedPointer, count + 1);

    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef argument = LLVMGetOperand(call, i);
        LLVMTypeRef pointee = byval_type(declaration, i);

        arguments[i] = LLVMIsAInlineAsm(LLVMGetCalledValue(call))
                           ? register_of(w, argument)
                           : address_of(w, argument, pointee ? written_type(w, pointee) : "i8");
    }
    return arguments;
}

static void put_arguments(Writer *w, LLVMValueRef call, LLVMValueRef declaration,
                          const TypedPointer *arguments) {
    put(w, "(");
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        put(w, i ? ", $s" : "$s", address_type(w, &arguments[i]));
        put_passing_attributes(w, declaration, i + 1);
        put_bare_address(w, &arguments[i]);
    }
    put(w, ")");
}

void write_call(Writer *w, LLVMValueRef call) {
    LLVMValueRef callee = LLVMGetCalledValue(call);
    LLVMTypeRef type = LLVMGetCalledFunctionType(call);

    if (LLVMIsAFunction(callee) && startswith(value_name(callee), "llvm."))
        return write_intrinsic(w, call);
    if (LLVMGetNumOperandBundles(call))
        refuse(w, "a call with an operand bundle");

    bool direct = LLVMIsAFunction(callee) && LLVMGlobalGetValueType(callee) == type;
    LLVMValueRef declaration = direct ? callee : call; /* says how arguments are passed */
    TypedPointer *arguments = cast_arguments(w, call, declaration), target = {0};

    if (!direct && !LLVMIsAInlineAsm(callee))
        target = address_of(w, callee, signature_text(w, call, type));
    put_result(w, call);
    put(w, "call");
    put_fast_math(w, call);
    put_passing_attributes(w, declaration, LLVMAttributeReturnIndex);
    put(w, " $T", LLVMTypeOf(call));
    if (direct)
        put(w, " @$s", symbol_of(w, callee)->name);
    else if (target.value)
        put_bare_address(w, &target);
    else
        put_assembly(w, callee);
    put_arguments(w, call, declaration, arguments);
    put_function_attributes(w, call);
    end_instruction(w, call);
}
