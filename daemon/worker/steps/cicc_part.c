/* One part of cicc's bitcode -> PTX, by cicc's second half. */

#include "daemon/worker/formats/part.h"
#include "daemon/worker/steps/steps.h"

int step_cicc_part(Job *job) {
    Inputs *inputs = &job->spec.inputs;
    Part part;
    const char *problem =
        part_cut(&part, inputs->items[0].data, inputs->items[1].data, &job->arena);

    if (problem)
        return job_leave_unjoined(job, problem);
    inputs->items[0].data = part.bitcode;
    inputs->count = 1;

    int r = step_subcommand(job);
    if (r < 0)
        return r;

    problem = part_check(&part, job->outputs.items[0], &job->arena);
    return problem ? job_leave_unjoined(job, problem) : 0;
}
