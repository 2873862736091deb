#include "daemon/worker/formats/link_input.h"

#include <ar.h>
#include <elf.h>
#include <zstd.h>

#include "daemon/worker/formats/cubin.h"
#include "daemon/worker/formats/fatbin.h"
#include "daemon/worker/formats/line_table.h"
#include "daemon/worker/formats/ptx.h"

static const char damaged[] = "is damaged or cut off";
static const char not_relocatable[] =
    "is not relocatable, so it cannot be linked: compile it with --relocatable (nvcc: -rdc=true)";

/* A fatbin holds an image as it is, or compressed. */
static bool is_finished_cubin(Bytes image) {
    Elf64_Ehdr file = {0};
    ZSTD_inBuffer packed = {.src = image.data, .size = image.size};
    ZSTD_outBuffer unpacked = {.dst = &file, .size = sizeof file};
    ZSTD_DCtx *zstd = ZSTD_createDCtx();

    if (!zstd || ZSTD_isError(ZSTD_decompressStream(zstd, &unpacked, &packed)))
        memcpy(&file, image.data, MIN(image.size, sizeof file));
    ZSTD_freeDCtx(zstd);
    return memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 && file.e_type == ET_EXEC;
}

/* Each of these returns what is wrong, or NULL. */

static const char *check_cubin(Bytes image, Arena *arena) {
    Cubin cubin;

    if (cubin_read(&cubin, image, arena) < 0)
        return damaged;
    return cubin.header.e_type == ET_EXEC ? not_relocatable : NULL;
}

static const char *check_fatbin(Bytes fatbin) {
    Reader images = fatbin_images(fatbin);

    for (Bytes image; fatbin_next_image(&images, &image);)
        if (is_finished_cubin(image))
            return not_relocatable;
    return images.failed ? damaged : NULL;
}

static const char *check_object(Bytes image, bool in_archive, Arena *arena) {
    Cubin object;

    if (elf_read(&object, image, arena) < 0)
        return damaged;

    const CubinSection *code = cubin_section(&object, "__nv_relfatbin", "");
    if (code)
        return check_fatbin(code->data);
    /* A library may hold anything beside the device code that is wanted from it. */
    if (in_archive)
        return NULL;
    return cubin_section(&object, ".nv_fatbin", "") ? not_relocatable : "has no device code";
}

static const char *check_archive(Bytes archive, Arena *arena) {
    Reader file = {.rest = archive};
    const char *problem = NULL;

    reader_bytes(&file, SARMAG);
    while (file.rest.size && !problem) {
        const struct ar_hdr *header = (const void *)reader_bytes(&file, sizeof *header).data;

        if (file.failed || memcmp(header->ar_fmag, ARFMAG, sizeof header->ar_fmag) != 0)
            return damaged;

        size_t size = strtoul(header->ar_size, NULL, 10);
        Bytes member = reader_bytes(&file, size);
        reader_bytes(&file, MIN(size % 2, file.rest.size));
        if (file.failed)
            return damaged;
        if (bytes_start_with(member, ELFMAG))
            problem = check_object(member, true, arena);
    }
    return problem;
}

static const char *check(Job *job, Input *input) {
    Arena *arena = &job->arena;

    if (!input->data.size)
        return "is empty";
    if (input->kind == INPUT_UNKNOWN)
        input->kind = input_kind_of(input->data);

    switch (input->kind) {
    case INPUT_PTX:
        input->data = ptx_with_file_times(job, ptx_trim(input->data));
        input->data.data = (const uint8_t *)arena_copy(arena, input->data);
        return NULL;
    case INPUT_LTOIR:
        return NULL;
    case INPUT_CUBIN:
        return check_cubin(input->data, arena);
    case INPUT_FATBIN:
        return check_fatbin(input->data);
    case INPUT_OBJECT:
        return check_object(input->data, false, arena);
    case INPUT_ARCHIVE:
        return check_archive(input->data, arena);
    default:
        return "is nothing that can be linked";
    }
}

int link_inputs_check(Job *job) {
    array_foreach (input, &job->spec.inputs) {
        if (!input->name)
            input->name = "<unnamed>";

        const char *problem = check(job, input);
        if (problem)
            return job_fail(job, STATUS_INVALID_INPUT, "%s %s", input->name, problem);
    }
    return 0;
}

int link_input_refuse(Job *job, const Input *input, const char *arch) {
    return job_fail(job, STATUS_INVALID_INPUT, "%s is damaged, or has no code for %s", input->name,
                    arch);
}
