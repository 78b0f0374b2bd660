// Follows each thread's sequence numbers, and turns their gaps into losses
// (NetTraceFormat_v5.md, "Event Sequence Numbers").
#pragma once

#include "parsers/nettrace/events.h"

// A zeroed one is empty.
struct sequences {
	struct thread_sequence *threads;
	size_t kept_by_last_pruning;
	uint64_t points;
	int64_t point_time; // Of the latest sequence point.
};

// Pushes the loss before a run, if there is one, and then the run's records.
struct ilmap_error *sequences_push_run(struct sequences *sequences, struct record_sink *sink,
				       const struct event_run *run, struct record *records, size_t count);
// Pushes the losses that a sequence point shows, and its watermark. Clears `*sound` if it cannot be read.
struct ilmap_error *sequences_push_point(struct sequences *sequences, struct record_sink *sink,
					 struct cursor body, bool *sound);
void sequences_deinit(struct sequences *sequences);
