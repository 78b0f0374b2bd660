// What a file that starts in the middle of a stream needs from the part before it. A zeroed history is empty.
#pragma once

#include "base/hash.h"
#include "parsers/nettrace/framing.h"
#include "parsers/nettrace/packed_stacks.h"

struct last_sequence {
	uint64_t key; // The capture thread.
	uint32_t sequence;
	bool listed;
	UT_hash_handle hh;
};

struct history {
	struct bytes metadata;	     // The body of each block, after its size as 32 bits.
	struct packed_stacks stacks; // Since the last sequence point.
	struct last_sequence *threads;
	uint32_t map_metadata_id;
	bool in_rundown; // The closing one.
};

struct point_entry {
	uint64_t thread;
	uint32_t sequence;
};

// Gives the threads of a sequence point, from a cursor that is past the time and the count.
static inline bool point_entry_next(struct cursor *c, struct point_entry *ret)
{
	ret->thread = cursor_u64(c);
	ret->sequence = cursor_u32(c);
	return !c->overrun;
}

struct ilmap_error *history_add(struct history *history, const struct block *block);
// Whether a file may start with this block: it has events, and parts neither a map from its method nor a
// rundown.
bool history_may_cut_before(const struct history *history, const struct block *block);
void history_deinit(struct history *history);
