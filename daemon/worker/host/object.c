/*
 * Writes the host object: the fatbin, a stub for each kernel, a shadow for each variable, and a
 * constructor that tells libcudart which address stands for which device name. The calls are those
 * of the toolkit's crt/host_runtime.h.
 */

#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include "daemon/worker/host/interface.h"
#include "daemon/worker/ir/unit.h"

#define WRAPPER_MAGIC 0x466243B1
#define DEFAULT_CONSTRUCTOR_PRIORITY 65535
/* Room for CUDA 11's textureReference, the larger of the two references. */
#define REFERENCE_SIZE 128

typedef struct Object {
    Unit unit;
    LLVMTypeRef none, i8, i32, i64, pointer;
    LLVMValueRef null;
    LLVMValueRef handle; /* the variable that keeps libcudart's handle of the fatbin */
} Object;

#define VALUES(...) (LLVMValueRef[]){__VA_ARGS__}, ARRAY_SIZE(((LLVMValueRef[]){__VA_ARGS__}))
#define TYPES(...) (LLVMTypeRef[]){__VA_ARGS__}, ARRAY_SIZE(((LLVMTypeRef[]){__VA_ARGS__}))

static LLVMValueRef int32(const Object *object, int value) {
    return LLVMConstInt(object->i32, (unsigned long long)value, true);
}

/* Calls a function of libcudart or libc, declared by its first call. */
static LLVMValueRef call(Object *object, LLVMTypeRef result, const char *name,
                         LLVMValueRef *arguments, unsigned count) {
    LLVMTypeRef *types = arena_new(object->unit.arena, LLVMTypeRef, count);

    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type = LLVMFunctionType(result, types, count, false);
    LLVMValueRef function = LLVMGetNamedFunction(object->unit.module, name)
                                ?: LLVMAddFunction(object->unit.module, name, type);
    return LLVMBuildCall2(object->unit.builder, type, function, arguments, count, "");
}

static LLVMValueRef load(Object *object, LLVMValueRef variable) {
    return LLVMBuildLoad2(object->unit.builder, LLVMGlobalGetValueType(variable), variable, "");
}

/* Cannot be undone: LLVM then takes the address for final, even in a shared library. */
static LLVMValueRef internal(LLVMValueRef global) {
    LLVMSetLinkage(global, LLVMInternalLinkage);
    return global;
}

/* Leaves the builder at the function's start. */
static LLVMValueRef begin_function(Object *object, const char *name, LLVMTypeRef result,
                                   LLVMTypeRef *parameters, unsigned count) {
    Unit *unit = &object->unit;
    LLVMValueRef function =
        LLVMAddFunction(unit->module, name, LLVMFunctionType(result, parameters, count, false));

    LLVMPositionBuilderAtEnd(unit->builder,
                             LLVMAppendBasicBlockInContext(unit->context, function, ""));
    return function;
}

static LLVMValueRef add_variable(Object *object, const char *name, LLVMValueRef value,
                                 unsigned alignment) {
    LLVMValueRef variable = LLVMAddGlobal(object->unit.module, LLVMTypeOf(value), name);

    LLVMSetInitializer(variable, value);
    LLVMSetAlignment(variable, alignment);
    return variable;
}

static LLVMValueRef add_constant(Object *object, const char *name, LLVMValueRef value,
                                 const char *section) {
    LLVMValueRef constant = add_variable(object, name, value, 8);

    LLVMSetGlobalConstant(constant, true);
    LLVMSetSection(constant, section);
    return constant;
}

static LLVMValueRef constant_bytes(const Object *object, Bytes bytes) {
    return LLVMConstStringInContext2(object->unit.context, (const char *)bytes.data, bytes.size,
                                     true);
}

static const char *host_name(const Object *object, const DeviceSymbol *symbol, const char *suffix) {
    return arena_printf(object->unit.arena, "%s%s", symbol->identifier, suffix);
}

/*
 * Of a weak symbol only an alias is exported. Each object then registers an address of its own,
 * and the linker picks whose the program uses.
 */
