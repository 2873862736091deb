#pragma once

/*
 * Under /ac/, bazel-remote takes only a Bazel ActionResult, and adds fields of its own to it. So
 * over HTTP an entry travels as that protocol buffer's field 5, stdout_raw:
 *
 *   action_result := field*
 *   field         := tag:varint (varint | u64 | size:varint bytes | u32)     by the tag's low bits
 */

#include "protocol/base/bytes.h"

void action_result_wrap(Buffer *message, Bytes entry);
/* False if it is malformed, or has no entry. */
bool action_result_unwrap(Bytes message, Bytes *entry);
