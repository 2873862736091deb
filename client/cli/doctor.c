/* nvvmc doctor: what a compile would use, whether it works, and how to mend it. */

#include <sys/statvfs.h>

#include "client/cli/arguments.h"
#include "client/cli/figures.h"
#include "client/cli/gpu.h"
#include "client/lib/start.h"
#include "protocol/message.h"

/* Below this, the cache will soon stop storing. */
#define LITTLE_SPACE (256 * MIB)

typedef struct Doctor {
    Arena arena;
    Buffer text;
    unsigned problems;
    NvvmcClient *client;
    HelloReply hello; /* its status tells whether a daemon answered */
} Doctor;

/* A note is about something that only some uses need. */
typedef enum Verdict { FINE, NOTE, PROBLEM } Verdict;

/* It calls libdevice, so that every tool of an ordinary compile has its turn. */
static const char sample[] = "target triple = \"nvptx64-nvidia-cuda\"\n"
                             "declare float @__nv_sinf(float)\n"
                             "define ptx_kernel void @doctor(ptr %p) {\n"
                             "  %x = load float, ptr %p\n"
                             "  %y = call float @__nv_sinf(float %x)\n"
                             "  store float %y, ptr %p\n"
                             "  ret void\n"
                             "}\n";

static void heading(Doctor *doctor, const char *title) {
    print_report(&doctor->text);
    buffer_printf(&doctor->text, "%s\n", title);
}

_printf_(3, 4) static void finding(Doctor *doctor, Verdict verdict, const char *format, ...) {
    static const char *const marks[] = {"ok", "note", "PROBLEM"};
    va_list arguments;

    doctor->problems += verdict == PROBLEM;
    buffer_printf(&doctor->text, "  %-8s", marks[verdict]);
    va_start(arguments, format);
    buffer_vprintf(&doctor->text, format, arguments);
    va_end(arguments);
    buffer_add_string(&doctor->text, "\n");
}

static void remedy(Doctor *doctor, const char *advice) {
    buffer_printf(&doctor->text, "          -> %s\n", advice);
}

static const char *joined(Doctor *doctor, const Strings *strings) {
    const char *list = NULL;

    array_foreach (string, strings)
        list = list ? arena_printf(&doctor->arena, "%s, %s", list, *string) : *string;
    return list;
}

static void check_daemon(Doctor *doctor) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        nvvmc_command(doctor->client, NVVMC_HELLO, NULL, NULL, 0);
    HelloReply *hello = &doctor->hello;

    heading(doctor, "Daemon");
    schema_decode(&hello_reply_schema, bytes_of_string(nvvmc_reply_json(reply)), SCHEMA_LENIENT,
                  hello, &doctor->arena, NULL);
    if (hello->status != STATUS_OK) {
        finding(doctor, PROBLEM, "%s", nvvmc_reply_message(reply));
        remedy(doctor,
               arena_printf(
                   &doctor->arena,
                   "mend or end that daemon; for one of your own, set NVVMD_SOCKET to a path in a "
                   "folder of yours; `%s` runs it in the foreground",
                   daemon_program(&doctor->arena)));
        return;
    }

    finding(doctor, FINE, "nvvmd %s at %s, pid %d, %s%s", hello->version ?: "?",
            nvvmc_reply_socket(reply), (int)hello->pid, hello->shared ? "shared by " : "private",
            hello->shared ? hello->sharing ?: "user" : "");
    if (!streq(hello->version ?: "", nvvmc_version())) {
        finding(doctor, NOTE, "this command is version %s", nvvmc_version());
        remedy(doctor, "after an upgrade, restart a daemon that was started by hand or by systemd");
    }
}

/* Only the daemon can tell what its own account, in its own confinement, can reach. */
static void check_configuration(Doctor *doctor) {
    if (!strings_contain(&doctor->hello.features, "diagnose"))
        return;

    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        nvvmc_command(doctor->client, NVVMC_DIAGNOSE, NULL, NULL, 0);
    DiagnoseReply diagnosis = {0};

    heading(doctor, "Configuration");
    schema_decode(&diagnose_reply_schema, bytes_of_string(nvvmc_reply_json(reply)), SCHEMA_LENIENT,
                  &diagnosis, &doctor->arena, NULL);
    if (reply_status(reply) != STATUS_OK)
        finding(doctor, PROBLEM, "%s", nvvmc_reply_message(reply));
    else if (diagnosis.problems.count == 0)
        finding(doctor, FINE, "the daemon can use all that it names");
    array_foreach (problem, &diagnosis.problems) {
        finding(doctor, PROBLEM, "%s", problem->message ?: "");
        if (problem->remedy)
            remedy(doctor, problem->remedy);
    }
}

