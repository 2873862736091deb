#pragma once

/* Confines a worker, and the tools that it starts, for the rest of its life. */

#include "protocol/job.h"

typedef enum SandboxProfile {
    SANDBOX_COMPILER,
    SANDBOX_DRIVER, /* also reaches the GPU's device files and the driver's libraries */
} SandboxProfile;

/*
 * Call before the first thread and the first job. Lists the measures that took effect in
 * `ready->sandbox`. If one is missing under SANDBOX_REQUIRED, fails and says why in `ready`.
 */
int sandbox_enter(const WorkerSetup *setup, SandboxProfile profile, WorkerReady *ready,
                  Arena *arena);

/* Two of the measures, each in a file of its own. Both need no_new_privs. */
int sandbox_restrict_files(const WorkerSetup *setup, SandboxProfile profile);
int sandbox_restrict_calls(const WorkerSetup *setup, SandboxProfile profile);
