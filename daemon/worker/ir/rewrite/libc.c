/*
 * The functions of the C library that compilers call on their own, such as memcmp for Rust's
 * comparison of slices. No GPU library has them, so a module that needs one gets a definition.
 */

#include <llvm-c/Linker.h>

#include "daemon/worker/ir/rewrite/rewrite.h"
#include "daemon/worker/ir/supplied.h"
#include "daemon/worker/ir/symbols.h"

/* The linker takes a linkonce definition only if something uses it. */
static const char definitions[] =
    "define linkonce_odr ptr @__nvvmd_memcpy(ptr %to, ptr %from, i64 %size) {\n"
    "  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)\n"
    "  ret ptr %to\n"
    "}\n"
    "define linkonce_odr ptr @__nvvmd_memmove(ptr %to, ptr %from, i64 %size) {\n"
    "  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)\n"
    "  ret ptr %to\n"
    "}\n"
    "define linkonce_odr ptr @__nvvmd_memset(ptr %to, i32 %value, i64 %size) {\n"
    "  %byte = trunc i32 %value to i8\n"
    "  call void @llvm.memset.p0.i64(ptr %to, i8 %byte, i64 %size, i1 false)\n"
    "  ret ptr %to\n"
    "}\n"
    "define linkonce_odr i32 @__nvvmd_memcmp(ptr %a, ptr %b, i64 %size) {\n"
    "entry:\n"
    "  br label %test\n"
    "test:\n"
    "  %i = phi i64 [0, %entry], [%next, %compare]\n"
    "  %ended = icmp eq i64 %i, %size\n"
    "  br i1 %ended, label %done, label %compare\n"
    "compare:\n"
    "  %in_a = getelementptr i8, ptr %a, i64 %i\n"
    "  %in_b = getelementptr i8, ptr %b, i64 %i\n"
    "  %byte_a = load i8, ptr %in_a\n"
    "  %byte_b = load i8, ptr %in_b\n"
    "  %x = zext i8 %byte_a to i32\n"
    "  %y = zext i8 %byte_b to i32\n"
    "  %difference = sub i32 %x, %y\n"
    "  %next = add i64 %i, 1\n"
    "  %same = icmp eq i32 %difference, 0\n"
    "  br i1 %same, label %test, label %done\n"
    "done:\n"
    "  %order = phi i32 [0, %test], [%difference, %compare]\n"
    "  ret i32 %order\n"
    "}\n"
    "define linkonce_odr ptr @__nvvmd_memchr(ptr %text, i32 %value, i64 %size) {\n"
    "entry:\n"
    "  %wanted = trunc i32 %value to i8\n"
    "  br label %test\n"
    "test:\n"
    "  %i = phi i64 [0, %entry], [%next, %compare]\n"
    "  %ended = icmp eq i64 %i, %size\n"
    "  br i1 %ended, label %done, label %compare\n"
    "compare:\n"
    "  %place = getelementptr i8, ptr %text, i64 %i\n"
    "  %byte = load i8, ptr %place\n"
    "  %next = add i64 %i, 1\n"
    "  %same = icmp eq i8 %byte, %wanted\n"
    "  br i1 %same, label %done, label %test\n"
    "done:\n"
    "  %found = phi ptr [null, %test], [%place, %compare]\n"
    "  ret ptr %found\n"
    "}\n"
    "define linkonce_odr i64 @__nvvmd_strlen(ptr %text) {\n"
    "  %end = call ptr @__nvvmd_memchr(ptr %text, i32 0, i64 -1)\n"
    "  %from = ptrtoint ptr %text to i64\n"
    "  %to = ptrtoint ptr %end to i64\n"
    "  %length = sub i64 %to, %from\n"
    "  ret i64 %length\n"
    "}\n"
    "define linkonce_odr void @__nvvmd_abort() {\n"
    "  call void @llvm.trap()\n"
    "  unreachable\n"
    "}\n";

static const struct {
    const char *name, *definition;
} functions[] = {
    {"memcpy", "__nvvmd_memcpy"}, {"memmove", "__nvvmd_memmove"}, {"memset", "__nvvmd_memset"},
    {"memcmp", "__nvvmd_memcmp"}, {"bcmp", "__nvvmd_memcmp"},     {"memchr", "__nvvmd_memchr"},
    {"strlen", "__nvvmd_strlen"}, {"abort", "__nvvmd_abort"},
};

static int parse_definitions(Unit *unit, LLVMModuleRef *library) {
    int r =
        unit_parse(unit, &(Input){.name = "libc", .data = bytes_of_string(definitions)}, library);

    if (r < 0)
        return r;
    LLVMSetTarget(*library, LLVMGetTarget(unit->module));
    LLVMSetDataLayout(*library, LLVMGetDataLayoutStr(unit->module));
    return 0;
}

int rewrite_libc(Unit *unit) {
    LLVMModuleRef library = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        LLVMValueRef declaration = LLVMGetNamedFunction(unit->module, functions[i].name);

        if (!declaration || !LLVMIsDeclaration(declaration) || !LLVMGetFirstUse(declaration))
            continue;
        if (!library && parse_definitions(unit, &library) < 0)
            return -EINVAL;

        LLVMValueRef definition = LLVMGetNamedFunction(library, functions[i].definition);

        supply_function(unit, declaration, functions[i].definition,
                        LLVMGlobalGetValueType(definition), is_library(unit));
    }
    if (!library)
        return 0;
    if (LLVMLinkModules2(unit->module, library))
        return job_fail(unit->job, STATUS_COMPILE_ERROR, "cannot add the C library: %s",
                        unit->llvm_error);

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        LLVMValueRef definition = LLVMGetNamedFunction(unit->module, functions[i].definition);

        if (definition)
            LLVMSetLinkage(definition, LLVMInternalLinkage);
    }
    return 1;
}
