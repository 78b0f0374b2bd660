// A container that is one run of bytes made of blocks, read so that decoding can use every core and the same
// code serves files, pipes and streams. The driver passes each piece of the input through three steps.
#pragma once

#include "parsers/records.h"

struct piece {
	const uint8_t *bytes; // Valid until `emit` of this piece returns.
	size_t size;
	uint64_t offset; // In the input, for messages and alignment.
	bool last;	 // Nothing follows these bytes.
};

struct block_format {
	struct ilmap_error *(*create)(struct record_sink *sink, void **reader);
	void (*destroy)(void *reader);
	// A batch holds what is known of one piece. It starts zeroed, and is reused for later pieces.
	size_t batch_size;
	void (*batch_deinit)(void *batch);

	// 1. One piece at a time, in order, but perhaps beside `emit` of an earlier one, so it reads `wanted`
	// of the sink and touches nothing else there. Finds the whole blocks. Bytes that it does not consume
	// start the next piece, which will be longer; so refuse a block above RECORD_BLOCK_LIMIT. Consumes all
	// of the last.
	struct ilmap_error *(*frame)(void *reader, void *batch, struct piece piece, size_t *consumed);
	// 2. On any thread, beside other pieces. Touches only the batch.
	struct ilmap_error *(*decode)(void *batch);
	// 3. One piece at a time, in order. Gives the records to the sink, and after the last piece the final
	// facts.
	struct ilmap_error *(*emit)(void *reader, void *batch);
};