static void weaken_if_needed(Object *object, const DeviceSymbol *symbol, LLVMValueRef global) {
    if (!symbol->weak)
        return;

    const char *name = arena_strdup(object->unit.arena, value_name(global));
    const char *own_name = arena_printf(object->unit.arena, "%s.own", name);

    LLVMSetValueName2(internal(global), own_name, strlen(own_name));
    LLVMSetLinkage(
        LLVMAddAlias2(object->unit.module, LLVMGlobalGetValueType(global), 0, global, name),
        LLVMWeakAnyLinkage);
}

/*
 * cudaLaunchKernel() with the stub's own address first. On x86-64 and AArch64 alike, a dim3 travels
 * as two integer registers.
 */
static LLVMValueRef add_stub(Object *object, const DeviceSymbol *kernel) {
    LLVMTypeRef i32 = object->i32, i64 = object->i64, pointer = object->pointer;
    LLVMValueRef stub = begin_function(object, host_name(object, kernel, STUB_SUFFIX), i32,
                                       TYPES(i64, i32, i64, i32, pointer, i64, pointer));
    LLVMValueRef arguments[8] = {stub};

    LLVMGetParams(stub, arguments + 1);
    LLVMBuildRet(object->unit.builder,
                 call(object, i32, "cudaLaunchKernel", arguments, ARRAY_SIZE(arguments)));
    weaken_if_needed(object, kernel, stub);
    return stub;
}

static LLVMValueRef add_shadow(Object *object, const DeviceSymbol *symbol) {
    bool is_reference = symbol_is_reference(symbol);
    uint64_t size = is_reference ? REFERENCE_SIZE : symbol->value.type.size;
    LLVMValueRef shadow = add_variable(object, host_name(object, symbol, SHADOW_SUFFIX),
                                       LLVMConstNull(LLVMArrayType2(object->i8, size)),
                                       MAX(symbol->value.type.alignment, 16));

    weaken_if_needed(object, symbol, shadow);
    return shadow;
}

/*
 * libcudart stores a managed variable's address when it loads the module. That needs a context, so
 * it waits for the first use, through the function that is added here.
 */
static LLVMValueRef add_managed_pointer(Object *object, const DeviceSymbol *variable) {
    LLVMBuilderRef builder = object->unit.builder;
    LLVMValueRef pointer = internal(add_variable(object, "nvvmd.managed", object->null, 8));
    LLVMValueRef getter = begin_function(object, host_name(object, variable, MANAGED_SUFFIX),
                                         object->pointer, NULL, 0);
    LLVMBasicBlockRef first_use = LLVMAppendBasicBlockInContext(object->unit.context, getter, "");
    LLVMBasicBlockRef done = LLVMAppendBasicBlockInContext(object->unit.context, getter, "");

    LLVMSetSection(pointer, "__nv_managed_data__");
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, load(object, pointer), ""), first_use, done);
    LLVMPositionBuilderAtEnd(builder, first_use);
    call(object, object->i8, "__cudaInitModule", VALUES(load(object, object->handle)));
    LLVMBuildBr(builder, done);
    LLVMPositionBuilderAtEnd(builder, done);
    LLVMBuildRet(builder, load(object, pointer));
    weaken_if_needed(object, variable, getter);
    return pointer;
}

/* The address by which libcudart will know the symbol. */
static LLVMValueRef add_key(Object *object, const DeviceSymbol *symbol) {
    if (symbol->kind == SYMBOL_KERNEL)
        return add_stub(object, symbol);
    if (symbol->kind == SYMBOL_MANAGED)
        return add_managed_pointer(object, symbol);
    return add_shadow(object, symbol);
}

/* Device code does not record a reference's template arguments, so the program may define them. */
static LLVMValueRef overridable(Object *object, const DeviceSymbol *symbol, const char *suffix,
                                int otherwise) {
    LLVMValueRef setting =
        add_constant(object, host_name(object, symbol, suffix), int32(object, otherwise), "");

    LLVMSetAlignment(setting, 4);
    LLVMSetLinkage(setting, LLVMWeakAnyLinkage);
    return load(object, setting);
}

