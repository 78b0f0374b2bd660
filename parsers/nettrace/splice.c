#include "parsers/nettrace/splice.h"

#include "base/binary.h"

enum {
	RUNDOWN_FIRST_METADATA_ID = 1 << 14,
};

// The thread that runs a rundown also writes to the live session, with sequence numbers of that session.
#define RUNDOWN_THREAD_MARK (UINT64_C(1) << 40)

static struct ilmap_error *check(const struct splice *splice)
{
	return splice->out.w.failed ? error_no_memory() : NULL;
}

// NULL for a stack that the history lacks.
static uint32_t *stack_slot(const struct splice *splice, uint32_t id)
{
	const struct packed_stacks *stacks = &splice->history->stacks;
	size_t index = id - stacks->first_id;
	return index < MIN_OF(splice->stack_ids.count, stacks->starts.count) ? &splice->stack_ids.items[index]
									     : NULL;
}

static void write_stacks_used(struct splice *splice, struct event_block events)
{
	const struct packed_stacks *stacks = &splice->history->stacks;
	while (splice->stack_ids.count < stacks->starts.count && !splice->out.w.failed)
		splice->out.w.failed = !ARRAY_PUSH(&splice->stack_ids, 0);
	uint32_t before = splice->stacks_written;
	size_t body = 0;
	for (struct event_header event = {0}; event_block_next(&events, &event);) {
		uint32_t *slot = stack_slot(splice, event.stack);
		if (!slot || *slot)
			continue;
		if (splice->stacks_written == before) {
			body = block_begin(&splice->out, BLOCK_STACKS);
			write_u32(&splice->out.w, before + 1);
			write_u32(&splice->out.w, 0);
		}
		*slot = ++splice->stacks_written;
		packed_stacks_write(stacks, (size_t)(slot - splice->stack_ids.items), &splice->out.w);
	}
	if (splice->stacks_written == before)
		return;
	patch_u32(&splice->out.w, body + sizeof(uint32_t), splice->stacks_written - before);
	block_end(&splice->out);
}

static uint32_t rebase(struct splice *splice, uint64_t thread, uint32_t sequence)
{
	struct last_sequence *base = HASH_GET(splice->bases, thread);
	// A number that goes back is a new thread with an old id.
	if (base && (sequence == 1 || (int32_t)(sequence - base->sequence) <= 0))
		base->sequence = 0;
	return sequence - (base ? base->sequence : 0);
}

static struct ilmap_error *rewrite_events(struct splice *splice, struct cursor bytes, bool from_rundown)
{
	struct event_block events = event_block_open(bytes);
	if (splice->history && !from_rundown)
		write_stacks_used(splice, events);
	struct event_writer writer = {.out = &splice->out};
	for (struct full_event read = {0}; full_event_next(&events, &read);) {
		struct full_event event = read;
		struct event_header *header = &event.header;
		header->sorted &= !splice->awaits_rundown;
		if (from_rundown) {
			header->metadata_id += RUNDOWN_FIRST_METADATA_ID;
			header->capture_thread |= RUNDOWN_THREAD_MARK;
			header->stack = 0;
			splice->rundown_events++;
		} else if (splice->history) {
			header->sequence = rebase(splice, header->capture_thread, header->sequence);
			const uint32_t *slot = stack_slot(splice, header->stack);
			header->stack = slot ? *slot : 0;
		}
		event_writer_add(&writer, &event);
	}
	event_writer_finish(&writer);
	return check(splice);
}

// Each definition starts with its id.
static struct ilmap_error *copy_metadata(struct splice *splice, struct cursor bytes, uint32_t id_offset)
{
	size_t body = block_begin(&splice->out, BLOCK_METADATA);
	write_bytes(&splice->out.w, bytes.pos, cursor_left(&bytes));
	struct event_block definitions = event_block_open(bytes);
	for (struct event_header event = {0};
	     event_block_next(&definitions, &event) && event.size >= sizeof(uint32_t);) {
		uint32_t id = load_u32(event.payload);
		if (id >= RUNDOWN_FIRST_METADATA_ID)
			return error_new(ERROR_LIMIT, "the session is past the limit of %d kinds of event",
					 RUNDOWN_FIRST_METADATA_ID - 1);
		patch_u32(&splice->out.w, body + (size_t)(event.payload - bytes.pos), id + id_offset);
	}
	block_end(&splice->out);
	return check(splice);
}

static void write_point_entry(struct writer *w, struct point_entry entry)
{
	write_u64(w, entry.thread);
	write_u32(w, entry.sequence);
}

static void write_point(struct splice *splice, uint64_t ticks, struct cursor entries)
{
	size_t body = block_begin(&splice->out, BLOCK_SEQUENCE_POINT);
	write_u64(&splice->out.w, splice->awaits_rundown ? MIN_OF(ticks, splice->rundown_ticks) : ticks);
	write_u32(&splice->out.w, 0);
	uint32_t count = 0;
	for (struct point_entry entry; point_entry_next(&entries, &entry); count++) {
		const struct last_sequence *base = HASH_GET(splice->bases, entry.thread);
		// The number is only a lower bound, and may lie before this file.
		if (base && base->sequence)
			entry.sequence = (uint32_t)MAX_OF((int32_t)(entry.sequence - base->sequence), 0);
		write_point_entry(&splice->out.w, entry);
	}
	ARRAY_FOREACH (entry, &splice->rundown_losses)
		write_point_entry(&splice->out.w, *entry);
	patch_u32(&splice->out.w, body + sizeof(uint64_t), count + (uint32_t)splice->rundown_losses.count);
	block_end(&splice->out);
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
		block_copy(&splice->out, BLOCK_EVENTS, body);
	} else if (whole && block->kind == BLOCK_METADATA) {
		return copy_metadata(splice, body, 0);
	} else if (whole && block->kind == BLOCK_STACKS && !splice->history) {
		block_copy(&splice->out, BLOCK_STACKS, body);
	} else if (whole && block->kind == BLOCK_SEQUENCE_POINT) {
		uint64_t ticks = cursor_u64(&body);
		splice->latest_ticks = MAX_OF(splice->latest_ticks, ticks);
		write_point(splice, ticks, cursor_at(body, sizeof(uint32_t)));
	}
	return check(splice);
}

bool splice_is_between_batches(const struct splice *splice, const struct block *next)
{
	struct event_block events = event_block_open(next->body);
	struct event_header first = {0};
	return event_block_next(&events, &first) && first.sorted && first.ticks >= splice->latest_ticks;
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
	write_bytes(&splice->out.w, header.pos, cursor_left(&header));
	if (!history)
		return check(splice);
	for (struct cursor c = cursor_over(history->metadata.items, history->metadata.count);
	     cursor_left(&c);) {
		uint32_t size = cursor_u32(&c);
		block_copy(&splice->out, BLOCK_METADATA, cursor_split(&c, size));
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
	writer_deinit(&splice->out.w);
	HASH_DESTROY(splice->bases, free);
	array_deinit(&splice->stack_ids);
	array_deinit(&splice->rundown_losses);
}
