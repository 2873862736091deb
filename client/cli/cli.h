#pragma once

/* The subcommands of nvvmc, and what they share. argv[0] is the subcommand's name. */

#include "client/cleanup.h"
#include "protocol/schema.h"
#include "protocol/status.h"

int compile_main(int argc, char **argv);
int watch_main(int argc, char **argv);
int lsp_main(int argc, char **argv);
int run_main(int argc, char **argv);
int env_main(int argc, char **argv);
int stats_main(int argc, char **argv);
int top_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int clear_main(int argc, char **argv);
int verify_cache_main(int argc, char **argv);
int keygen_main(int argc, char **argv);
int export_main(int argc, char **argv);
int import_main(int argc, char **argv);
int reload_main(int argc, char **argv);
int stop_main(int argc, char **argv);

/* Whether the first argument begins a compiler's command line, which launch_main() then takes. */
bool is_launch(const char *word);
int launch_main(int argc, char **argv);

/* The command's arenas never return NULL: `Arena arena = CLI_ARENA;` */
_Noreturn void die_of_memory(void);
#define CLI_ARENA ((Arena){.exhausted = die_of_memory})

/* Prints "nvvmc: error: ..." and returns `exit_code`. */
_printf_(2, 3) int complain(int exit_code, const char *format, ...);
/* Writes and empties the buffer. Control characters, but for tabs and newlines, are escaped. */
int print_text(int fd, Buffer *text);
/* These write to standard output, and return an exit code. */
int print_bytes(Bytes bytes);
int print_json(const cJSON *json);
int print_report(Buffer *text);

/* Has Ctrl-C and SIGTERM run `tidy` before they end the program. It must be signal-safe. */
void on_interrupt(void (*tidy)(void));

/* Unless the timer is deleted in time, the program ends and blames the toolkit's file system. */
timer_t start_toolkit_deadline(void);
DEFINE_CLEANUP(timer_t, timer_delete)
/* nvvmc_client_new(), under that deadline while it looks for a toolkit. */
NvvmcClient *new_client(unsigned flags);
/* Sends one command over a client of its own. `flags` are nvvmc_client_new()'s. */
NvvmcReply *ask_daemon(NvvmcCommand command, const char *json, unsigned flags);
/* True if a command failed only because no daemon runs. */
bool daemon_is_absent(const NvvmcReply *reply);
Status reply_status(const NvvmcReply *reply);
/* Complains if the reply is a failure. */
int reply_exit_code(const NvvmcReply *reply);
/* Never NULL. The caller deletes it. */
cJSON *reply_to_json(const NvvmcReply *reply);

static inline const cJSON *json_member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* 0 if it is absent, as the protocol has it. */
static inline double json_number(const cJSON *object, const char *key) {
    return cJSON_IsNumber(json_member(object, key)) ? json_member(object, key)->valuedouble : 0;
}
