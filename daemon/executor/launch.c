#include "daemon/executor/launch.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "daemon/executor/scratch.h"
#include "daemon/util/log.h"
#include "daemon/util/spawn.h"
#include "protocol/job.h"

void launch_worker(Launch *launch) {
    _cleanup_(arena_deinit) Arena arena = MUST_ARENA;
    const char *program =
        path_of_program(launch->for_driver ? DRIVER_WORKER_PROGRAM : WORKER_PROGRAM, &arena);
    int ends[2];

    launch->socket = launch->output = -1;
    launch->scratch = scratch_add();
    if (!launch->scratch || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        launch->pid = -errno;
        return;
    }

    _cleanup_close_ int theirs = ends[1];
    launch->socket = ends[0];
    launch->pid = spawn_process(&(Spawn){program, NULL, theirs, launch->scratch, launch->for_driver,
                                         launch->visible_devices},
                                &launch->output);
    if (launch->pid > 0)
        fcntl(launch->output, F_SETFL, O_NONBLOCK);
}
