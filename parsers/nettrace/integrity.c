#include "parsers/nettrace/integrity.h"

#include <inttypes.h>

// Sequence numbers show what damage hid only if the file has them, and only for a thread that writes again.
static struct ilmap_error *report_damage(struct integrity *integrity, uint64_t offset,
					 const struct block *block)
{
	struct record_sink *sink = integrity->sink;
	sink->facts.damaged = true;
	TRY(sink->warn(sink, "damaged", "byte %" PRIu64 ": a damaged block was skipped, whole or in part",
		       offset));
	if (block && block->kind != BLOCK_EVENTS)
		return NULL;
	struct record loss = {
		.kind = RECORD_UNPLACED_LOSS,
		.time = integrity->safe_time,
		.until = RECORD_END_OF_TIME,
		.thread = RECORD_NO_THREAD,
		.pid = RECORD_NO_PID,
	};
	return sink->push(sink, &loss, 1);
}

// Junk is damage once a block follows it. After the end tag, it may be no more than padding.
struct ilmap_error *integrity_enter_block(struct integrity *integrity, const struct block *block)
{
	bool is_end = block->kind == BLOCK_END || block->kind == BLOCK_NEXT_TRACE;
	if (block->kind == BLOCK_JUNK || is_end) {
		if (!integrity->in_junk && !integrity->ended)
			integrity->junk_offset = block->offset;
		integrity->in_junk |= !is_end && block->state != BLOCK_CUT;
		integrity->ended |= is_end && !integrity->in_junk;
		return NULL;
	}
	bool skipped = integrity->in_junk || integrity->ended;
	integrity->in_junk = integrity->ended = false;
	return skipped ? report_damage(integrity, integrity->junk_offset, NULL) : NULL;
}

struct ilmap_error *integrity_leave_block(struct integrity *integrity, const struct block *block, bool sound)
{
	struct record_sink *sink = integrity->sink;
	if (block->kind == BLOCK_UNKNOWN)
		TRY(sink->warn(sink, "unknown_block",
			       "byte %" PRIu64 ": a block of an unknown type was skipped", block->offset));
	if (block->kind == BLOCK_NEXT_TRACE) {
		sink->facts.damaged = true;
		TRY(sink->warn(sink, "second_trace",
			       "byte %" PRIu64 ": a second trace starts here, and was not read",
			       block->offset + 1));
	}
	bool explained_by_cut = block->state == BLOCK_CUT && block->kind != BLOCK_EVENTS;
	if (block->state == BLOCK_MISSIZED || (!sound && !explained_by_cut))
		return report_damage(integrity, block->offset, block);
	return NULL;
}

struct ilmap_error *integrity_finish(struct integrity *integrity, uint64_t size)
{
	struct record_sink *sink = integrity->sink;
	if (integrity->ended && !integrity->in_junk)
		return NULL;
	if (integrity->ended)
		return sink->warn(sink, "trailing_bytes",
				  "byte %" PRIu64 ": bytes after the trace's end were ignored",
				  integrity->junk_offset + 1);
	if (integrity->in_junk)
		TRY(report_damage(integrity, integrity->junk_offset, NULL));
	sink->facts.cut = true;
	return sink->warn(sink, "cut",
			  "the trace is cut short: it stops at byte %" PRIu64 ", %.3f s after its start", size,
			  (double)sink->facts.end_ns / 1e9);
}
