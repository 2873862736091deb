#pragma once

/* All that waits for files when a worker starts: its scratch folder, and running its program. */

#include "protocol/base/base.h"

typedef struct Launch {
    bool for_driver;
    char *visible_devices; /* for the driver; NULL: all */
    pid_t pid;             /* or a negative errno */
    int socket, output;
    char *scratch;
} Launch;

/* Blocks. The descriptors and the folder are the caller's, also after a failure. */
void launch_worker(Launch *launch);
