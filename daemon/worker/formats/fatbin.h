#pragma once

/*
 * The framing of a fatbin. What its headers hold besides, and any compression, is left to NVIDIA.
 *
 *   fatbin := magic:u32 version:u16 header_size:u16 size:u64 image*
 *   image  := kind:u16 version:u16 header_size:u32 size:u64 rest_of_header payload
 */

#include "protocol/base/bytes.h"

/* The reader has failed already if the bytes are no fatbin. */
Reader fatbin_images(Bytes fatbin);
/* False at the end, or with `images->failed` where the framing is broken. */
bool fatbin_next_image(Reader *images, Bytes *payload);
bool fatbin_is_whole(Bytes fatbin, size_t image_count);
