#pragma once

/*
 * A daemon that a client started makes way for a better one: when it is older than this library,
 * when its installation has gone, or when it could not shed its starter's limits. One that was
 * started by hand or by systemd is left alone. The judging takes no round trip.
 */

#include "protocol/base/base.h"

/* `pid` listens at `socket`. */
bool daemon_needs_replacing(const char *socket, pid_t pid);
/* True once it has stopped listening. It still finishes the work that it has. */
bool daemon_dismiss(int fd);
/* If the successor is no better, nothing better can be had, and no client is to try again. */
void daemon_accept_successor(const char *socket, pid_t pid);
