#include "parsers/etl/stacks.h"

#include "base/arena.h"
#include "base/hash.h"
#include "parsers/etl/record.h"
#include "parsers/system.h"

enum {
	RECORDS_PER_PUSH = 256,
	// Each CPU has at most a few events in one tick.
	MAX_OWNERS_PER_TICK = 1024,
	// Three kernel parts and a user part are the most that Windows writes.
	MAX_PARTS = 8,
	SAMPLE_SOURCE_TIMER = 0,
	NS_PER_INTERVAL_UNIT = 100,
};

// Frames as the trace has them.
struct fragment {
	const uint8_t *bytes;
	uint16_t size;
	uint8_t frame_size;
};

struct known_bytes {
	UT_hash_handle hh;
	uint8_t bytes[];
};

// A key that was used and awaits its next definition.
struct open_key {
	uint64_t key;
	struct fragment *fragment;
	UT_hash_handle hh;
};

struct part {
	const struct fragment *fragment;
	struct part *next;
};

struct held {
	struct record record;
	uint64_t ticks;
	uint64_t instruction; // Of a sample.
	struct part *parts;   // Innermost first.
	bool has_own_stack;   // From the runtime or from inside the event, which beats the kernel's.
};

struct thread {
	uint64_t key;
	uint32_t pid;	       // RECORD_NO_PID while no event has told.
	size_t last_clr;       // Its latest CLR event's place among the held, from 1; 0 if it is not held.
	ARRAY(size_t) unowned; // Its samples so far, while the pid is unknown.
	UT_hash_handle hh;
};

struct etl_stacks {
	struct record_sink *sink;
	struct arena arena;
	ARRAY(struct held) held;
	ARRAY(uint64_t) frames;
	struct known_bytes *known;
	struct open_key *keys;
	struct thread *threads;
};

struct etl_stacks *etl_stacks_create(struct record_sink *sink)
{
	struct etl_stacks *stacks = calloc(1, sizeof(*stacks));
	if (stacks)
		stacks->sink = sink;
	return stacks;
}

static void thread_destroy(struct thread *thread)
{
	array_deinit(&thread->unowned);
	free(thread);
}

void etl_stacks_destroy(struct etl_stacks *stacks)
{
	if (!stacks)
		return;
	HASH_CLEAR(hh, stacks->known);
	HASH_DESTROY(stacks->keys, free);
	HASH_DESTROY(stacks->threads, thread_destroy);
	array_deinit(&stacks->held);
	array_deinit(&stacks->frames);
	arena_deinit(&stacks->arena);
	free(stacks);
}

static struct thread *thread_of(struct etl_stacks *stacks, uint64_t id)
{
	struct thread *thread = HASH_GET(stacks->threads, id);
	// Thread 0 is the idle thread of every CPU, in the idle process.
	if (!thread && (thread = HASH_GET_OR_ADD(stacks->threads, id)))
		thread->pid = id ? RECORD_NO_PID : 0;
	return thread;
}

static bool is_sample(const struct record *record)
{
	return record->provider == PROVIDER_SYSTEM && record->id == SYSTEM_CPU_SAMPLE;
}

// `is_new` says that the thread starts now, so that earlier samples of its id were another's.
static struct ilmap_error *learn_pid(struct etl_stacks *stacks, uint64_t id, uint32_t pid, bool is_new)
{
	struct thread *thread = thread_of(stacks, id);
	if (!thread)
		return error_no_memory();
	ARRAY_FOREACH (index, &thread->unowned) {
		struct record *sample = &stacks->held.items[*index].record;
		if (!is_new && sample->pid == RECORD_NO_PID)
			sample->pid = pid;
	}
	array_deinit(&thread->unowned);
	thread->pid = pid;
	return NULL;
}

static struct ilmap_error *note_clr_event(struct etl_stacks *stacks, uint64_t id, uint32_t pid, size_t place)
{
	struct thread *thread = thread_of(stacks, id);
	if (!thread)
		return error_no_memory();
	thread->last_clr = place;
	return thread->pid == pid ? NULL : learn_pid(stacks, id, pid, false);
}

struct ilmap_error *etl_stacks_pass(struct etl_stacks *stacks, const struct record *record, uint64_t ticks)
{
	struct record_sink *sink = stacks->sink;
	bool from_clr = record->provider != PROVIDER_SYSTEM;
	if (!from_clr || !sink->intern_stack ||
	    !event_filter_has(sink->stacks_wanted, record->provider, record->id)) {
		TRY(sink->push(sink, record, 1));
		return from_clr ? note_clr_event(stacks, record->thread, record->pid, 0) : NULL;
	}
	struct held held = {.record = *record, .ticks = ticks};
	held.record.payload = arena_copy(&stacks->arena, record->payload, record->size);
	if (!held.record.payload || !ARRAY_PUSH(&stacks->held, held))
		return error_no_memory();
	return note_clr_event(stacks, record->thread, record->pid, stacks->held.count);
}

