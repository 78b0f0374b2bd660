#include "parsers/nettrace/splice.h"

#include "base/binary.h"
#include "parsers/nettrace/event_header.h"

enum {
	BLOCK_VERSION = 2,
	RUNDOWN_FIRST_METADATA_ID = 1 << 14,
};

// The thread that runs a rundown also writes to the live session, with sequence numbers of that session.
#define RUNDOWN_THREAD_MARK (UINT64_C(1) << 40)

static const char *const block_names[] = {
	[BLOCK_EVENTS] = "EventBlock",
	[BLOCK_METADATA] = "MetadataBlock",
	[BLOCK_STACKS] = "StackBlock",
	[BLOCK_SEQUENCE_POINT] = "SPBlock",
};

// Gives where the body starts.
static size_t begin_block(struct splice *splice, enum block_kind kind, size_t *size_field)
{
	struct writer *w = &splice->out;
	const char *name = block_names[kind];
	write_bytes(w, (uint8_t[]){TAG_BEGIN_PRIVATE_OBJECT, TAG_BEGIN_PRIVATE_OBJECT, TAG_NULL}, 3);
	write_u32(w, BLOCK_VERSION);
	write_u32(w, BLOCK_VERSION);
	write_u32(w, (uint32_t)strlen(name));
	write_text(w, name);
	write_u8(w, TAG_END_OBJECT);
	*size_field = w->bytes.count;
	write_u32(w, 0);
	write_zeros(w, -(splice->taken + w->bytes.count) % sizeof(uint32_t));
	return w->bytes.count;
}

static void end_block(struct splice *splice, size_t size_field, size_t body)
{
	patch_u32(&splice->out, size_field, (uint32_t)(splice->out.bytes.count - body));
	write_u8(&splice->out, TAG_END_OBJECT);
}

static void copy_block(struct splice *splice, enum block_kind kind, struct cursor bytes)
{
	size_t size_field, body = begin_block(splice, kind, &size_field);
	write_bytes(&splice->out, bytes.pos, cursor_left(&bytes));
	end_block(splice, size_field, body);
}

static struct ilmap_error *check(const struct splice *splice)
{
	return splice->out.failed ? error_no_memory() : NULL;
}

// NULL for a stack that the history lacks. The runtime numbers them consecutively.
static uint32_t *stack_slot(const struct splice *splice, uint32_t id)
{
	const struct stack_table *table = &splice->history->stacks;
	size_t index = table->stacks.count ? id - table->stacks.items[0].file_id : 0;
	return index < splice->stack_ids.count && index < table->stacks.count ? &splice->stack_ids.items[index]
									      : NULL;
}

static void write_stacks_used(struct splice *splice, struct event_block events)
{
	const struct stack_table *table = &splice->history->stacks;
	while (splice->stack_ids.count < table->stacks.count && !splice->out.failed)
		splice->out.failed = !ARRAY_PUSH(&splice->stack_ids, 0);
	uint32_t before = splice->stacks_written;
	size_t size_field = 0, body = 0;
	for (struct event_header event = {0}; event_block_next(&events, &event);) {
		uint32_t *slot = stack_slot(splice, event.stack);
		if (!slot || *slot)
			continue;
		if (splice->stacks_written == before) {
			body = begin_block(splice, BLOCK_STACKS, &size_field);
			write_u32(&splice->out, before + 1);
			write_u32(&splice->out, 0);
		}
		*slot = ++splice->stacks_written;
		const struct file_stack *stack = &table->stacks.items[slot - splice->stack_ids.items];
		write_u32(&splice->out, (uint32_t)stack->size);
		if (stack->size)
			write_bytes(&splice->out, table->bytes.items + stack->offset, stack->size);
	}
	if (splice->stacks_written == before)
		return;
	patch_u32(&splice->out, body + sizeof(uint32_t), splice->stacks_written - before);
	end_block(splice, size_field, body);
}

static uint32_t rebase(struct splice *splice, uint64_t thread, uint32_t sequence)
{
	struct last_sequence *base = HASH_GET(splice->bases, thread);
	// A number that goes back is a new thread with an old id.
	if (base && (sequence == 1 || (int32_t)(sequence - base->sequence) <= 0))
		base->sequence = 0;
	return sequence - (base ? base->sequence : 0);
}

static uint32_t renumber_stack(const struct splice *splice, uint32_t id)
{
	const uint32_t *slot = splice->history ? stack_slot(splice, id) : &id;
	return slot ? *slot : 0;
}

