// Finds the header of nettrace, the blocks of versions 4 and 5 and of netperf 3, and the next sound block after
// damage.
#pragma once

#include "parsers/blocks.h"
#include "parsers/nettrace/serialization.h"

// What `collect` puts after the end tag of a file that is not finished. Other readers need the tag, and stop at
// it.
#define NETTRACE_CUT_MARK "ilmap:cut"

enum {
	NETTRACE_6 = 6
};

// Of a sequence point in version 6.
enum point_flags {
	POINT_FLUSHES_THREADS = 1,
	POINT_FLUSHES_METADATA = 2,
};

enum block_kind {
	BLOCK_NONE, // More bytes are needed.
	BLOCK_EVENTS,
	BLOCK_METADATA,
	BLOCK_STACKS,
	BLOCK_SEQUENCE_POINT,
	BLOCK_THREADS,
	BLOCK_REMOVED_THREADS,
	BLOCK_IGNORED,
	BLOCK_UNKNOWN,
	BLOCK_JUNK, // Bytes that are no block.
	BLOCK_END,
	BLOCK_NEXT_TRACE, // The end, directly followed by another trace.
};

// In versions 4 and 5, which have the kinds from BLOCK_EVENTS to BLOCK_SEQUENCE_POINT.
const char *block_name(enum block_kind kind);

enum block_state {
	BLOCK_WHOLE,
	BLOCK_CUT,	// The input ends inside it.
	BLOCK_MISSIZED, // Its size is wrong, so the body runs to the next block.
};

struct block {
	enum block_kind kind;
	enum block_state state;
	struct cursor body;
	uint64_t offset;
	bool lost_sync; // Where blocks have no tags: the next one has to be searched for.
};

// Reads from the magic to the end of the Trace object. If the bytes run out, `overrun` is set and nothing else.
struct ilmap_error *nettrace_read_header(struct cursor *c, struct trace_facts *facts);

// Has `read` fill `header`, unless an earlier piece did. Its format stays NULL while the bytes are too few.
struct ilmap_error *frame_header(struct piece piece,
				 struct ilmap_error *(*read)(struct cursor *c, struct trace_facts *facts),
				 struct trace_facts *header, size_t *consumed);

struct ilmap_error *nettrace_unsupported(uint32_t version);

// Takes the block at `*position` of the piece and moves past it, unless it gives BLOCK_NONE.
struct ilmap_error *nettrace_next_block(struct piece piece, size_t *position, struct block *ret);