static void register_symbol(Object *object, const DeviceSymbol *symbol, LLVMValueRef handle,
                            LLVMValueRef key) {
    LLVMValueRef name = LLVMBuildGlobalString(object->unit.builder, symbol->name, "nvvmd.name");
    LLVMValueRef size = LLVMConstInt(object->i64, symbol->value.size, false);
    LLVMValueRef null = object->null, no = int32(object, 0);

    switch (symbol->kind) {
    case SYMBOL_KERNEL:
        call(object, object->none, "__cudaRegisterFunction",
             VALUES(handle, key, name, name, int32(object, -1), null, null, null, null, null));
        break;
    case SYMBOL_DEVICE:
    case SYMBOL_CONSTANT:
        call(object, object->none, "__cudaRegisterVar",
             VALUES(handle, key, name, name, no, size,
                    int32(object, symbol->kind == SYMBOL_CONSTANT), no));
        break;
    case SYMBOL_MANAGED:
        call(object, object->none, "__cudaRegisterManagedVar",
             VALUES(handle, key, name, name, no, size, no, no));
        break;
    case SYMBOL_TEXTURE: {
        LLVMValueRef geometry = overridable(object, symbol, GEOMETRY_SUFFIX, 1);

        call(object, object->none, "__cudaRegisterTexture",
             VALUES(handle, key, name, name, geometry,
                    overridable(object, symbol, READ_MODE_SUFFIX, 0), no));
        break;
    }
    case SYMBOL_SURFACE:
        call(object, object->none, "__cudaRegisterSurface",
             VALUES(handle, key, name, name, overridable(object, symbol, GEOMETRY_SUFFIX, 1), no));
        break;
    }
}

/* Defines every symbol, and returns the function that registers them under a handle. */
static LLVMValueRef add_symbols(Object *object, const Interface *interface) {
    LLVMBuilderRef builder = object->unit.builder;
    LLVMValueRef function = internal(
        begin_function(object, "nvvmd.register_symbols", object->none, TYPES(object->pointer)));
    LLVMValueRef handle = LLVMGetParam(function, 0);

    LLVMBuildStore(builder, handle, object->handle);
    array_foreach (symbol, &interface->symbols) {
        LLVMValueRef key = add_key(object, symbol);

        LLVMPositionBuilderAtEnd(builder, LLVMGetEntryBasicBlock(function));
        register_symbol(object, symbol, handle, key);
    }
    LLVMBuildRetVoid(builder);
    return function;
}

static LLVMValueRef add_wrapper(Object *object, const char *name, Bytes fatbin,
                                const char *section) {
    LLVMValueRef data =
        internal(add_constant(object, "nvvmd.fatbin", constant_bytes(object, fatbin), section));
    LLVMValueRef wrapper = LLVMConstStructInContext(
        object->unit.context,
        VALUES(int32(object, WRAPPER_MAGIC), int32(object, 1), data, object->null), false);

    return add_constant(object, name, wrapper, ".nvFatBinSegment");
}

/* Unregisters through atexit(): by the time destructors run, libcudart has freed the handle. */
static LLVMValueRef add_constructor(Object *object, Bytes fatbin, LLVMValueRef register_symbols) {
    LLVMBuilderRef builder = object->unit.builder;
    LLVMValueRef wrapper = internal(add_wrapper(object, "nvvmd.wrapper", fatbin, ".nv_fatbin"));

    LLVMValueRef unregister =
        internal(begin_function(object, "nvvmd.unregister", object->none, NULL, 0));
    call(object, object->none, "__cudaUnregisterFatBinary", VALUES(load(object, object->handle)));
    LLVMBuildRetVoid(builder);

    LLVMValueRef constructor =
        internal(begin_function(object, "nvvmd.register", object->none, NULL, 0));
    LLVMValueRef handle = call(object, object->pointer, "__cudaRegisterFatBinary", VALUES(wrapper));
    LLVMBuildCall2(builder, LLVMGlobalGetValueType(register_symbols), register_symbols, &handle, 1,
                   "");
    call(object, object->none, "__cudaRegisterFatBinaryEnd", VALUES(handle));
    call(object, object->i32, "atexit", VALUES(unregister));
    LLVMBuildRetVoid(builder);
    return constructor;
}