static struct ilmap_error *hold_sample(struct etl_stacks *stacks, const struct etl_event *event,
				       struct cursor c)
{
	struct held held = {
		.record = {.time = trace_time(&stacks->sink->facts, event->ticks),
			   .provider = PROVIDER_SYSTEM,
			   .id = SYSTEM_CPU_SAMPLE},
		.ticks = event->ticks,
		.instruction = cursor_pointer(&c, event->pointer_size),
	};
	held.record.thread = cursor_u32(&c);
	struct thread *thread = thread_of(stacks, held.record.thread);
	if (!thread || (thread->pid == RECORD_NO_PID && !ARRAY_PUSH(&thread->unowned, stacks->held.count)))
		return error_no_memory();
	held.record.pid = thread->pid;
	return ARRAY_PUSH(&stacks->held, held) ? NULL : error_no_memory();
}

static bool fill_fragment(struct etl_stacks *stacks, struct fragment *fragment, struct cursor frames,
			  uint8_t frame_size)
{
	uint16_t size = (uint16_t)cursor_left(&frames);
	struct known_bytes *known;
	HASH_FIND(hh, stacks->known, frames.pos, size, known);
	if (!known) {
		known = arena_alloc(&stacks->arena, sizeof(*known) + size, _Alignof(struct known_bytes));
		if (!known)
			return false;
		memcpy(known->bytes, frames.pos, size);
		HASH_ADD(hh, stacks->known, bytes, size, known);
		if (!HASH_ADDED(known))
			return false;
	}
	*fragment = (struct fragment){.bytes = known->bytes, .size = size, .frame_size = frame_size};
	return true;
}

static struct fragment *new_fragment(struct etl_stacks *stacks)
{
	struct fragment *fragment = ARENA_NEW(&stacks->arena, struct fragment, 1);
	if (fragment)
		*fragment = (struct fragment){0};
	return fragment;
}

// A NULL fragment means no memory.
static struct ilmap_error *add_part(struct etl_stacks *stacks, struct held *owner,
				    const struct fragment *fragment)
{
	struct part **end = &owner->parts;
	for (int count = 1; *end; end = &(*end)->next) {
		if (++count > MAX_PARTS)
			return NULL;
	}
	if (!fragment || !(*end = ARENA_NEW(&stacks->arena, struct part, 1)))
		return error_no_memory();
	**end = (struct part){.fragment = fragment};
	return NULL;
}

static struct ilmap_error *add_frames(struct etl_stacks *stacks, struct held *owner, struct cursor frames,
				      uint8_t frame_size)
{
	struct fragment *fragment = new_fragment(stacks);
	return fragment && fill_fragment(stacks, fragment, frames, frame_size)
		       ? add_part(stacks, owner, fragment)
		       : error_no_memory();
}

static struct ilmap_error *note_clr_stack(struct etl_stacks *stacks, const struct etl_event *event,
					  struct cursor c)
{
	struct thread *thread = HASH_GET(stacks->threads, (uint64_t)event->thread);
	struct held *owner = thread && thread->last_clr ? &stacks->held.items[thread->last_clr - 1] : NULL;
	if (!owner || owner->record.pid != event->pid || owner->has_own_stack || !event->size)
		return NULL;
	owner->has_own_stack = true;
	owner->parts = NULL;
	return add_frames(stacks, owner, c, event->pointer_size);
}

// Of a thread's events in one tick, a sample is the likeliest to have a stack.
static struct held *find_owner(struct etl_stacks *stacks, uint64_t ticks, uint32_t thread)
{
	struct held *held = stacks->held.items, *found = NULL;
	size_t first = PARTITION_POINT(i, stacks->held.count, held[i].ticks < ticks);
	size_t end = MIN_OF(stacks->held.count, first + MAX_OWNERS_PER_TICK);
	for (size_t i = first; i < end && held[i].ticks == ticks; i++) {
		if (held[i].record.thread == thread && (!found || !is_sample(&found->record)))
			found = &held[i];
	}
	return found;
}

