// The "plain LZ77" of MS-XCA section 2.4, which Windows calls XPRESS.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum xpress_result {
	XPRESS_DONE,
	XPRESS_MORE, // The output is full, but its last match goes on: fine when only a prefix is wanted.
	XPRESS_BAD,
};

// Fills the whole output. The data has no end mark, so the caller has to know its size.
enum xpress_result xpress_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t out_size);