// Every field that changes comes before the time, so the rest of an event is copied as it is.
static void rewrite_event(struct splice *splice, struct cursor raw, const struct event_header *event,
			  bool from_rundown, uint32_t *sequence)
{
	struct writer *w = &splice->out;
	uint8_t flags = cursor_u8(&raw);
	write_u8(w, splice->awaits_rundown ? flags & (uint8_t)~HEADER_SORTED : flags);
	if (flags & HEADER_METADATA_ID)
		write_varint(w, cursor_varint(&raw) + (from_rundown ? RUNDOWN_FIRST_METADATA_ID : 0));
	uint32_t expected = ++*sequence;
	if (flags & HEADER_CAPTURE_THREAD) {
		cursor_varint(&raw);
		*sequence =
			from_rundown ? event->sequence : rebase(splice, event->capture_thread, event->sequence);
		write_varint(w, *sequence - expected);
		write_varint(w, cursor_varint(&raw) | (from_rundown ? RUNDOWN_THREAD_MARK : 0));
		write_varint(w, cursor_varint(&raw));
	}
	if (flags & HEADER_THREAD)
		write_varint(w, cursor_varint(&raw));
	if (flags & HEADER_STACK) {
		cursor_varint(&raw);
		write_varint(w, from_rundown ? 0 : renumber_stack(splice, event->stack));
	}
	write_bytes(w, raw.pos, cursor_left(&raw));
}

static struct ilmap_error *rewrite_events(struct splice *splice, struct cursor bytes, bool from_rundown)
{
	struct event_block events = event_block_open(bytes), probe = events;
	if (!event_block_next(&probe, &(struct event_header){0}))
		return NULL;
	if (!events.compressed)
		return error_new(ERROR_FORMAT,
				 "the stream's event headers are not compressed as a runtime's are");
	if (splice->history && !from_rundown)
		write_stacks_used(splice, events);
	size_t size_field, body = begin_block(splice, BLOCK_EVENTS, &size_field);
	write_bytes(&splice->out, bytes.pos, (size_t)(events.events.pos - bytes.pos));
	uint32_t sequence = 0;
	struct event_header event = {0};
	for (struct cursor raw = events.events; event_block_next(&events, &event); raw = events.events) {
		raw.end = events.events.pos;
		rewrite_event(splice, raw, &event, from_rundown, &sequence);
		splice->rundown_events += from_rundown;
	}
	end_block(splice, size_field, body);
	return check(splice);
}

// Each definition starts with its id.
static struct ilmap_error *copy_metadata(struct splice *splice, struct cursor bytes, uint32_t id_offset)
{
	size_t size_field, body = begin_block(splice, BLOCK_METADATA, &size_field);
	write_bytes(&splice->out, bytes.pos, cursor_left(&bytes));
	struct event_block definitions = event_block_open(bytes);
	for (struct event_header event = {0};
	     event_block_next(&definitions, &event) && event.size >= sizeof(uint32_t);) {
		uint32_t id = load_u32(event.payload);
		if (id >= RUNDOWN_FIRST_METADATA_ID)
			return error_new(ERROR_LIMIT, "the session is past the limit of %d kinds of event",
					 RUNDOWN_FIRST_METADATA_ID - 1);
		patch_u32(&splice->out, body + (size_t)(event.payload - bytes.pos), id + id_offset);
	}
	end_block(splice, size_field, body);
	return check(splice);
}

static void write_point_entry(struct writer *w, struct point_entry entry)
{
	write_u64(w, entry.thread);
	write_u32(w, entry.sequence);
}

static void write_point(struct splice *splice, uint64_t ticks, struct cursor entries)
{
	size_t size_field, body = begin_block(splice, BLOCK_SEQUENCE_POINT, &size_field);
	write_u64(&splice->out, splice->awaits_rundown ? MIN_OF(ticks, splice->rundown_ticks) : ticks);
	write_u32(&splice->out, 0);
	uint32_t count = 0;
	for (struct point_entry entry; point_entry_next(&entries, &entry); count++) {
		const struct last_sequence *base = HASH_GET(splice->bases, entry.thread);
		// The number is only a lower bound, and may lie before this file.
		if (base && base->sequence)
			entry.sequence = (uint32_t)MAX_OF((int32_t)(entry.sequence - base->sequence), 0);
		write_point_entry(&splice->out, entry);
	}
	ARRAY_FOREACH (entry, &splice->rundown_losses)
		write_point_entry(&splice->out, *entry);
	patch_u32(&splice->out, body + sizeof(uint64_t), count + (uint32_t)splice->rundown_losses.count);
	end_block(splice, size_field, body);
	splice->rundown_losses.count = splice->stack_ids.count = 0;
	splice->stacks_written = 0;
}

