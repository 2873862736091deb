#pragma once

/*
 * Joins the finished cubins of a split module's parts. From sm_90 on nvlink does that, from parts
 * made with ptxas -ewp. Before, such parts call the helpers of shuffles and votes through the ABI,
 * which can double a kernel's size and make it spill; and nvlink cannot join plain cubins.
 */

#include "daemon/worker/job.h"

/* Otherwise ptxas puts the addresses of variables at fixed places in one constant bank. */
#define JOINABLE_PART "--position-independent-code=false"

bool joins_without_nvlink(const char *arch);
/* Of the job's inputs. No bytes if they hold something that cannot be joined. */
Bytes join_cubins(Job *job);
