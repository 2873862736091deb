#include <cuda.h>
#include <nvvmc.h>
#include <stdio.h>
#include <stdlib.h>

static const char ir[] = "define ptx_kernel void @squares(ptr %out) {\n"
                         "  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
                         "  %square = mul i32 %i, %i\n"
                         "  %at = getelementptr i32, ptr %out, i32 %i\n"
                         "  store i32 %square, ptr %at\n"
                         "  ret void\n"
                         "}\n";

static void check(CUresult result) {
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "CUDA error %d\n", result);
        exit(1);
    }
}

static CUmodule load(CUdevice device) {
    int major, minor;
    char arch[16];
    CUmodule module;

    check(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    check(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    snprintf(arch, sizeof arch, "sm_%d%d", major, minor);

    NvvmcClient *client = nvvmc_client_new(NULL, 0);
    NvvmcRequest *request = nvvmc_request_new();
    nvvmc_request_add_input(request, "squares.ll", ir, sizeof ir - 1, 0);
    nvvmc_request_set(request, NVVMC_ARCH, arch);
    nvvmc_request_set(request, NVVMC_EMIT, "cubin");

    NvvmcReply *reply = nvvmc_compile(client, request);
    if (nvvmc_reply_status(reply) != NVVMC_OK) {
        fprintf(stderr, "%s%s\n", nvvmc_reply_log(reply, NULL), nvvmc_reply_message(reply));
        exit(1);
    }
    check(cuModuleLoadData(&module, nvvmc_reply_output(reply, NULL)));

    nvvmc_reply_free(reply);
    nvvmc_request_free(request);
    nvvmc_client_free(client);
    return module;
}

int main(void) {
    CUdevice device;
    CUcontext context;
    CUfunction kernel;
    CUdeviceptr out;
    int squares[4];

    check(cuInit(0));
    check(cuDeviceGet(&device, 0));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxSetCurrent(context));

    CUmodule module = load(device);
    check(cuModuleGetFunction(&kernel, module, "squares"));

    check(cuMemAlloc(&out, sizeof squares));
    check(cuLaunchKernel(kernel, 1, 1, 1, 4, 1, 1, 0, NULL, (void *[]){&out}, NULL));
    check(cuMemcpyDtoH(squares, out, sizeof squares));
    printf("%d %d %d %d\n", squares[0], squares[1], squares[2], squares[3]);
    check(cuModuleUnload(module));
    return 0;
}
