// What nettrace 6 adds to the last step of reading: events belong to many processes, through a thread table.
#pragma once

#include "parsers/nettrace/threads.h"
#include "parsers/nettrace/universal.h"

// Starts zeroed, but for the first two.
struct machine {
	struct record_sink *sink;
	struct sequences *sequences;
	struct thread_table threads;
	struct universal universal;
	bool flushes_threads;
};

// Like sequences_push_run, for a run and records that have thread indexes. Each call here clears `*sound` if
// anything had to be left out.
struct ilmap_error *machine_push_run(struct machine *machine, const struct event_run *run,
				     struct record *records, size_t count, bool *sound);
// Takes any block but one of events.
struct ilmap_error *machine_read_block(struct machine *machine, const struct block *block, bool *sound);
void machine_deinit(struct machine *machine);
