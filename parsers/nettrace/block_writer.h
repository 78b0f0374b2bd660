// Writes the blocks of nettrace 4 and 5, and the events in them.
#pragma once

#include "base/writer.h"
#include "parsers/nettrace/event_header.h"
#include "parsers/nettrace/framing.h"

struct block_writer {
	struct writer w;
	uint64_t taken; // Bytes that the owner has flushed, between blocks. Padding depends on them.
	size_t size_field, body;
};

// Gives where the body starts in `w`.
size_t block_begin(struct block_writer *out, enum block_kind kind);
void block_end(struct block_writer *out);
void block_copy(struct block_writer *out, enum block_kind kind, struct cursor body);

// With the fields that readers skip.
struct full_event {
	struct event_header header;
	uint32_t processor;
	uint8_t activity[ACTIVITY_ID_SIZE], related_activity[ACTIVITY_ID_SIZE];
};

// Like event_block_next.
bool full_event_next(struct event_block *block, struct full_event *event);

// Starts zeroed, but for `out`.
struct event_writer {
	struct block_writer *out;
	bool in_block;
	struct full_event previous;
	uint64_t min_ticks, max_ticks;
};

void event_writer_add(struct event_writer *writer, const struct full_event *event);
void event_writer_finish(struct event_writer *writer);