static void check_tool(Doctor *doctor, const char *root, Tool tool) {
    static const char *const needed_for[TOOL_COUNT] = {
        [TOOL_NVVM] = "compiling IR",
        [TOOL_LIBDEVICE] = "maths functions",
        [TOOL_PTXAS] = "cubins without the GPU driver",
        [TOOL_NVLINK] = "device links and --split cubins",
        [TOOL_FATBINARY] = "fatbins and objects",
        [TOOL_NVJITLINK] = "linking LTO-IR",
        [TOOL_CUDART] = "objects with texture or surface references",
        [TOOL_CUDAFE] = "`nvvmc nvcc`",
        [TOOL_CICC] = "`nvvmc nvcc`",
        [TOOL_NVDISASM] = "SASS, unless it is on PATH",
    };
    const char *path = toolkit_find_tool(root, tool, &doctor->arena);
    bool essential = !doctor->hello.shared && (tool == TOOL_NVVM || tool == TOOL_LIBDEVICE);

    if (path)
        finding(doctor, FINE, "%-10s %s", tool_names[tool], path);
    else
        finding(doctor, essential ? PROBLEM : NOTE, "%-10s is missing, and needed for %s",
                tool_names[tool], needed_for[tool]);
}

static void check_toolkit(Doctor *doctor) {
    _cleanup_(timer_deletep) timer_t deadline = start_toolkit_deadline();
    const char *root = toolkit_find_root(&doctor->arena);
    unsigned problems = doctor->problems;

    heading(doctor, "Toolkit");
    if (root)
        finding(doctor, access(root, F_OK) == 0 ? FINE : PROBLEM, "%s%s", root,
                *(getenv("CUDA_HOME") ?: "") ? ", from CUDA_HOME" : "");
    else
        finding(doctor, doctor->hello.toolkits.count > 0 ? NOTE : PROBLEM,
                "none in CUDA_HOME, beside nvcc, in /usr/local/cuda, or from conda or pip");
    for (Tool tool = 0; root && tool < TOOL_COUNT; tool++)
        check_tool(doctor, root, tool);
    if (doctor->problems > problems)
        remedy(doctor, "set CUDA_HOME to a toolkit's root, or get the compilers alone with "
                       "`pip install nvidia-cuda-nvcc` or `conda install cuda-nvcc-tools`");

    array_foreach (toolkit, &doctor->hello.toolkits)
        if ((doctor->hello.shared || !root) && toolkit->tools.count > 0)
            finding(doctor, FINE, "the daemon offers \"%s\" at %s", toolkit->name ?: "",
                    toolkit->root ?: "");
}

static void check_driver(Doctor *doctor) {
    Gpus gpus;

    heading(doctor, "Driver (only for --jit, --device and -a native)");
    const char *problem = gpus_find(&gpus, &doctor->arena);
    if (problem) {
        finding(doctor, NOTE, "%s", problem);
        return;
    }

    int version = gpu_driver_version();
    finding(doctor, FINE, "for CUDA up to %d.%d", version / 1000, version % 1000 / 10);
    array_foreach (gpu, &gpus)
        finding(doctor, FINE, "GPU %td: %s, %s, %s", gpu - gpus.items, gpu->name, gpu->arch,
                gpu->uuid);
    if (doctor->hello.status == STATUS_OK && !strings_contain(&doctor->hello.features, "jit")) {
        finding(doctor, NOTE, "the daemon does not offer --jit");
        remedy(doctor, "its administrator can set `driver = yes` under [workers]");
    }
}

static void check_cache_folder(Doctor *doctor, const char *folder) {
    struct statvfs disk;

    /* A shared daemon's folder is not ours to look into. */
    if (doctor->hello.shared) {
        finding(doctor, FINE, "%s", folder);
    } else if (access(folder, W_OK) < 0 || statvfs(folder, &disk) < 0) {
        finding(doctor, PROBLEM, "cannot write to %s: %s", folder, strerror(errno));
        remedy(doctor, "mend that or set NVVMD_CACHE_DIR, then run `nvvmc stop`");
    } else {
        double space = (double)disk.f_bavail * (double)disk.f_frsize;

        finding(doctor, space < LITTLE_SPACE ? NOTE : FINE, "%s, with %s free", folder,
                format_size(space).text);
    }
}

