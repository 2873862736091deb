#pragma once

#include <assert.h>

#include "protocol/base/bytes.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
