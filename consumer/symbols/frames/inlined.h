// A version's inline tree, completed from its dlls, with the frames that its rows and its calls stand for.
#pragma once

#include "consumer/symbols/frames/resolver.h"

// A node, as one link in a chain of frames.
struct inlined_copy {
	// Its parent at the call. Where the link to the parent is lost, the compiled method.
	struct ilmap_frame caller;
	uint32_t outermost; // The last inlinee of its chain.
	uint32_t depth;	    // The inlinees in its chain.
};

// Zeroed, it stands for a version without inline data.
struct inlined {
	struct ilmap_inlines tree;
	struct inlined_copy *copies; // By node.
	struct ilmap_frame *at_rows;
	struct arena arena;
};

// `own` and `root` tell of the compiled method, and the table is its own or NULL.
struct ilmap_error *inlined_open(struct ilmap_resolver *resolver, const struct ilmap_inlines *recorded,
				 const struct ilmap_table *table, const struct ilmap_inline_node *own,
				 const struct method_source *root, struct inlined *ret);

// The offset in the compiled method's IL that a row's code comes from, or ILMAP_NONE.
uint32_t inlined_root_offset(const struct inlined *inlined, const struct ilmap_inline_row *row);
uint32_t inlined_frame_count(const struct inlined *inlined, const struct ilmap_inline_row *row);
void inlined_fill_frames(const struct inlined *inlined, const struct ilmap_inline_row *row,
			 struct ilmap_frame *frames);
