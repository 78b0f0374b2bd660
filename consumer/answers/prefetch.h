// One answer follows a chain of pointers through far more memory than a core's cache holds, and would wait for
// each link in turn. Fetching one link for a whole group of queries, then the next, lets those waits overlap.
// These are only hints: no answer depends on them.
#pragma once

#include "consumer/answers/format.h"

enum {
	PREFETCH_GROUP = 32,
};

// Takes up to PREFETCH_GROUP addresses.
void prefetch_answers(struct ilmap_resolver *resolver, const struct answer_writer *w, const uint64_t *addresses,
		      size_t count);
