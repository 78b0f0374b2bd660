#include "parsers/nettrace/nettrace.h"

#include "parsers/nettrace/framing_v6.h"
#include "parsers/nettrace/integrity.h"
#include "parsers/nettrace/machine.h"
#include "parsers/nettrace/stacks.h"

struct step {
	struct block block;
	bool sound;
	size_t runs_end;
};

struct batch {
	const struct event_filter *wanted;
	void (*prepare)(struct record *records, size_t count);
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
		bool lost_sync, done;
	} framing;
	struct {
		struct sequences sequences;
		struct stack_table stacks;
		struct integrity integrity;
		struct machine machine;
		bool has_header;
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
	reader->sink = reader->emitting.integrity.sink = reader->emitting.machine.sink = sink;
	reader->emitting.machine.sequences = &reader->emitting.sequences;
	sink->facts.format = "nettrace";
	*ret = reader;
	return NULL;
}

static void destroy(void *context)
{
	struct reader *reader = context;
	metadata_deinit(&reader->framing.metadata);
	machine_deinit(&reader->emitting.machine);
	sequences_deinit(&reader->emitting.sequences);
	stacks_deinit(&reader->emitting.stacks);
	free(reader);
}

static void batch_deinit(void *context)
{
	struct batch *batch = context;
	metadata_deinit(&batch->metadata);
	array_deinit(&batch->steps);
	array_deinit(&batch->events.records);
	array_deinit(&batch->events.runs);
}

static struct ilmap_error *frame_blocks(struct reader *reader, struct batch *batch, struct piece piece,
					size_t *position)
{
	uint32_t version = batch->header.format_version;
	while (!reader->framing.done) {
		struct step step = {.sound = true};
		if (version >= NETTRACE_6)
			nettrace6_next_block(piece, reader->framing.lost_sync, position, &step.block);
		else
			TRY(nettrace_next_block(piece, position, &step.block));
		if (step.block.kind == BLOCK_NONE)
			return NULL;
		TRY(metadata_read_block(&reader->framing.metadata, batch->wanted, version, &step.block,
					&step.sound));
		reader->framing.lost_sync = step.block.lost_sync;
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
	batch->prepare = reader->sink->prepare;
	batch->steps.count = batch->events.records.count = batch->events.runs.count = batch->events.count = 0;
	batch->end_offset = piece.offset + piece.size;
	batch->last = piece.last;
	TRY(frame_header(piece, nettrace_read_header, &reader->framing.header, consumed));
	batch->header = reader->framing.header;
	if (!batch->header.format)
		return NULL;
	TRY(metadata_copy(&batch->metadata, &reader->framing.metadata));
	return frame_blocks(reader, batch, piece, consumed);
}

static struct ilmap_error *decode(void *context)
{
	struct batch *batch = context;
	ARRAY_FOREACH (step, &batch->steps) {
		TRY(metadata_read_block(&batch->metadata, batch->wanted, batch->header.format_version,
					&step->block, &step->sound));
		if (step->block.kind == BLOCK_EVENTS)
			TRY(events_decode(&batch->events, &step->block, &batch->metadata, &batch->header,
					  &step->sound));
		step->runs_end = batch->events.runs.count;
	}
	if (batch->prepare && batch->events.records.count)
		batch->prepare(batch->events.records.items, batch->events.records.count);
	return NULL;
}

static struct ilmap_error *emit_runs(struct reader *reader, struct decoded_events *events, size_t from,
				     struct step *step)
{
	struct record_sink *sink = reader->sink;
	for (size_t i = from; i < step->runs_end; i++) {
		const struct event_run *run = &events->runs.items[i];
		size_t first = i ? run[-1].records_end : 0, count = run->records_end - first;
		struct record none, *records = count ? events->records.items + first : &none;
		if (sink->intern_stack)
			TRY(stacks_translate(&reader->emitting.stacks, sink, records, count));
		if (sink->facts.format_version >= NETTRACE_6) {
			TRY(machine_push_run(&reader->emitting.machine, run, records, count, &step->sound));
			continue;
		}
		struct os_thread writer = {.id = run->thread, .pid = sink->facts.pid};
		TRY(sequences_check_run(&reader->emitting.sequences, sink, writer, run, records, count));
		TRY(sink->push(sink, records, count));
	}
	return NULL;
}

static struct ilmap_error *emit_step(struct reader *reader, struct step *step)
{
	struct record_sink *sink = reader->sink;
	const struct block *block = &step->block;
	if (block->kind == BLOCK_STACKS && sink->intern_stack)
		TRY(stacks_read_block(&reader->emitting.stacks, block->body, &step->sound));
	if (block->kind == BLOCK_SEQUENCE_POINT)
		stacks_clear(&reader->emitting.stacks);
	if (sink->facts.format_version >= NETTRACE_6)
		TRY(machine_read_block(&reader->emitting.machine, block, &step->sound));
	else if (block->kind == BLOCK_SEQUENCE_POINT)
		TRY(sequences_read_point(&reader->emitting.sequences, sink, block->body, &step->sound));
	reader->emitting.integrity.safe_time = reader->emitting.sequences.point_time;
	return integrity_leave_block(&reader->emitting.integrity, block, step->sound);
}

static struct ilmap_error *emit(void *reader_context, void *batch_context)
{
	struct reader *reader = reader_context;
	struct batch *batch = batch_context;
	struct trace_facts *facts = &reader->sink->facts;
	if (!reader->emitting.has_header && batch->header.format) {
		reader->emitting.has_header = true;
		*facts = batch->header;
		// The trace of a whole machine has no process of its own.
		facts->pointer_size = facts->pid == RECORD_NO_PID ? 0 : facts->pointer_size;
	}
	facts->events += batch->events.count;
	size_t runs_done = 0;
	ARRAY_FOREACH (step, &batch->steps) {
		TRY(integrity_enter_block(&reader->emitting.integrity, &step->block));
		TRY(emit_runs(reader, &batch->events, runs_done, step));
		runs_done = step->runs_end;
		TRY(emit_step(reader, step));
	}
	if (!batch->last)
		return NULL;
	TRY(universal_finish(&reader->emitting.machine.universal, reader->sink));
	return integrity_finish(&reader->emitting.integrity, batch->end_offset);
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
