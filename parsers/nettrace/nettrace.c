#include "parsers/nettrace/nettrace.h"

#include <inttypes.h>

#include "parsers/nettrace/sequences.h"
#include "parsers/nettrace/stacks.h"

struct step {
	struct block block;
	bool sound;
	size_t runs_end;
};

struct batch {
	const struct event_filter *wanted;
	struct trace_facts header;
	struct metadata_table metadata; // As at the start of the piece, until decoding replays the piece's own.
	ARRAY(struct step) steps;
	struct decoded_events events;
	uint64_t end_offset;
	bool last;
};

struct reader {
	struct record_sink *sink;
	struct {
		struct trace_facts header; // Its format is NULL until it has been read.
		struct metadata_table metadata;
		bool done;
	} framing;
	struct {
		struct sequences sequences;
		struct stack_table stacks;
		bool has_header, ended;
		bool in_junk;
		uint64_t junk_offset;
	} emitting;
};

bool nettrace_recognise(const uint8_t *head, size_t size)
{
	return size >= strlen(NETTRACE_MAGIC) && memcmp(head, NETTRACE_MAGIC, strlen(NETTRACE_MAGIC)) == 0;
}

static struct ilmap_error *create(struct record_sink *sink, void **ret)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return error_no_memory();
	reader->sink = sink;
	sink->facts.format = "nettrace";
	*ret = reader;
	return NULL;
}

static void destroy(void *context)
{
	struct reader *reader = context;
	array_deinit(&reader->framing.metadata.types);
	sequences_deinit(&reader->emitting.sequences);
	stacks_deinit(&reader->emitting.stacks);
	free(reader);
}

static void batch_deinit(void *context)
{
	struct batch *batch = context;
	array_deinit(&batch->metadata.types);
	array_deinit(&batch->steps);
	array_deinit(&batch->events.records);
	array_deinit(&batch->events.runs);
}

static struct ilmap_error *frame_blocks(struct reader *reader, struct batch *batch, struct piece piece,
					size_t *position)
{
	while (!reader->framing.done) {
		struct step step = {.sound = true};
		TRY(nettrace_next_block(piece, position, &step.block));
		if (step.block.kind == BLOCK_NONE)
			return NULL;
		if (step.block.kind == BLOCK_METADATA)
			TRY(metadata_read_block(&reader->framing.metadata, batch->wanted, step.block.body,
						&step.sound));
		reader->framing.done = step.block.kind == BLOCK_NEXT_TRACE;
		if (!ARRAY_PUSH(&batch->steps, step))
			return error_no_memory();
	}
	*position = piece.size;
	return NULL;
}

static struct ilmap_error *frame(void *reader_context, void *batch_context, struct piece piece,
				 size_t *consumed)
{
	struct reader *reader = reader_context;
	struct batch *batch = batch_context;
	batch->wanted = &reader->sink->wanted;
	batch->steps.count = batch->events.records.count = batch->events.runs.count = batch->events.count = 0;
	batch->end_offset = piece.offset + piece.size;
	batch->last = piece.last;
	*consumed = 0;
	if (!reader->framing.header.format) {
		struct cursor c = cursor_over(piece.bytes, piece.size);
		TRY(nettrace_read_header(&c, &reader->framing.header));
		if (c.overrun && !piece.last)
			return NULL;
		*consumed = piece.size - cursor_left(&c);
	}
	batch->header = reader->framing.header;
	TRY(metadata_copy(&batch->metadata, &reader->framing.metadata));
	return frame_blocks(reader, batch, piece, consumed);
}

static struct ilmap_error *decode(void *context)
{
	struct batch *batch = context;
	ARRAY_FOREACH (step, &batch->steps) {
		if (step->block.kind == BLOCK_METADATA)
			TRY(metadata_read_block(&batch->metadata, batch->wanted, step->block.body,
						&step->sound));
		if (step->block.kind == BLOCK_EVENTS)
			TRY(events_decode(&batch->events, &step->block, &batch->metadata, &batch->header,
					  &step->sound));
		step->runs_end = batch->events.runs.count;
	}
	return NULL;
}

static struct ilmap_error *emit_runs(struct reader *reader, struct decoded_events *events, size_t from,
				     size_t to)
{
	for (size_t i = from; i < to; i++) {
		const struct event_run *run = &events->runs.items[i];
		size_t first = i ? run[-1].records_end : 0, count = run->records_end - first;
		struct record none, *records = count ? events->records.items + first : &none;
		if (reader->sink->intern_stack)
			TRY(stacks_translate(&reader->emitting.stacks, reader->sink, records, count));
		TRY(sequences_push_run(&reader->emitting.sequences, reader->sink, run, records, count));
	}
	return NULL;
}

