// A running worker program (worker/main.c), and what it has written so far.
#pragma once

#include "base/array.h"
#include "consumer/input/ctf/delivery.h"
#include "consumer/input/format.h"

enum {
	WORKER_STREAM_LIMIT = 64, // For one worker, each with a descriptor.
	WORKER_LIMIT = 16,	  // For one call of workers_wait.
};

// A zeroed worker is not running.
struct worker {
	pid_t pid;
	int pipe;
	int status; // Of waitpid, once it has ended.
	struct bytes output;
};

// `fds` are the metadata and then the streams.
struct ilmap_error *worker_start_stored(struct worker *worker, const struct reading *reading, const int *fds,
					size_t count);
struct ilmap_error *worker_start_live(struct worker *worker, const struct reading *reading, const char *url);
// Waits a moment for output from any that is running, gathers it, and polls the reading.
struct ilmap_error *workers_wait(struct worker *workers, size_t count, struct reading *reading);
// Asks it to send what it has, and to end.
void worker_stop(const struct worker *worker);
bool worker_ran_out_of_time(const struct worker *worker);
// Why a worker that has ended did not finish. Gives NULL when memory runs out; the caller frees the text.
char *worker_failure(const struct worker *worker, struct verdict verdict);
// Ends it if it is running, and waits until it has cleaned up.
void worker_deinit(struct worker *worker);

static inline struct cursor worker_output(const struct worker *worker)
{
	return cursor_over(worker->output.items, worker->output.count);
}
