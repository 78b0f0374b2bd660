// Which versions ever covered an address: a segment tree over a fixed set of versions.
//
// The ends of all ranges cut the address space into leaves. A version is listed in the few nodes that together
// span its range, so the versions at an address are the lists on the way from its leaf to the root. Each list
// is in the order of process_key, then of time. Where no ranges overlap, the way is one node long.
#pragma once

#include <ilmap/tables.h>

#include "base/array.h"

struct range_tree {
	uint64_t *bounds; // Leaf i is [bounds[i], bounds[i + 1]).
	size_t bound_count;
	uint32_t *list_ends; // By node; the leaves come last.
	const struct ilmap_version **lists;
	int64_t *times; // Each listed version's `seen_ns`, so that a search by time need not visit them.
	unsigned height;
};

// Orders processes by pid, and the lifetimes of a pid by time.
static inline uint64_t process_key(const struct ilmap_process *process)
{
	return (uint64_t)process->pid << 32 | process->index;
}

// False means no memory. A zeroed tree is empty.
bool range_tree_init(struct range_tree *tree, const struct ilmap_version *const *versions, size_t count);
void range_tree_deinit(struct range_tree *tree);

struct range_walk {
	const struct range_tree *tree;
	size_t node;
	unsigned levels_left;
};

struct version_list {
	const struct ilmap_version *const *items;
	const int64_t *times;
	size_t count;
};

// Half of a lookup's time. Unlike PARTITION_POINT, this fetches both bounds that the next step may need.
static inline size_t leaf_of(const struct range_tree *tree, uint64_t address)
{
	const uint64_t *low = tree->bounds;
	for (size_t span = tree->bound_count; span > 1; span -= span / 2) {
		const uint64_t *middle = low + span / 2;
		__builtin_prefetch(low + span / 4);
		__builtin_prefetch(middle + span / 4);
		low = *middle <= address ? middle : low;
	}
	return (size_t)(low - tree->bounds);
}

static inline struct range_walk range_walk_from(const struct range_tree *tree, uint64_t address)
{
	if (!tree->bound_count || address < tree->bounds[0] || address >= tree->bounds[tree->bound_count - 1])
		return (struct range_walk){.tree = tree};
	size_t leaf = leaf_of(tree, address);
	return (struct range_walk){.tree = tree, .node = tree->bound_count + leaf, .levels_left = tree->height};
}

// Gives the next list that is not empty.
static inline bool range_walk_next(struct range_walk *walk, struct version_list *ret)
{
	while (walk->levels_left && walk->node) {
		const uint32_t *end = &walk->tree->list_ends[walk->node];
		walk->levels_left--;
		walk->node /= 2;
		if (end[0] != end[-1]) {
			*ret = (struct version_list){.items = walk->tree->lists + end[-1],
						     .times = walk->tree->times + end[-1],
						     .count = end[0] - end[-1]};
			return true;
		}
	}
	return false;
}
