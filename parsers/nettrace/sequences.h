// Follows each thread's sequence numbers, and turns their gaps into losses
// (NetTraceFormat_v5.md, "Event Sequence Numbers").
#pragma once

#include "parsers/nettrace/events.h"

// The writer of a series of sequence numbers. With RECORD_NO_THREAD it stands for all threads.
struct os_thread {
	uint64_t id;
	uint64_t definition; // In version 6, counts the rows of the thread table, where an id can recur.
	uint32_t pid;
};

// A zeroed one is empty.
struct sequences {
	struct thread_sequence *threads;
	size_t kept_by_last_pruning;
	uint64_t points;
	int64_t point_time; // Of the latest sequence point.
};

// Pushes the loss before a run, if there is one, and keeps the times of its records from stepping back.
struct ilmap_error *sequences_check_run(struct sequences *sequences, struct record_sink *sink,
					struct os_thread writer, const struct event_run *run,
					struct record *records, size_t count);
// Pushes the loss, if any, that shows in a thread's having reached `sequence` by `time`.
struct ilmap_error *sequences_check_thread(struct sequences *sequences, struct record_sink *sink,
					   struct os_thread writer, uint32_t sequence, int64_t time);
// Pushes a sequence point's watermark, once its threads are checked.
struct ilmap_error *sequences_pass_point(struct sequences *sequences, struct record_sink *sink, int64_t time);
// Does both for the body of a sequence point of version 4 or 5. Clears `*sound` if it cannot be read.
struct ilmap_error *sequences_read_point(struct sequences *sequences, struct record_sink *sink,
					 struct cursor body, bool *sound);
void sequences_deinit(struct sequences *sequences);