struct ilmap_error *splice_add_live(struct splice *splice, const struct block *block)
{
	struct cursor body = block->body;
	bool whole = block->state == BLOCK_WHOLE;
	if (block->kind == BLOCK_EVENTS) {
		splice->has_live_events = true;
		splice->latest_ticks = MAX_OF(splice->latest_ticks, event_block_open(body).max_ticks);
		if (!whole || splice->history || splice->awaits_rundown)
			return rewrite_events(splice, body, false);
		copy_block(splice, BLOCK_EVENTS, body);
	} else if (whole && block->kind == BLOCK_METADATA) {
		return copy_metadata(splice, body, 0);
	} else if (whole && block->kind == BLOCK_STACKS && !splice->history) {
		copy_block(splice, BLOCK_STACKS, body);
	} else if (whole && block->kind == BLOCK_SEQUENCE_POINT) {
		uint64_t ticks = cursor_u64(&body);
		splice->latest_ticks = MAX_OF(splice->latest_ticks, ticks);
		write_point(splice, ticks, cursor_at(body, sizeof(uint32_t)));
	}
	return check(splice);
}

void splice_await_rundown(struct splice *splice)
{
	splice->awaits_rundown = true;
	splice->rundown_ticks = splice->latest_ticks;
}

// The rundown's own sequence points would end the life of the live stream's stacks, so only the losses that
// they show are passed on.
static bool note_rundown_losses(struct splice *splice, struct cursor body)
{
	cursor_take(&body, sizeof(uint64_t) + sizeof(uint32_t));
	uint64_t written = 0;
	splice->rundown_losses.count = 0;
	for (struct point_entry entry; point_entry_next(&body, &entry); written += entry.sequence) {
		entry.thread |= RUNDOWN_THREAD_MARK;
		if (!ARRAY_PUSH(&splice->rundown_losses, entry))
			return false;
	}
	if (written <= splice->rundown_events)
		splice->rundown_losses.count = 0;
	return true;
}

struct ilmap_error *splice_add_rundown(struct splice *splice, const struct block *block)
{
	if (block->kind == BLOCK_EVENTS) {
		splice->rundown_ticks = MAX_OF(splice->rundown_ticks, event_block_open(block->body).min_ticks);
		return rewrite_events(splice, block->body, true);
	}
	if (block->state != BLOCK_WHOLE)
		return NULL;
	if (block->kind == BLOCK_METADATA)
		return copy_metadata(splice, block->body, RUNDOWN_FIRST_METADATA_ID);
	return block->kind != BLOCK_SEQUENCE_POINT || note_rundown_losses(splice, block->body)
		       ? NULL
		       : error_no_memory();
}

struct ilmap_error *splice_finish(struct splice *splice)
{
	if (splice->rundown_losses.count)
		write_point(splice, splice->rundown_ticks, cursor_over(NULL, 0));
	return check(splice);
}

struct ilmap_error *splice_init(struct splice *splice, struct cursor header, uint64_t latest_ticks,
				const struct history *history)
{
	*splice = (struct splice){.history = history, .latest_ticks = latest_ticks};
	write_bytes(&splice->out, header.pos, cursor_left(&header));
	if (!history)
		return check(splice);
	for (struct cursor c = cursor_over(history->metadata.items, history->metadata.count);
	     cursor_left(&c);) {
		uint32_t size = cursor_u32(&c);
		copy_block(splice, BLOCK_METADATA, cursor_split(&c, size));
	}
	for (const struct last_sequence *thread = history->threads; thread; thread = thread->hh.next) {
		struct last_sequence *base = HASH_GET_OR_ADD(splice->bases, thread->key);
		if (!base)
			return error_no_memory();
		base->sequence = thread->sequence;
	}
	return check(splice);
}

void splice_deinit(struct splice *splice)
{
	writer_deinit(&splice->out);
	HASH_DESTROY(splice->bases, free);
	array_deinit(&splice->stack_ids);
	array_deinit(&splice->rundown_losses);
}
