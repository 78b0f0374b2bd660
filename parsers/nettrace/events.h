// Turns event blocks into records. This is the step that runs on every core, so it knows nothing of earlier
// blocks: it notes each run of sequence numbers, and leaves the gaps between runs to a later step.
#pragma once

#include "parsers/nettrace/framing.h"
#include "parsers/nettrace/metadata.h"

// Events of one capture thread with consecutive sequence numbers.
struct event_run {
	uint64_t thread;
	uint32_t first_sequence, last_sequence;
	int64_t first_time, last_time;
	size_t records_end; // Its records start where those of the run before end.
};

struct decoded_events {
	ARRAY(struct record) records; // Their stack ids are still the file's own.
	ARRAY(struct event_run) runs;
	uint64_t count;
};

// Appends a block's events, and clears `*sound` if any had to be left out.
struct ilmap_error *events_decode(struct decoded_events *out, const struct block *block,
				  const struct metadata_table *metadata, const struct trace_facts *facts,
				  bool *sound);
