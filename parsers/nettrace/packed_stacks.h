// The stacks of a live stream, to be written again. A runtime can send 10 MB of them between two sequence
// points, so each address is kept as the bits in which it differs from its neighbour.
#pragma once

#include "base/cursor.h"
#include "base/writer.h"

struct packed_stacks {
	bool narrow;	      // Addresses have 32 bits.
	uint32_t first_id;    // The runtime numbers them consecutively.
	ARRAY(size_t) starts; // In `packed`.
	struct writer packed;
};

// Takes the body of a stack block. False means no memory.
bool packed_stacks_add(struct packed_stacks *stacks, struct cursor body);
// As an entry of a stack block.
void packed_stacks_write(const struct packed_stacks *stacks, size_t index, struct writer *w);
void packed_stacks_clear(struct packed_stacks *stacks);
void packed_stacks_deinit(struct packed_stacks *stacks);