static void check_cache(Doctor *doctor) {
    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply =
        nvvmc_command(doctor->client, NVVMC_STATS, NULL, NULL, 0);
    _cleanup_(cJSON_Deletep) cJSON *stats = reply_to_json(reply);
    const cJSON *disk = json_member(stats, "disk");

    heading(doctor, "Cache");
    if (doctor->hello.cache_dir) {
        check_cache_folder(doctor, doctor->hello.cache_dir);
    } else if (!doctor->hello.shared) {
        finding(doctor, PROBLEM, "no folder, so results last only as long as the daemon");
        remedy(doctor, "set NVVMD_CACHE_DIR to a folder of yours, then run `nvvmc stop`");
    }
    finding(doctor, FINE, "%s on disk, %s in memory", format_size(json_number(disk, "bytes")).text,
            format_size(json_number(json_member(stats, "memory"), "bytes")).text);

    if (json_number(disk, "write_errors") > 0) {
        finding(doctor, PROBLEM, "failed writes: %.0f", json_number(disk, "write_errors"));
        remedy(doctor, "free some space there, or check the folder's permissions");
    }
    if (json_number(disk, "damaged") > 0) {
        finding(doctor, NOTE, "damaged entries found and dropped: %.0f",
                json_number(disk, "damaged"));
        remedy(doctor, "`nvvmc verify-cache` checks the rest");
    }
}

static void check_sandbox(Doctor *doctor) {
    const char *measures = joined(doctor, &doctor->hello.sandbox);

    heading(doctor, "Sandbox");
    if (measures) {
        finding(doctor, FINE, "%s", measures);
    } else {
        finding(doctor, doctor->hello.shared ? PROBLEM : NOTE, "none is in force");
        remedy(doctor,
               "run the daemon without --no-sandbox, on a kernel with seccomp and Landlock");
    }
}

static bool check_compile(Doctor *doctor, const char *emit) {
    _cleanup_(nvvmc_request_freep) NvvmcRequest *request = nvvmc_request_new();

    nvvmc_request_add_input(request, "doctor.ll", sample, sizeof sample - 1, 0);
    nvvmc_request_set(request, NVVMC_EMIT, emit);

    _cleanup_(nvvmc_reply_freep) NvvmcReply *reply = nvvmc_compile(doctor->client, request);
    if (reply_status(reply) != STATUS_OK) {
        finding(doctor, PROBLEM, "to %s: %s", emit, nvvmc_reply_message(reply));
        if (reply_status(reply) == STATUS_UNKNOWN_TOOLKIT)
            remedy(doctor, "unset CUDA_HOME, or NVVMD_NO_START to get a daemon of your own");
        return false;
    }

    /* libNVVM names its release at the top of its PTX. */
    const char *release = strstr(nvvmc_reply_output(reply, NULL), "Cuda compilation tools") ?: "";
    finding(doctor, FINE, "to %s: %s%s%.*s", emit, nvvmc_reply_cache(reply), *release ? ", " : "",
            (int)strcspn(release, "\n"), release);
    return true;
}

int doctor_main(int argc, char **argv) {
    static const Usage usage = {
        .description = "Shows the daemon, toolkit, driver, sandbox and cache that a compile would "
                       "use, tries one,\nand says how to mend what is wrong. Exits with 3 if "
                       "anything is."};
    Doctor doctor = {.arena = CLI_ARENA};

    int code = arguments_parse(&usage, argc, argv, NULL, &doctor.arena);
    if (code == EXIT_DONE) {
        doctor.client = new_client(0);
        check_daemon(&doctor);
        check_configuration(&doctor);
        check_toolkit(&doctor);
        check_driver(&doctor);
        if (doctor.hello.status == STATUS_OK) {
            heading(&doctor, "A small kernel");
            if (check_compile(&doctor, "ptx"))
                check_compile(&doctor, "cubin");
            check_sandbox(&doctor);
            check_cache(&doctor);
        }
        code = print_report(&doctor.text) ?: doctor.problems > 0 ? EXIT_SERVICE : EXIT_DONE;
    }

    nvvmc_client_free(doctor.client);
    buffer_deinit(&doctor.text);
    arena_deinit(&doctor.arena);
    return code;
}
