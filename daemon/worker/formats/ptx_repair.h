#pragma once

#include "protocol/base/bytes.h"

/* Copies PTX, with equivalents for the instructions that ptxas translates wrongly or refuses. */
void ptx_repair(Bytes ptx, Buffer *out);
