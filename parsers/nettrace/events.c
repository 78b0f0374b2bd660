#include "parsers/nettrace/events.h"

#include "parsers/nettrace/event_header.h"

enum {
	WRITE_AHEAD = 32
};

struct decoder {
	struct decoded_events *out;
	const struct metadata_table *metadata;
	const struct trace_facts *facts;
	bool undefined_seen;
};

// A block's last sorted event says all that its others do.
static bool add_watermark(struct decoder *decoder, uint64_t ticks)
{
	struct record watermark = {.kind = RECORD_WATERMARK, .time = trace_time(decoder->facts, ticks)};
	return ARRAY_PUSH(&decoder->out->records, watermark);
}

static inline bool add_event(struct decoder *decoder, const struct event_header *event, struct event_type type,
			     bool version_6)
{
	__auto_type records = &decoder->out->records;
	if (!ARRAY_RESERVE(records, 1 + WRITE_AHEAD))
		return false;
	// The core that read this memory last must give it up first.
	__builtin_prefetch(&records->items[records->count + WRITE_AHEAD], 1);
	records->items[records->count++] = (struct record){
		.time = trace_time(decoder->facts, event->ticks),
		// Before version 6, only a sample is about another thread than the one whose sequence numbers
		// it has.
		.thread =
			version_6 || type.provider == PROVIDER_SAMPLER ? event->thread : event->capture_thread,
		.pid = decoder->facts->pid,
		.kind = RECORD_EVENT,
		.provider = type.provider,
		.id = type.id,
		.payload = event->payload,
		.size = event->size,
		.stack = (event->stack <= RECORD_STACK_MASK ? event->stack : 0) & RECORD_STACK_MASK,
		.pointer_size = decoder->facts->pointer_size & 0xfU,
	};
	return true;
}

static bool end_run(struct decoder *decoder, struct event_run run, uint64_t first_ticks, uint64_t last_ticks)
{
	struct decoded_events *out = decoder->out;
	run.first_time = trace_time(decoder->facts, first_ticks);
	run.last_time = trace_time(decoder->facts, last_ticks);
	run.records_end = out->records.count;
	out->count += run.last_sequence - run.first_sequence + 1;
	return ARRAY_PUSH(&out->runs, run);
}

// An event without metadata is left out of every run, and so counts as lost. False means no memory.
__attribute__((always_inline)) static inline bool
decode_version(struct decoder *decoder, struct event_block *shared_block, bool version_6)
{
	// Copies that no call can reach stay in registers.
	struct event_block block = *shared_block;
	block.version_6 = version_6;
	const struct metadata_table metadata = *decoder->metadata;
	struct event_run run = {0};
	uint64_t first_ticks = 0, last_ticks = 0, sorted_ticks = 0;
	bool in_run = false;
	for (struct event_header event = {0}; event_block_next(&block, &event);) {
		struct event_type type = metadata_find(&metadata, event.metadata_id);
		if (UNLIKELY(type.use == METADATA_UNDEFINED)) {
			decoder->undefined_seen = true;
			continue;
		}
		if (UNLIKELY(!in_run || event.capture_thread != run.thread ||
			     event.sequence != run.last_sequence + 1)) {
			if (in_run && !end_run(decoder, run, first_ticks, last_ticks))
				return false;
			run = (struct event_run){.thread = event.capture_thread,
						 .first_sequence = event.sequence};
			first_ticks = event.ticks;
			in_run = true;
		}
		run.last_sequence = event.sequence;
		last_ticks = event.ticks;
		sorted_ticks = event.sorted ? event.ticks : sorted_ticks;
		if (type.use == METADATA_WANTED && !add_event(decoder, &event, type, version_6))
			return false;
	}
	*shared_block = block;
	return !in_run || ((!sorted_ticks || add_watermark(decoder, sorted_ticks)) &&
			   end_run(decoder, run, first_ticks, last_ticks));
}

// One loop is compiled for each layout.
static bool decode_events(struct decoder *decoder, struct event_block *block)
{
	return block->version_6 ? decode_version(decoder, block, true) : decode_version(decoder, block, false);
}

static struct event_block open_events(const struct block *block, const struct trace_facts *facts)
{
	struct event_block events = event_block_open(block->body);
	events.version_6 = facts->format_version >= NETTRACE_6;
	return events;
}

// Gives the end of the events that can be trusted in a block that shows signs of damage. Bytes that are no
// events soon give a time outside the block's range, and the damage may have begun in the event before.
static const uint8_t *find_damage(const struct decoder *decoder, struct event_block block, bool cut)
{
	const uint8_t *previous = block.events.pos, *current = previous, *first_undefined = NULL;
	bool range_known = block.min_ticks <= block.max_ticks && block.max_ticks, astray = false;
	for (struct event_header event = {0}; !astray && event_block_next(&block, &event);) {
		astray = range_known && (event.ticks < block.min_ticks || event.ticks > block.max_ticks);
		if (!first_undefined &&
		    metadata_find(decoder->metadata, event.metadata_id).use == METADATA_UNDEFINED)
			first_undefined = previous;
		if (!astray) {
			previous = current;
			current = block.events.pos;
		}
	}
	if (!astray && (cut || !block.events.overrun))
		return current;
	return first_undefined ? first_undefined : previous;
}

struct ilmap_error *events_decode(struct decoded_events *out, const struct block *block,
				  const struct metadata_table *metadata, const struct trace_facts *facts,
				  bool *sound)
{
	const struct decoded_events before = *out;
	struct decoder decoder = {.out = out, .metadata = metadata, .facts = facts};
	struct event_block events = open_events(block, facts);
	if (!decode_events(&decoder, &events))
		return error_no_memory();
	bool cut = block->state == BLOCK_CUT;
	if (!decoder.undefined_seen && (cut || !events.events.overrun))
		return NULL;

	*sound = false;
	out->records.count = before.records.count;
	out->runs.count = before.runs.count;
	out->count = before.count;
	events = open_events(block, facts);
	events.events.end = find_damage(&decoder, events, cut);
	return decode_events(&decoder, &events) ? NULL : error_no_memory();
}
