// The events of an event or metadata block (NetTraceFormat_v5.md, "Event blobs"). Inline, since a trace can
// have tens of millions and most are skipped.
#pragma once

#include "base/cursor.h"

enum {
	ACTIVITY_ID_SIZE = 16
};

enum event_header_flags {
	HEADER_METADATA_ID = 0x01,
	HEADER_CAPTURE_THREAD = 0x02,
	HEADER_THREAD = 0x04,
	HEADER_STACK = 0x08,
	HEADER_ACTIVITY = 0x10, // From version 6 on, a label list.
	HEADER_RELATED_ACTIVITY = 0x20,
	HEADER_SORTED = 0x40,
	HEADER_PAYLOAD_SIZE = 0x80,
};

struct event_block {
	struct cursor events;
	bool compressed;
	bool version_6; // For the caller to set. Threads are then indexes, and labels replace activity ids.
	uint64_t min_ticks, max_ticks;
};

// A compressed header gives only what differs from the one before, so one struct, zeroed, serves a whole block.
struct event_header {
	uint64_t ticks, thread, capture_thread;
	uint32_t metadata_id, sequence, stack, size;
	bool sorted;
	const uint8_t *payload;
};

static inline struct event_block event_block_open(struct cursor body)
{
	struct cursor header = body;
	uint16_t header_size = cursor_u16(&header);
	struct event_block block = {.compressed = cursor_u16(&header) & 1};
	block.min_ticks = cursor_u64(&header);
	block.max_ticks = cursor_u64(&header);
	bool sound = !header.overrun && header_size >= header.pos - body.pos;
	block.events = cursor_at(body, sound ? header_size : SIZE_MAX);
	return block;
}

__attribute__((always_inline)) static inline void read_compressed_header(struct cursor *c, bool version_6,
									 struct event_header *event)
{
	uint8_t flags = cursor_u8(c);
	if (flags & HEADER_METADATA_ID)
		event->metadata_id = (uint32_t)cursor_varint(c);
	if (UNLIKELY(flags & HEADER_CAPTURE_THREAD)) {
		event->sequence += (uint32_t)cursor_varint(c);
		event->capture_thread = cursor_varint(c);
		cursor_varint(c); // The processor.
	}
	event->sequence += version_6 || event->metadata_id != 0;
	if (flags & HEADER_THREAD)
		event->thread = cursor_varint(c);
	if (flags & HEADER_STACK)
		event->stack = (uint32_t)cursor_varint(c);
	event->ticks += cursor_varint(c);
	if (version_6 && (flags & HEADER_ACTIVITY))
		cursor_varint(c);
	if (!version_6 && UNLIKELY(flags & HEADER_ACTIVITY))
		cursor_take(c, ACTIVITY_ID_SIZE);
	if (!version_6 && UNLIKELY(flags & HEADER_RELATED_ACTIVITY))
		cursor_take(c, ACTIVITY_ID_SIZE);
	event->sorted = flags & HEADER_SORTED;
	if (flags & HEADER_PAYLOAD_SIZE)
		event->size = (uint32_t)cursor_varint(c);
}

__attribute__((always_inline)) static inline void read_plain_header(struct cursor *c, bool version_6,
								    struct event_header *event)
{
	const uint32_t sorted_bit = UINT32_C(1) << 31;
	cursor_u32(c); // The size of all that follows.
	// The specification sets this bit for a sorted event and TraceEvent for an unsorted one, so it promises
	// nothing.
	event->metadata_id = cursor_u32(c) & ~sorted_bit;
	event->sequence = cursor_u32(c);
	event->thread = cursor_u64(c);
	event->capture_thread = cursor_u64(c);
	cursor_u32(c); // The processor.
	event->stack = cursor_u32(c);
	event->ticks = cursor_u64(c);
	cursor_take(c, version_6 ? sizeof(uint32_t) : (size_t)2 * ACTIVITY_ID_SIZE);
	event->size = cursor_u32(c);
}

// False at the end of the block. If that lies inside an event, `events.overrun` is set.
__attribute__((always_inline)) static inline bool event_block_next(struct event_block *block,
								   struct event_header *event)
{
	struct cursor *c = &block->events;
	if (c->pos == c->end)
		return false;
	if (block->compressed) {
		read_compressed_header(c, block->version_6, event);
		event->payload = cursor_take(c, event->size);
	} else {
		read_plain_header(c, block->version_6, event);
		event->payload = cursor_take(c, event->size);
		if (!block->version_6)
			c->pos += MIN_OF(-(size_t)event->size % sizeof(uint32_t), cursor_left(c));
	}
	return !c->overrun;
}
