// What every fuzz target has. libFuzzer has no C header.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool promise)
{
	if (!promise)
		abort();
}
