#include "parsers/netperf/netperf.h"

#include "parsers/netperf/padding.h"
#include "parsers/netperf/rows.h"
#include "parsers/nettrace/integrity.h"
#include "parsers/nettrace/metadata.h"
#include "parsers/nettrace/stacks.h"
#include "parsers/provider.h"

// The runtime merges its threads' buffers by time as it writes, though the format does not promise that. So an
// event may be late by this much of the file.
#define ORDER_WINDOW (4 * MIB)

struct step {
	struct block block;
	bool sound;
	size_t records_end;
};

struct batch {
	struct trace_facts header;
	ARRAY(struct step) steps;
	ARRAY(struct record) records;
	ARRAY(struct cursor) stacks; // One for each record, if they are wanted.
	uint64_t events;
	int64_t latest_ticks; // From the start, so that a damaged time cannot wrap around to be the latest.
	uint64_t end_offset;
	bool last;
};

struct metadata_row {
	uint32_t offset, event_version;
};

struct reader {
	struct record_sink *sink;
	struct {
		struct trace_facts header; // Its format is NULL until it has been read.
		struct metadata_table metadata;
		ARRAY(struct metadata_row) rows; // Before version 3; the index serves as the id.
		bool lost_sync, done;
	} framing;
	struct {
		struct integrity integrity;
		struct stack_table stacks;
		uint64_t window_offset;
		int64_t window_earliest;
		bool has_header;
	} emitting;
};

bool netperf_recognise(const uint8_t *head, size_t size)
{
	size_t magic_size = sizeof(SERIALIZATION_MAGIC) - 1;
	if (size < magic_size || memcmp(head, SERIALIZATION_MAGIC, magic_size) != 0)
		return false;
	// TraceEvent's .etlx and .gcdump files have the same magic.
	struct cursor c = cursor_at(cursor_over(head, size), magic_size);
	struct object_type type;
	return object_begin(&c, &type) ? netperf_is_trace_type(&type) : c.overrun;
}

static struct ilmap_error *create(struct record_sink *sink, void **ret)
{
	struct reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return error_no_memory();
	reader->sink = reader->emitting.integrity.sink = sink;
	reader->emitting.window_earliest = RECORD_END_OF_TIME;
	sink->facts.format = "netperf";
	*ret = reader;
	return NULL;
}

static void destroy(void *context)
{
	struct reader *reader = context;
	metadata_deinit(&reader->framing.metadata);
	array_deinit(&reader->framing.rows);
	stacks_deinit(&reader->emitting.stacks);
	free(reader);
}

static void batch_deinit(void *context)
{
	struct batch *batch = context;
	array_deinit(&batch->steps);
	array_deinit(&batch->records);
	array_deinit(&batch->stacks);
}

static struct ilmap_error *define(struct reader *reader, struct cursor c, uint64_t offset, bool *sound)
{
	__auto_type state = &reader->framing;
	if (state->header.format_version >= NETPERF_WITH_BLOCKS)
		return metadata_read_row(&state->metadata, &reader->sink->wanted, c, sound);
	const uint8_t *guid =
		state->header.format_version < NETPERF_WITH_NAMES ? cursor_take(&c, GUID_SIZE) : NULL;
	enum provider provider = guid ? provider_from_guid(guid) : provider_from_name(cursor_utf16(&c));
	uint32_t event_id = cursor_u32(&c), id = (uint32_t)state->rows.count;
	struct metadata_row row = {.offset = (uint32_t)offset, .event_version = cursor_u32(&c)};
	if (c.overrun || id >= METADATA_ID_LIMIT || offset > UINT32_MAX) {
		*sound = false;
		return NULL;
	}
	if (!ARRAY_PUSH(&state->rows, row))
		return error_no_memory();
	return metadata_define(&state->metadata, &reader->sink->wanted, id, provider, event_id);
}

static uint32_t id_of_row(const struct reader *reader, uint32_t offset)
{
	const struct metadata_row *rows = reader->framing.rows.items;
	size_t count = reader->framing.rows.count, index = PARTITION_POINT(i, count, rows[i].offset < offset);
	return index < count && rows[index].offset == offset ? (uint32_t)index : METADATA_ID_LIMIT;
}

static struct ilmap_error *read_rows(struct reader *reader, struct batch *batch, struct step *step)
{
	const struct trace_facts *header = &reader->framing.header;
	struct cursor c = step->block.body;
	struct netperf_row row;
	for (const uint8_t *start = c.pos; netperf_row_next(&c, &row); start = c.pos) {
		if (!row.metadata_id) {
			uint64_t offset = step->block.offset + (size_t)(start - step->block.body.pos);
			TRY(define(reader, row.payload, offset, &step->sound));
			continue;
		}
		uint32_t id = header->format_version < NETPERF_WITH_BLOCKS ? id_of_row(reader, row.metadata_id)
									   : row.metadata_id;
		struct event_type type = metadata_find(&reader->framing.metadata, id);
		if (type.use == METADATA_UNDEFINED) {
			step->sound = false;
			continue;
		}
		batch->events++;
		batch->latest_ticks = MAX_OF(batch->latest_ticks, (int64_t)(row.ticks - header->start_ticks));
		if (type.use == METADATA_SKIPPED)
			continue;
		struct record record = {
			.time = trace_time(header, row.ticks),
			.thread = row.thread,
			.pid = header->pid,
			.provider = type.provider,
			.id = type.id,
			.payload = row.payload.pos,
			.size = (uint32_t)cursor_left(&row.payload),
			.pointer_size = header->pointer_size & 0xfU,
		};
		if (header->format_version < NETPERF_WITH_NAMES)
			netperf_trim_padding(&record, reader->framing.rows.items[id].event_version);
		if (!ARRAY_PUSH(&batch->records, record) ||
		    (reader->sink->intern_stack && !ARRAY_PUSH(&batch->stacks, row.stack)))
			return error_no_memory();
	}
	step->sound &= c.overrun ? step->block.state == BLOCK_CUT : !cursor_left(&c);
	return NULL;
}