/*
 * nvcc's device link finds the module's ID in its section and generates the function that is called
 * here, which registers the linked fatbin and then calls back.
 */
static LLVMValueRef add_linked_constructor(Object *object, Bytes fatbin,
                                           LLVMValueRef register_symbols) {
    Arena *arena = object->unit.arena;
    const char *id = arena_printf(arena, "_nvvmd_%s", c_fingerprint(arena, fatbin));
    LLVMValueRef id_string = internal(add_constant(
        object, "nvvmd.id", constant_bytes(object, BYTES(id, strlen(id) + 1)), "__nv_module_id"));
    LLVMValueRef wrapper =
        add_wrapper(object, arena_printf(arena, "__fatbinwrap%s", id), fatbin, "__nv_relfatbin");

    LLVMValueRef ignore =
        internal(begin_function(object, "nvvmd.ignore", object->none, TYPES(object->pointer)));
    LLVMBuildRetVoid(object->unit.builder);

    LLVMValueRef constructor =
        internal(begin_function(object, "nvvmd.register", object->none, NULL, 0));
    call(object, object->none, arena_printf(arena, "__cudaRegisterLinkedBinary%s", id),
         VALUES(register_symbols, wrapper, id_string, ignore));
    LLVMBuildRetVoid(object->unit.builder);
    return constructor;
}

static void run_at_start(Object *object, LLVMValueRef constructor) {
    LLVMValueRef entry = LLVMConstStructInContext(
        object->unit.context,
        VALUES(int32(object, DEFAULT_CONSTRUCTOR_PRIORITY), constructor, object->null), false);
    LLVMValueRef list =
        add_variable(object, "llvm.global_ctors", LLVMConstArray2(LLVMTypeOf(entry), &entry, 1), 0);

    LLVMSetLinkage(list, LLVMAppendingLinkage);
}

DEFINE_CLEANUP(LLVMTargetMachineRef, LLVMDisposeTargetMachine)
DEFINE_CLEANUP(LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer)

static int emit(Unit *unit) {
    const char *triple = unit_take_message(unit, LLVMGetDefaultTargetTriple());
    _cleanup_(LLVMDisposeMemoryBufferp) LLVMMemoryBufferRef output = NULL;
    LLVMTargetRef target;
    char *error;

    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    if (LLVMGetTargetFromTriple(triple, &target, &error))
        return job_fail(unit->job, STATUS_INTERNAL, "%s", unit_take_message(unit, error));

    _cleanup_(LLVMDisposeTargetMachinep) LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", "", LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelDefault);
    LLVMSetTarget(unit->module, triple);
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, unit->module, LLVMObjectFile, &error, &output))
        return job_fail(unit->job, STATUS_INTERNAL, "%s", unit_take_message(unit, error));
    if (unit->llvm_error)
        return job_fail(unit->job, STATUS_COMPILE_ERROR, "cannot write the host object: %s",
                        unit->llvm_error);
    job_add_output(unit->job, BYTES(LLVMGetBufferStart(output), LLVMGetBufferSize(output)));
    return 0;
}

static void object_init(Object *object, Job *job) {
    unit_init(&object->unit, job);

    LLVMContextRef context = object->unit.context;
    object->unit.module = LLVMModuleCreateWithNameInContext("nvvmd", context);
    object->none = LLVMVoidTypeInContext(context);
    object->i8 = LLVMInt8TypeInContext(context);
    object->i32 = LLVMInt32TypeInContext(context);
    object->i64 = LLVMInt64TypeInContext(context);
    object->pointer = LLVMPointerTypeInContext(context, 0);
    object->null = LLVMConstNull(object->pointer);
    object->handle = internal(add_variable(object, "nvvmd.handle", object->null, 8));
}

int host_object_write(const Interface *interface, Bytes fatbin) {
    Object object;

    object_init(&object, interface->job);
    LLVMValueRef register_symbols = add_symbols(&object, interface);
    run_at_start(&object, interface->job->spec.relocatable
                              ? add_linked_constructor(&object, fatbin, register_symbols)
                              : add_constructor(&object, fatbin, register_symbols));
    int r = emit(&object.unit);
    unit_deinit(&object.unit);
    return r;
}