static struct ilmap_error *note_kernel_stack(struct etl_stacks *stacks, const struct etl_event *event,
					     struct cursor c)
{
	uint64_t ticks = cursor_u64(&c);
	uint32_t pid = cursor_u32(&c);
	struct held *owner = find_owner(stacks, ticks, cursor_u32(&c));
	if (!owner || owner->has_own_stack || cursor_left(&c) < event->pointer_size)
		return NULL;
	if (owner->record.pid == RECORD_NO_PID)
		owner->record.pid = pid;
	if (event->id == ETL_HOOK_STACK)
		return add_frames(stacks, owner, c, event->pointer_size);
	uint64_t key = cursor_pointer(&c, event->pointer_size);
	struct open_key *open = HASH_GET_OR_ADD(stacks->keys, key);
	if (open && !open->fragment)
		open->fragment = new_fragment(stacks);
	return add_part(stacks, owner, open ? open->fragment : NULL);
}

// Keys are reused, so a definition serves only the uses since the one before it.
static struct ilmap_error *define_key(struct etl_stacks *stacks, const struct etl_event *event, struct cursor c)
{
	uint64_t key = cursor_pointer(&c, event->pointer_size);
	struct open_key *open = HASH_GET(stacks->keys, key);
	if (!open || !open->fragment)
		return NULL;
	return fill_fragment(stacks, TAKE(open->fragment), c, event->pointer_size) ? NULL : error_no_memory();
}

static struct ilmap_error *note_kernel_event(struct etl_stacks *stacks, const struct etl_event *event,
					     struct cursor c)
{
	switch (event->id) {
	case ETL_HOOK_THREAD_START ... ETL_HOOK_THREAD_ALIVE_AT_END: {
		uint32_t pid = cursor_u32(&c), thread = cursor_u32(&c);
		return c.overrun ? NULL : learn_pid(stacks, thread, pid, event->id == ETL_HOOK_THREAD_START);
	}
	case ETL_HOOK_SAMPLING_BEGINS:
		if (cursor_u32(&c) == SAMPLE_SOURCE_TIMER)
			stacks->sink->facts.sample_interval_ns = (int64_t)cursor_u32(&c) * NS_PER_INTERVAL_UNIT;
		return NULL;
	case ETL_HOOK_SAMPLE:
		return hold_sample(stacks, event, c);
	case ETL_HOOK_KEY_EVICTED:
	case ETL_HOOK_KEY_AT_END:
		return define_key(stacks, event, c);
	default:
		return note_kernel_stack(stacks, event, c);
	}
}

struct ilmap_error *etl_stacks_note(struct etl_stacks *stacks, const struct etl_event *event)
{
	struct cursor payload = cursor_over(event->payload, event->size);
	if (event->kind == ETL_EVENT_CLR_UNWANTED)
		return note_clr_event(stacks, event->thread, event->pid, 0);
	if (event->kind == ETL_EVENT_CLR_STACK)
		return note_clr_stack(stacks, event, payload);
	return note_kernel_event(stacks, event, payload);
}

static struct ilmap_error *intern_stack(struct etl_stacks *stacks, struct held *held)
{
	stacks->frames.count = 0;
	if (!ARRAY_PUSH(&stacks->frames, held->instruction))
		return error_no_memory();
	for (const struct part *part = held->parts; part; part = part->next) {
		const struct fragment *fragment = part->fragment;
		for (struct cursor c = cursor_over(fragment->bytes, fragment->size);
		     c.pos && cursor_left(&c) >= fragment->frame_size;) {
			if (!ARRAY_PUSH(&stacks->frames, cursor_pointer(&c, fragment->frame_size)))
				return error_no_memory();
		}
	}
	// A sample's stack starts with its instruction, unless the part that has it is missing.
	const uint64_t *frames = stacks->frames.items;
	size_t count = stacks->frames.count;
	size_t skipped = !is_sample(&held->record) || (count > 1 && frames[1] == frames[0]);
	uint32_t id = 0;
	if (count > skipped)
		TRY(stacks->sink->intern_stack(stacks->sink, frames + skipped, count - skipped, &id));
	held->record.stack = id & RECORD_STACK_MASK;
	return NULL;
}

struct ilmap_error *etl_stacks_finish(struct etl_stacks *stacks)
{
	struct record_sink *sink = stacks->sink;
	struct record batch[RECORDS_PER_PUSH + 1];
	for (size_t next = 0; next < stacks->held.count;) {
		size_t count = 0;
		for (; count < RECORDS_PER_PUSH && next < stacks->held.count; next++) {
			if (sink->intern_stack)
				TRY(intern_stack(stacks, &stacks->held.items[next]));
			batch[count++] = stacks->held.items[next].record;
		}
		batch[count] = (struct record){.kind = RECORD_WATERMARK, .time = batch[count - 1].time};
		TRY(sink->push(sink, batch, count + 1));
	}
	return NULL;
}
