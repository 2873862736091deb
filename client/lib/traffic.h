#pragma once

/*
 * Moves a queue's calls over its connection, and decides what becomes of them when the daemon
 * answers, refuses or goes away. `wait` is as in connection.h.
 */

#include "client/lib/call.h"

/* Sends what may be sent now, connecting first if need be. */
void traffic_send(NvvmcQueue *queue);
/* When there will be more to send, or NEVER if that is up to the socket. */
uint64_t traffic_send_time(const NvvmcQueue *queue);
/* Handles one frame, or the connection's end. False if there is neither yet. */
bool traffic_receive(NvvmcQueue *queue, bool wait);
/* Pings a silent daemon, and in the end fails every call. False if neither is due. */
bool traffic_watch(NvvmcQueue *queue);

uint32_t traffic_new_id(NvvmcQueue *queue);
/* Puts a call first in line, unless nobody wants it any more. */
void traffic_repeat(NvvmcQueue *queue, Call *call);
void traffic_finish(NvvmcQueue *queue, Call *call);
