// Runs a job on several threads with the result of running it on one. Each piece is taken (one at a time),
// worked on (side by side), and committed (one at a time, in the order taken).
#pragma once

#include <stdbool.h>

#include "base/error.h"

// The serial steps leave nothing for more pieces, or more threads, to do.
enum {
	PIPELINE_SLOTS = 16
};

// `slot` is below PIPELINE_SLOTS and names the caller's own storage for the piece, from its take to its
// commit. A `take` may run beside the `commit` of an earlier piece.
struct pipeline {
	struct ilmap_error *(*take)(void *context, unsigned slot, bool *last);
	struct ilmap_error *(*work)(void *context, unsigned slot);
	struct ilmap_error *(*commit)(void *context, unsigned slot);
	void *context;
	unsigned threads;     // 0 is one for each core that this process may use.
	unsigned solo_pieces; // Pieces to do before any thread is started, which a small job would not repay.
	// Only the calling thread commits, so that a large state stays in one core's cache. A commit may then
	// wait for a take.
	bool caller_commits;
};

// Stops at the first error, in the order of the pieces.
struct ilmap_error *pipeline_run(const struct pipeline *pipeline);

// How many threads a request for `threads` gives.
unsigned pipeline_threads(unsigned threads);
