// Mends what runtimes get wrong in an inline tree: the links on .NET 7 and 8, and the call offsets on .NET 10.
#pragma once

#include "consumer/symbols/frames/method_source.h"

enum {
	// The JIT inlines 20 deep. A longer chain is cut with a gap, so that memory stays linear in the trace.
	MAX_INLINE_FRAMES = 64
};

struct call_tree {
	const struct ilmap_inlines *tree;
	const struct ilmap_table *table; // Or NULL.
	// The rest are by node.
	struct ilmap_inline_node *nodes; // The tree's.
	struct method_source *sources;
	// Where the call is not known, an offset in its statement, or ILMAP_NONE. For a node without a parent,
	// the statement is the compiled method's.
	uint32_t *statements;
};

// Sets `statements`, and each `parent` and `call_il` that is missing and that the IL leaves no doubt about.
struct ilmap_error *call_sites_recover(const struct call_tree *calls);

// Whether a node's `call_il` leads to the line of its call.
static inline bool call_site_is_known(const struct call_tree *calls, uint32_t index)
{
	const struct ilmap_inline_node *node = &calls->nodes[index];
	return node->parent != ILMAP_NONE && node->call_il <= INT32_MAX &&
	       !method_source_is_mapped(&calls->sources[node->parent]);
}
