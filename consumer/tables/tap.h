// Lets a job such as a profile see further events, with their stacks, in the one pass that builds the tables.
#pragma once

#include <ilmap/tables.h>

#include "parsers/records.h"

struct event_tap {
	struct event_filter wanted;
	// As in struct record_sink. Ids are below 2^28.
	struct ilmap_error *(*intern_stack)(struct event_tap *tap, const uint64_t *frames, size_t count,
					    uint32_t *ret);
	// In time order. The payload lasts only for the call; the process as long as the tables.
	struct ilmap_error *(*event)(struct event_tap *tap, const struct ilmap_process *process,
				     const struct record *record);
	int64_t sample_interval_ns; // Set at the end; 0 is unknown.
};