// Sequence numbers will keep the join from pairing across the damage. The loss is for a thread that writes no
// more.
static struct ilmap_error *report_damage(struct reader *reader, uint64_t offset, const struct block *block)
{
	struct record_sink *sink = reader->sink;
	sink->facts.damaged = true;
	TRY(sink->warn(sink, "damaged", "byte %" PRIu64 ": a damaged block was skipped, whole or in part",
		       offset));
	if (block && block->kind != BLOCK_EVENTS)
		return NULL;
	struct record loss = {
		.kind = RECORD_UNPLACED_LOSS,
		.time = reader->emitting.sequences.point_time,
		.until = RECORD_END_OF_TIME,
		.thread = RECORD_NO_THREAD,
		.pid = RECORD_NO_PID,
	};
	return sink->push(sink, &loss, 1);
}

// Junk is damage once a block follows it. After the end tag, it may be no more than padding.
static struct ilmap_error *note_position(struct reader *reader, const struct block *block)
{
	__auto_type state = &reader->emitting;
	bool is_end = block->kind == BLOCK_END || block->kind == BLOCK_NEXT_TRACE;
	if (block->kind == BLOCK_JUNK || is_end) {
		if (!state->in_junk && !state->ended)
			state->junk_offset = block->offset;
		state->in_junk |= !is_end && block->state != BLOCK_CUT;
		state->ended |= is_end && !state->in_junk;
		return NULL;
	}
	bool skipped = state->in_junk || state->ended;
	state->in_junk = state->ended = false;
	return skipped ? report_damage(reader, state->junk_offset, NULL) : NULL;
}

static struct ilmap_error *emit_step(struct reader *reader, struct step *step)
{
	struct record_sink *sink = reader->sink;
	const struct block *block = &step->block;
	if (block->kind == BLOCK_STACKS && sink->intern_stack)
		TRY(stacks_read_block(&reader->emitting.stacks, block->body, &step->sound));
	if (block->kind == BLOCK_SEQUENCE_POINT) {
		stacks_clear(&reader->emitting.stacks);
		TRY(sequences_push_point(&reader->emitting.sequences, sink, block->body, &step->sound));
	}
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
	if (block->state == BLOCK_MISSIZED || (!step->sound && !explained_by_cut))
		return report_damage(reader, block->offset, block);
	return NULL;
}

static struct ilmap_error *emit_end(struct reader *reader, uint64_t size)
{
	struct record_sink *sink = reader->sink;
	if (reader->emitting.ended && !reader->emitting.in_junk)
		return NULL;
	if (reader->emitting.ended)
		return sink->warn(sink, "trailing_bytes",
				  "byte %" PRIu64 ": bytes after the trace's end were ignored",
				  reader->emitting.junk_offset + 1);
	if (reader->emitting.in_junk)
		TRY(report_damage(reader, reader->emitting.junk_offset, NULL));
	sink->facts.cut = true;
	return sink->warn(sink, "cut",
			  "the trace is cut short: it stops at byte %" PRIu64 ", %.3f s after its start", size,
			  (double)sink->facts.end_ns / 1e9);
}

static struct ilmap_error *emit(void *reader_context, void *batch_context)
{
	struct reader *reader = reader_context;
	struct batch *batch = batch_context;
	struct trace_facts *facts = &reader->sink->facts;
	if (!reader->emitting.has_header && batch->header.format) {
		reader->emitting.has_header = true;
		*facts = batch->header;
	}
	facts->events += batch->events.count;
	size_t runs_done = 0;
	ARRAY_FOREACH (step, &batch->steps) {
		TRY(note_position(reader, &step->block));
		TRY(emit_runs(reader, &batch->events, runs_done, step->runs_end));
		runs_done = step->runs_end;
		TRY(emit_step(reader, step));
	}
	return batch->last ? emit_end(reader, batch->end_offset) : NULL;
}

const struct block_format nettrace_format = {
	.create = create,
	.destroy = destroy,
	.batch_size = sizeof(struct batch),
	.batch_deinit = batch_deinit,
	.frame = frame,
	.decode = decode,
	.emit = emit,
};
