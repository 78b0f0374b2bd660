// Follows the blocks of an EventPipe file, and reports where it is damaged and how it ends.
#pragma once

#include "parsers/nettrace/framing.h"

// Starts zeroed, but for the sink.
struct integrity {
	struct record_sink *sink;
	int64_t safe_time; // Whatever damage hides from here on is no earlier than this.
	bool ended, in_junk;
	uint64_t junk_offset;
};

// These come before and after a block's records. `sound` is false if part of its body could not be read.
struct ilmap_error *integrity_enter_block(struct integrity *integrity, const struct block *block);
struct ilmap_error *integrity_leave_block(struct integrity *integrity, const struct block *block, bool sound);
// `size` is that of the whole input.
struct ilmap_error *integrity_finish(struct integrity *integrity, uint64_t size);
