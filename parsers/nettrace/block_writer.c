#include "parsers/nettrace/block_writer.h"

#include "base/binary.h"

enum {
	BLOCK_VERSION = 2,
	// The header of an event block: its own size, flags, and the range of its times.
	EVENTS_MIN_TICKS_OFFSET = 2 * sizeof(uint16_t),
	EVENTS_MAX_TICKS_OFFSET = EVENTS_MIN_TICKS_OFFSET + sizeof(uint64_t),
	EVENTS_HEADER_SIZE = EVENTS_MAX_TICKS_OFFSET + sizeof(uint64_t),
	EVENTS_COMPRESSED = 1,
	// In an event's header that is not compressed.
	PLAIN_PROCESSOR_OFFSET = 28,
	PLAIN_ACTIVITY_OFFSET = 44,
};

size_t block_begin(struct block_writer *out, enum block_kind kind)
{
	struct writer *w = &out->w;
	const uint8_t tags[] = {TAG_BEGIN_PRIVATE_OBJECT, TAG_BEGIN_PRIVATE_OBJECT, TAG_NULL};
	write_bytes(w, tags, sizeof(tags));
	write_u32(w, BLOCK_VERSION);
	write_u32(w, BLOCK_VERSION); // The oldest reader.
	write_u32(w, (uint32_t)strlen(block_name(kind)));
	write_text(w, block_name(kind));
	write_u8(w, TAG_END_OBJECT);
	out->size_field = w->bytes.count;
	write_u32(w, 0);
	write_zeros(w, -(out->taken + w->bytes.count) & (sizeof(uint32_t) - 1));
	return out->body = w->bytes.count;
}

void block_end(struct block_writer *out)
{
	patch_u32(&out->w, out->size_field, (uint32_t)(out->w.bytes.count - out->body));
	write_u8(&out->w, TAG_END_OBJECT);
}

void block_copy(struct block_writer *out, enum block_kind kind, struct cursor body)
{
	block_begin(out, kind);
	if (body.pos)
		write_bytes(&out->w, body.pos, cursor_left(&body));
	block_end(out);
}

static void take_activity(struct cursor *c, uint8_t id[ACTIVITY_ID_SIZE])
{
	const uint8_t *bytes = cursor_take(c, ACTIVITY_ID_SIZE);
	if (bytes)
		memcpy(id, bytes, ACTIVITY_ID_SIZE);
}

static void skip_varints(struct cursor *c, int count)
{
	while (count-- > 0)
		cursor_varint(c);
}

bool full_event_next(struct event_block *block, struct full_event *event)
{
	struct cursor raw = block->events;
	if (!event_block_next(block, &event->header))
		return false;
	uint8_t flags = HEADER_ACTIVITY | HEADER_RELATED_ACTIVITY;
	if (block->compressed) {
		flags = cursor_u8(&raw);
		skip_varints(&raw, !!(flags & HEADER_METADATA_ID));
		if (flags & HEADER_CAPTURE_THREAD) {
			skip_varints(&raw, 2);
			event->processor = (uint32_t)cursor_varint(&raw);
		}
		skip_varints(&raw, !!(flags & HEADER_THREAD) + !!(flags & HEADER_STACK) + 1);
	} else {
		event->processor = load_u32(raw.pos + PLAIN_PROCESSOR_OFFSET);
		raw = cursor_at(raw, PLAIN_ACTIVITY_OFFSET);
	}
	if (flags & HEADER_ACTIVITY)
		take_activity(&raw, event->activity);
	if (flags & HEADER_RELATED_ACTIVITY)
		take_activity(&raw, event->related_activity);
	return true;
}

static uint8_t what_differs(const struct full_event *previous, const struct full_event *event, uint32_t skipped)
{
	const struct event_header *a = &previous->header, *b = &event->header;
	bool new_run =
		skipped || a->capture_thread != b->capture_thread || previous->processor != event->processor;
	bool new_activity = memcmp(previous->activity, event->activity, ACTIVITY_ID_SIZE) != 0;
	bool new_related = memcmp(previous->related_activity, event->related_activity, ACTIVITY_ID_SIZE) != 0;
	return (uint8_t)((a->metadata_id != b->metadata_id) * HEADER_METADATA_ID |
			 new_run * HEADER_CAPTURE_THREAD | (a->thread != b->thread) * HEADER_THREAD |
			 (a->stack != b->stack) * HEADER_STACK | new_activity * HEADER_ACTIVITY |
			 new_related * HEADER_RELATED_ACTIVITY | b->sorted * HEADER_SORTED |
			 (a->size != b->size) * HEADER_PAYLOAD_SIZE);
}

static void write_event(struct writer *w, const struct full_event *previous, const struct full_event *event)
{
	const struct event_header *header = &event->header;
	uint32_t skipped = header->sequence - previous->header.sequence - (header->metadata_id != 0);
	uint8_t flags = what_differs(previous, event, skipped);
	write_u8(w, flags);
	if (flags & HEADER_METADATA_ID)
		write_varint(w, header->metadata_id);
	if (flags & HEADER_CAPTURE_THREAD) {
		write_varint(w, skipped);
		write_varint(w, header->capture_thread);
		write_varint(w, event->processor);
	}
	if (flags & HEADER_THREAD)
		write_varint(w, header->thread);
	if (flags & HEADER_STACK)
		write_varint(w, header->stack);
	write_varint(w, header->ticks - previous->header.ticks);
	if (flags & HEADER_ACTIVITY)
		write_bytes(w, event->activity, ACTIVITY_ID_SIZE);
	if (flags & HEADER_RELATED_ACTIVITY)
		write_bytes(w, event->related_activity, ACTIVITY_ID_SIZE);
	if (flags & HEADER_PAYLOAD_SIZE)
		write_varint(w, header->size);
	write_bytes(w, header->payload, header->size);
}

void event_writer_add(struct event_writer *writer, const struct full_event *event)
{
	const struct event_header *header = &event->header;
	// TraceEvent sees a change of thread only at a sorted event or at the start of a block.
	if (!header->sorted && header->capture_thread != writer->previous.header.capture_thread)
		event_writer_finish(writer);
	struct writer *w = &writer->out->w;
	if (!writer->in_block) {
		*writer = (struct event_writer){.out = writer->out, .in_block = true, .min_ticks = UINT64_MAX};
		block_begin(writer->out, BLOCK_EVENTS);
		write_u16(w, EVENTS_HEADER_SIZE);
		write_u16(w, EVENTS_COMPRESSED);
		write_zeros(w, 2 * sizeof(uint64_t));
	}
	write_event(w, &writer->previous, event);
	writer->previous = *event;
	writer->min_ticks = MIN_OF(writer->min_ticks, header->ticks);
	writer->max_ticks = MAX_OF(writer->max_ticks, header->ticks);
}

void event_writer_finish(struct event_writer *writer)
{
	struct block_writer *out = writer->out;
	if (!writer->in_block || out->w.failed)
		return;
	writer->in_block = false;
	store_u64(out->w.bytes.items + out->body + EVENTS_MIN_TICKS_OFFSET, writer->min_ticks);
	store_u64(out->w.bytes.items + out->body + EVENTS_MAX_TICKS_OFFSET, writer->max_ticks);
	block_end(out);
}
