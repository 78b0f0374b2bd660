// Writes one nettrace file from a live stream, perhaps from its middle, and the rundown of a second session.
//
// The rundown keeps its times, and gets metadata ids and capture threads of its own; it has no use for stacks.
// While it is awaited the live stream's promises of order are weakened, since they do not cover it. In a file
// that starts late, sequence numbers count from 1 again and each stack is written where it is first used.
#pragma once

#include "parsers/nettrace/block_writer.h"
#include "parsers/nettrace/history.h"

struct splice {
	struct block_writer out;

	const struct history *history; // NULL in a file that has the stream from its start.
	struct last_sequence *bases;
	ARRAY(uint32_t) stack_ids; // By index in the history; 0 until written.
	uint32_t stacks_written;

	bool has_live_events, awaits_rundown;
	uint64_t latest_ticks, rundown_ticks; // No event of the rundown is still to come before the second.
	uint64_t rundown_events;
	ARRAY(struct point_entry) rundown_losses; // For the next sequence point.
};

// `header` is the stream's, up to its first block. The history, if any, must go on to see each block after
// splice_add_live has.
struct ilmap_error *splice_init(struct splice *splice, struct cursor header, uint64_t latest_ticks,
				const struct history *history);
void splice_deinit(struct splice *splice);

// Blocks may be cut: their whole events are kept.
struct ilmap_error *splice_add_live(struct splice *splice, const struct block *block);
// Whether no live event so far is later than any from this block of events on.
bool splice_is_between_batches(const struct splice *splice, const struct block *next);
void splice_await_rundown(struct splice *splice);
struct ilmap_error *splice_add_rundown(struct splice *splice, const struct block *block);
// Writes all that comes before the end tag.
struct ilmap_error *splice_finish(struct splice *splice);
