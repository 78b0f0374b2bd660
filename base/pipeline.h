// Runs a job on several threads with the result of running it on one. Each worker takes the next piece (one at
// a time), works on it (side by side), and commits it (one at a time, in the order taken). A piece stays on one
// core throughout, and so in its cache.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// The serial stages leave nothing for more threads to do.
enum {
	PIPELINE_MAX_WORKERS = 16
};

// `worker` is below PIPELINE_MAX_WORKERS and names the caller's own storage for the piece. A `take` may run
// beside the `commit` of an earlier piece.
struct pipeline {
	struct ilmap_error *(*take)(void *context, unsigned worker, bool *last);
	struct ilmap_error *(*work)(void *context, unsigned worker);
	struct ilmap_error *(*commit)(void *context, unsigned worker);
	void *context;
	unsigned threads;     // 0 is one for each core that this process may use.
	unsigned solo_pieces; // Pieces to do before any thread is started, which a small job would not repay.
};

// Stops at the first error, in the order of the pieces.
struct ilmap_error *pipeline_run(const struct pipeline *pipeline);

// How many workers a request for `threads` gives.
unsigned pipeline_workers(unsigned threads);
