// A job is a run of packets of one trace, which one worker reads. Packets decode on their own, so even a single
// stream is shared out.
#pragma once

#include "consumer/input/ctf/index.h"
#include "consumer/input/ctf/worker.h"

struct job {
	const struct indexed_packet *packets; // In order of time.
	size_t count;
};

struct jobs {
	struct job *items;
	size_t count, capacity;
};

// Gives jobs in the order of their first packets' times. They do not depend on the number of workers, and so
// neither does the result.
struct ilmap_error *jobs_plan(const struct ctf_index *index, struct jobs *ret);
uint64_t job_size(struct job job);
// Hands the worker a trace of its own in memory, with just these packets. It never sees the user's files.
struct ilmap_error *job_start(struct job job, const struct reading *reading, struct ctf_catalog *catalog,
			      struct worker *worker);
