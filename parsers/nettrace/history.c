#include "parsers/nettrace/history.h"

#include "parsers/clr/events.h"
#include "parsers/nettrace/event_header.h"
#include "parsers/nettrace/metadata.h"

static bool add_metadata(struct history *history, struct cursor body)
{
	struct event_block block = event_block_open(body);
	for (struct event_header event = {0}; event_block_next(&block, &event);) {
		struct cursor payload = cursor_over(event.payload, event.size);
		uint32_t metadata_id = cursor_u32(&payload);
		enum provider provider = provider_from_name(cursor_utf16(&payload));
		history->in_rundown |= provider == PROVIDER_RUNDOWN;
		if (provider == PROVIDER_RUNTIME &&
		    clr_meaning(provider, cursor_u32(&payload)).event == CLR_MAP)
			history->map_metadata_id = metadata_id;
	}
	uint8_t size[sizeof(uint32_t)];
	store_u32(size, (uint32_t)cursor_left(&body));
	return ARRAY_APPEND(&history->metadata, size, sizeof(size)) &&
	       ARRAY_APPEND(&history->metadata, body.pos, cursor_left(&body));
}

static bool add_events(struct history *history, struct cursor body)
{
	struct event_block block = event_block_open(body);
	struct last_sequence *thread = NULL;
	for (struct event_header event = {0}; event_block_next(&block, &event);
	     thread->sequence = event.sequence) {
		if ((!thread || thread->key != event.capture_thread) &&
		    !(thread = HASH_GET_OR_ADD(history->threads, event.capture_thread)))
			return false;
	}
	return true;
}

// A sequence point lists every thread that lives, so the others can be forgotten.
static bool add_point(struct history *history, struct cursor body)
{
	packed_stacks_clear(&history->stacks);
	cursor_take(&body, sizeof(uint64_t) + sizeof(uint32_t));
	for (struct last_sequence *thread = history->threads; thread; thread = thread->hh.next)
		thread->listed = false;
	for (struct point_entry entry; point_entry_next(&body, &entry);) {
		struct last_sequence *thread = HASH_GET_OR_ADD(history->threads, entry.thread);
		if (!thread)
			return false;
		thread->listed = true;
		if (!thread->sequence || (int32_t)(entry.sequence - thread->sequence) > 0)
			thread->sequence = entry.sequence;
	}
	HASH_REMOVE_IF(history->threads, thread, !thread->listed, free);
	return true;
}

struct ilmap_error *history_add(struct history *history, const struct block *block)
{
	bool added = block->kind == BLOCK_METADATA	   ? add_metadata(history, block->body)
		     : block->kind == BLOCK_STACKS	   ? packed_stacks_add(&history->stacks, block->body)
		     : block->kind == BLOCK_EVENTS	   ? add_events(history, block->body)
		     : block->kind == BLOCK_SEQUENCE_POINT ? add_point(history, block->body)
							   : true;
	return added ? NULL : error_no_memory();
}

bool history_may_cut_before(const struct history *history, const struct block *block)
{
	if (block->kind != BLOCK_EVENTS || history->in_rundown)
		return false;
	struct event_block events = event_block_open(block->body);
	struct event_header first = {0};
	return event_block_next(&events, &first) && first.metadata_id != history->map_metadata_id;
}

void history_deinit(struct history *history)
{
	array_deinit(&history->metadata);
	packed_stacks_deinit(&history->stacks);
	HASH_DESTROY(history->threads, free);
}
