#pragma once

/* libnvvmc for the programs of this tree: with clean-ups for its handles. */

#include "client/nvvmc.h"
#include "protocol/base/base.h"

DEFINE_CLEANUP(NvvmcClient *, nvvmc_client_free)
DEFINE_CLEANUP(NvvmcQueue *, nvvmc_queue_free)
DEFINE_CLEANUP(NvvmcRequest *, nvvmc_request_free)
DEFINE_CLEANUP(NvvmcReply *, nvvmc_reply_free)
