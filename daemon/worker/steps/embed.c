/* The embed step: a fatbin becomes a host object that registers it, and a header for that. */

#include "daemon/worker/host/interface.h"
#include "daemon/worker/steps/steps.h"
#include "protocol/base/io.h"

#define CUDART_SIZE_LIMIT (64 * MIB)

/* Looks in the library's file: loading it would leave it running in a worker that lives on. */
static int check_reference(Job *job, const DeviceSymbol *reference) {
    bool is_texture = reference->kind == SYMBOL_TEXTURE;
    const char *kind = is_texture ? "texture" : "surface";
    const char *function = is_texture ? "__cudaRegisterTexture" : "__cudaRegisterSurface";
    const char *name = job_demangle(job, reference->name);
    const char *path = tool_files_path(&job->setup->tools, TOOL_CUDART);
    _cleanup_(buffer_deinit) Buffer library = {0};
    int r = path ? read_file(path, CUDART_SIZE_LIMIT, &library) : -ENOENT;

    if (r < 0)
        return job_fail(job, STATUS_NO_TOOLKIT,
                        "the %s reference '%s' needs the toolkit's libcudart: %s", kind, name,
                        strerror(-r));
    if (!bytes_contain(buffer_bytes(&library), function))
        return job_fail(job, STATUS_COMPILE_ERROR,
                        "'%s' is a %s reference, and this toolkit's libcudart has no %s "
                        "(CUDA 12 removed it): pass a %s object to the kernel instead",
                        name, kind, function, kind);
    return 0;
}

int step_embed(Job *job) {
    Interface interface;
    int r = interface_read(&interface, job);

    array_foreach (symbol, &interface.symbols)
        if (r >= 0 && symbol_is_reference(symbol))
            r = check_reference(job, symbol);
    if (r >= 0)
        r = host_object_write(&interface, job->spec.inputs.items[0].data);
    if (r >= 0)
        host_header_write(&interface);
    return r;
}
