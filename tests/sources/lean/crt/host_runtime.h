/* What cicc's stub needs to compile. See cuda_runtime.h. */
#pragma once

extern "C" void lean_use(const void *, const char *);

#define __nv_dummy_param_ref(handle) (void)(handle)
#define __cudaLaunchPrologue(count)
#define __cudaSetupArgSimple(argument, offset) lean_use(&(argument), #offset)
#define __cudaLaunch(function, ...) lean_use(function, "launch")
#define __cudaRegisterEntry(handle, function, name, ...) lean_use((void *)(function), #name)
#define __cudaRegisterVariable(handle, ...) lean_use(handle, #__VA_ARGS__)
#define __specialization_static
#define ____cudaRegisterLinkedBinary(callback) lean_use((void *)(callback), "relocatable")
#define __cudaRegisterBinary(callback) lean_use(&__fatDeviceText, (const char *)(callback))
