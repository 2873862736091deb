/* nvvmc compile. It is silent on success, unless a tool has something to say. */

#include "client/cli/progress.h"
#include "client/cli/report.h"

static int report(const Build *build) {
    _cleanup_(buffer_deinit) Buffer text = {0};

    if (build->options->json) {
        _cleanup_(cJSON_Deletep) cJSON *json = report_json(build, NULL);
        int printing = print_json(json);

        return build->outcome.exit_code ?: printing;
    }

    report_messages(build, &text);
    if (build->reply)
        report_key(build->reply, &text);
    if (build->options->verbose && !failed(build->outcome)) {
        buffer_add_string(&text, "nvvmc: ");
        report_summary(build, &text);
        report_kernels(kernels_of(build->reply), NULL, &text);
    }
    print_text(STDERR_FILENO, &text);
    return build->outcome.exit_code;
}

int compile_main(int argc, char **argv) {
    _cleanup_(arena_deinit) Arena arena = CLI_ARENA;
    _cleanup_(build_deinit) Build build;
    Options options = {0};

    build_init(&build, &options);
    build.outcome = options_parse(&options, argc, argv, &arena);
    if (!failed(build.outcome) && build_prepare(&build)) {
        _cleanup_(nvvmc_client_freep) NvvmcClient *client = new_client(0);

        build_finish(&build, compile_with_progress(client, &build));
    }
    return report(&build);
}