static struct ilmap_error *frame_blocks(struct reader *reader, struct batch *batch, struct piece piece,
					size_t *position)
{
	__auto_type state = &reader->framing;
	while (!state->done) {
		struct step step = {.sound = true};
		if (state->header.format_version >= NETPERF_WITH_BLOCKS)
			TRY(nettrace_next_block(piece, position, &step.block));
		else
			netperf_next_rows(piece, state->lost_sync, position, &step.block);
		if (step.block.kind == BLOCK_NONE)
			return NULL;
		if (step.block.kind == BLOCK_EVENTS)
			TRY(read_rows(reader, batch, &step));
		state->lost_sync = step.block.lost_sync;
		state->done = step.block.kind == BLOCK_NEXT_TRACE;
		step.records_end = batch->records.count;
		if (!ARRAY_PUSH(&batch->steps, step))
			return error_no_memory();
	}
	*position = piece.size;
	return NULL;
}

// Any row may be metadata, so every row has to be visited here, and making its record costs little more.
static struct ilmap_error *frame(void *reader_context, void *batch_context, struct piece piece,
				 size_t *consumed)
{
	struct reader *reader = reader_context;
	struct batch *batch = batch_context;
	batch->steps.count = batch->records.count = batch->stacks.count = batch->events = 0;
	batch->end_offset = piece.offset + piece.size;
	batch->last = piece.last;
	TRY(frame_header(piece, netperf_read_header, &reader->framing.header, consumed));
	batch->header = reader->framing.header;
	if (!batch->header.format)
		return NULL;
	return frame_blocks(reader, batch, piece, consumed);
}

static struct ilmap_error *decode(UNUSED void *batch)
{
	return NULL;
}

static struct ilmap_error *push_records(struct reader *reader, struct batch *batch, size_t first, size_t end)
{
	struct record_sink *sink = reader->sink;
	struct record *records = batch->records.items;
	for (size_t i = first; sink->intern_stack && i < end; i++) {
		if (!event_filter_has(sink->stacks_wanted, records[i].provider, records[i].id))
			continue;
		uint32_t id;
		TRY(stacks_intern(&reader->emitting.stacks, sink, batch->stacks.items[i],
				  records[i].pointer_size, &id));
		records[i].stack = id & RECORD_STACK_MASK;
	}
	return sink->push(sink, records + first, end - first);
}

static struct ilmap_error *advance_window(struct reader *reader, const struct batch *batch)
{
	__auto_type state = &reader->emitting;
	ARRAY_FOREACH (record, &batch->records)
		state->window_earliest = MIN_OF(state->window_earliest, record->time);
	if (batch->end_offset - state->window_offset < ORDER_WINDOW ||
	    state->window_earliest == RECORD_END_OF_TIME)
		return NULL;
	state->integrity.safe_time = MAX_OF(state->integrity.safe_time, state->window_earliest);
	state->window_offset = batch->end_offset;
	state->window_earliest = RECORD_END_OF_TIME;
	struct record watermark = {.kind = RECORD_WATERMARK, .time = state->integrity.safe_time};
	return reader->sink->push(reader->sink, &watermark, 1);
}

static struct ilmap_error *emit(void *reader_context, void *batch_context)
{
	struct reader *reader = reader_context;
	struct batch *batch = batch_context;
	struct integrity *integrity = &reader->emitting.integrity;
	struct trace_facts *facts = &reader->sink->facts;
	if (!reader->emitting.has_header && batch->header.format) {
		reader->emitting.has_header = true;
		*facts = batch->header;
	}
	facts->events += batch->events;
	if (batch->events)
		facts->end_ns = MAX_OF(facts->end_ns,
				       trace_time(facts, facts->start_ticks + (uint64_t)batch->latest_ticks));
	size_t done = 0;
	ARRAY_FOREACH (step, &batch->steps) {
		TRY(integrity_enter_block(integrity, &step->block));
		if (step->records_end > done)
			TRY(push_records(reader, batch, done, step->records_end));
		done = step->records_end;
		TRY(integrity_leave_block(integrity, &step->block, step->sound));
	}
	return batch->last ? integrity_finish(integrity, batch->end_offset) : advance_window(reader, batch);
}

const struct block_format netperf_format = {
	.create = create,
	.destroy = destroy,
	.batch_size = sizeof(struct batch),
	.batch_deinit = batch_deinit,
	.frame = frame,
	.decode = decode,
	.emit = emit,
};
