#pragma once

/*
 * A step is a pure function of its inputs, its options and its tools. The comments here say what
 * each takes and gives, and its row in step_table is all that the daemon knows of it.
 */

#include "protocol/toolkit.h"

typedef enum Step {
    /*
     * IR inputs -> one module, or with `split` one per part, in the form that the back end takes.
     * Reads arch (NULL: the IR's own), backend, atomics, nvvm_options, keep, relocatable, split,
     * lto and no_libdevice. Reports arch, backend, backend_reason, relaxed_atomics, libdevice,
     * flushes_denormals, has_legends, and `unchanged`, with no outputs, if libNVVM takes the inputs
     * as they are.
     */
    STEP_PREPARE,
    /* IR inputs -> nothing but libNVVM's verdict and log. Reads what codegen reads. */
    STEP_VERIFY,
    /*
     * IR inputs -> PTX without a NUL, or with `lto` LTO-IR. Reads arch (NULL only with raw),
     * backend, nvvm_options, no_libdevice and relocatable. With `raw`, libNVVM's answer stands
     * unchecked. Reports tool_status and other_backend_may_work.
     */
    STEP_CODEGEN,
    /* A part's PTX and its legend -> the PTX with the true lines and names. */
    STEP_RELABEL,
    /* PTX -> nothing but ptxas's verdict on it, without assembling it. Reads arch and relocatable.
     */
    STEP_CHECK,
    /* The PTX of a module's parts -> one PTX module. */
    STEP_MERGE,
    /*
     * PTX -> cubin, by ptxas. Reads arch, ptxas_options, relocatable, and split (a part that will
     * be linked). With `raw`, ptxas gets the options alone, and its log names the input by its
     * name. Reports kernels and tool_status, or for a part `unjoinable`.
     */
    STEP_ASSEMBLE,
    /*
     * Cubins, PTX, LTO-IR, fatbins, objects and archives -> cubin. Reads arch, nvvm_options,
     * ptxas_options, relocatable, and split (the inputs are one module's parts). Reports kernels,
     * or `unjoinable`. PTX only where nvJitLink links: for nvlink it is assembled first.
     */
    STEP_LINK,
    /* Cubins and PTX, each with its arch -> fatbin. Reads relocatable. */
    STEP_PACK,
    /*
     * A fatbin, one of its cubins, then the request's IR and PTX inputs -> host object, C header.
     * Reads relocatable.
     */
    STEP_EMBED,
    /* A cubin -> its SASS, as text. */
    STEP_DISASSEMBLE,
    /* Nothing -> the driver's identity and the arch of `device` (NULL: the first). */
    STEP_PROBE,
    /*
     * What link takes -> cubin, by the driver, loaded once on `device`. Reads arch, ptxas_options
     * and driver, which the probe gave. Reports kernels.
     */
    STEP_JIT,
    /*
     * nvcc's sub-commands: named files -> the files in `outputs`. They read arguments, outputs,
     * environment, directory, sources and terminal, and report tool_status. See subcommand.h.
     */
    STEP_CUDAFE,
    STEP_CICC,
    STEP_PTXAS,
    STEP_FATBINARY,
    /* cicc's first half, as a sub-command that gives bitcode. */
    STEP_CICC_FRONT,
    /*
     * That bitcode -> each part's selection and fingerprint. Reads CICC_LINE_INFO and
     * CICC_SMALL_PARTS in arguments.
     */
    STEP_PARTITION,
    /* The bitcode and those two of a part -> PTX, by the second half. Or reports `unjoinable`. */
    STEP_CICC_PART,
    STEP_COUNT,
} Step;

typedef enum StepPlace {
    IN_WORKER,
    IN_WORKER_OR_FARM, /* but LLVM's back end stays here */
    IN_DRIVER_WORKER,  /* the one that may use the GPU */
} StepPlace;

/* What a step's success must tell, because the planner reads it. */
enum { REPORTS_ARCH = 1, REPORTS_BACKEND = 2, REPORTS_DRIVER = 4 };

#define CICC_LINE_INFO "-generate-line-info"
#define CICC_SMALL_PARTS "small-parts"

#define MOST_NAMED_OUTPUTS 8

typedef struct StepInfo {
    const char *name;
    StepPlace place;
    ToolSet tools;      /* all that it may use: their digests are in its key */
    ToolSet llvm_tools; /* the further ones with LLVM's back end */
    ToolSet required;   /* without these it is not even tried */

    const char *program; /* a sub-command's, which is its one tool. Its job names the outputs. */

    const char *outputs[MOST_NAMED_OUTPUTS + 1]; /* in order, up to a NULL */
    bool output_per_part;                        /* its outputs are repeated for each part */
    bool can_be_unjoinable;
    unsigned reports;
    bool judges_backend;   /* its failure can be the back end's, so that another may do better */
    const char *when_slow; /* what the user can try */

    /* The key leaves these out, since a later input has a digest of all in them that counts. */
    unsigned unkeyed_inputs;

    bool is_query;             /* asks about the machine: never stored, and not counted as work */
    bool is_planning;          /* quick, and only its result tells how much work there is */
    bool ignores_nvvm_options; /* has them in its key, but does not hand them to libNVVM */
} StepInfo;

/* Ends with a row that has no name. */
extern const StepInfo step_table[STEP_COUNT + 1];
