// The sources that an input starts from. That over a descriptor is in format.h, since formats use it too.
#pragma once

#include "consumer/input/format.h"

struct memory_source {
	struct source source;
	struct reading *reading;
	const uint8_t *bytes;
	size_t position;
};

// Also reads the head.
struct ilmap_error *memory_source_init(struct memory_source *source, struct reading *reading, const void *bytes,
				       size_t size);
