// What lookups search. It is built by the first of them, so a job that makes none pays nothing.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/sort.h"
#include "consumer/tables/ranges.h"

// A stream adds versions between lookups. Each addition makes a tree, and absorbs the earlier ones that are not
// much larger, so there are few trees and a version is indexed only a few times. Finished tables have one.
struct tree_run {
	struct range_tree tree;
	size_t first_version;
};

// Each run is more than twice the next, and versions are counted in 32 bits.
enum {
	MAX_TREE_RUNS = 32
};

struct time_range {
	int64_t from, to;
};

struct address_index {
	pthread_mutex_t building;
	atomic_bool current;
	size_t version_count;
	size_t run_count;
	struct tree_run runs[MAX_TREE_RUNS];
	ARRAY(struct sort_item) by_pid; // Every process, by its process_key.
	size_t loss_count;
	ARRAY(struct time_range) losses; // Ascending and disjoint.
};

struct address_index *index_create(void);
// Accepts NULL.
void index_destroy(struct address_index *index);
// For when versions or losses were removed or reordered.
void index_reset(struct address_index *index);

// For when some were only added.
static inline void index_outdate(struct address_index *index)
{
	index->current = false;
}

// Safe beside other readers.
struct ilmap_error *index_update(const struct ilmap *map);

bool index_has_loss(const struct address_index *index, struct time_range range);
