#include "protocol/step.h"

#define NVVM_TOOLS (TOOL_BIT(TOOL_NVVM) | TOOL_BIT(TOOL_LIBDEVICE))
#define SUBCOMMAND(name, tool)                                                                     \
    .program = (name), .tools = TOOL_BIT(tool), .required = TOOL_BIT(tool)

/* clang-format off */
const StepInfo step_table[STEP_COUNT + 1] = {
    [STEP_PREPARE] = {"prepare",
        .tools = NVVM_TOOLS, .required = NVVM_TOOLS,
        .outputs = {"ir"}, .output_per_part = true, .reports = REPORTS_ARCH | REPORTS_BACKEND,
        .is_planning = true, .ignores_nvvm_options = true},
    [STEP_VERIFY] = {"verify",
        .tools = NVVM_TOOLS, .required = NVVM_TOOLS},
    [STEP_CODEGEN] = {"codegen", IN_WORKER_OR_FARM,
        .tools = NVVM_TOOLS, .required = NVVM_TOOLS,
        /* LLVM's back end writes the PTX version that ptxas takes. */
        .llvm_tools = TOOL_BIT(TOOL_PTXAS),
        .outputs = {"code"}, .judges_backend = true,
        .when_slow = "if libNVVM hangs on it, try --backend llvm; for many kernels, try --split"},
    [STEP_RELABEL] = {"relabel",
        .outputs = {"code"}},
    [STEP_CHECK] = {"check",
        .tools = TOOL_BIT(TOOL_PTXAS), .required = TOOL_BIT(TOOL_PTXAS),
        .judges_backend = true},
    [STEP_MERGE] = {"merge",
        .outputs = {"ptx"}},
    [STEP_ASSEMBLE] = {"assemble", IN_WORKER_OR_FARM,
        .tools = TOOL_BIT(TOOL_PTXAS), .required = TOOL_BIT(TOOL_PTXAS),
        .outputs = {"cubin"}, .can_be_unjoinable = true, .judges_backend = true,
        .when_slow = "for many kernels, try --split; for one large one, a lower -O for ptxas"},
    [STEP_LINK] = {"link",
        .tools = NVVM_TOOLS | TOOL_BIT(TOOL_NVLINK) | TOOL_BIT(TOOL_NVJITLINK),
        .outputs = {"cubin"}, .can_be_unjoinable = true},
    [STEP_PACK] = {"pack",
        .tools = TOOL_BIT(TOOL_FATBINARY), .required = TOOL_BIT(TOOL_FATBINARY),
        .outputs = {"fatbin"}},
    [STEP_EMBED] = {"embed",
        .tools = TOOL_BIT(TOOL_CUDART),
        .outputs = {"object", "header"}},
    [STEP_PROBE] = {"probe", IN_DRIVER_WORKER,
        .reports = REPORTS_ARCH | REPORTS_DRIVER, .is_query = true},
    [STEP_JIT] = {"jit", IN_DRIVER_WORKER,
        .outputs = {"cubin"}},
    [STEP_CUDAFE] = {"cudafe", SUBCOMMAND("cudafe++", TOOL_CUDAFE)},
    [STEP_CICC] = {"cicc", IN_WORKER_OR_FARM, SUBCOMMAND("cicc", TOOL_CICC)},
    [STEP_PTXAS] = {"ptxas", IN_WORKER_OR_FARM, SUBCOMMAND("ptxas", TOOL_PTXAS)},
    [STEP_FATBINARY] = {"fatbinary", SUBCOMMAND("fatbinary", TOOL_FATBINARY)},
    [STEP_CICC_FRONT] = {"cicc_front", IN_WORKER_OR_FARM, SUBCOMMAND("cicc", TOOL_CICC),
        .is_planning = true},
    [STEP_PARTITION] = {"partition",
        .outputs = {"selection"}, .output_per_part = true, .is_planning = true},
    [STEP_CICC_PART] = {"cicc_part", IN_WORKER_OR_FARM,
        .tools = TOOL_BIT(TOOL_CICC), .required = TOOL_BIT(TOOL_CICC),
        .outputs = {"ptx"}, .can_be_unjoinable = true, .unkeyed_inputs = 1},
};
/* clang-format on */
