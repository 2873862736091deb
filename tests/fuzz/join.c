/*
 * Any two cubins can be joined, and any cubin can be checked against another. An input is the size
 * of the first (u32), the first, and the second.
 */

#include "daemon/worker/formats/join.h"

#include "daemon/worker/formats/join_check.h"
#include "daemon/worker/formats/report.h"
#include "tests/fuzz/fuzz.h"

static size_t count_kernels(Bytes image, Arena *arena) {
    size_t count = 0;
    Cubin cubin;

    assert(cubin_read(&cubin, image, arena) >= 0);
    array_foreach (symbol, &cubin.symbols)
        count += cubin_symbol_is_kernel(symbol) && startswith(symbol->section->name, ".text.");
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Reader input = {.rest = BYTES(data, size)};
    Bytes first = reader_bytes(&input, reader_u32(&input)), second = input.rest;
    _cleanup_(job_deinit) Job job;

    job_init(&job, NULL);
    *array_push(&job.arena, &job.spec.inputs) = (Input){.data = first};
    join_check(&job.spec.inputs, second, &job.arena);
    *array_push(&job.arena, &job.spec.inputs) = (Input){.data = second};

    Bytes joined = join_cubins(&job);

    if (!join_check(&job.spec.inputs, joined, &job.arena)) {
        assert(report_cubin(&job, "fuzz", joined) >= 0);
        assert(count_kernels(joined, &job.arena) ==
               count_kernels(first, &job.arena) + count_kernels(second, &job.arena));
    }
    return 0;
}
