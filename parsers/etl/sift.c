#include "parsers/etl/sift.h"

#include "base/sort.h"
#include "parsers/etl/record.h"
#include "parsers/etl/xpress.h"
#include "parsers/provider.h"
#include "parsers/system.h"

// Offsets in EVENT_HEADER.
enum {
	AT_FLAGS = 4,
	AT_THREAD = 8,
	AT_PID = 12,
	AT_PROVIDER = 24,
	AT_ID = 40,
};

enum {
	HAS_EXTENDED_ITEMS = 0x1,
	ANOTHER_ITEM_FOLLOWS = 0x1,
	ITEM_STACK_32 = 5,
	ITEM_STACK_64 = 6,
	CLR_STACK_WALK = 82,
	SAMPLE_IN_DPC_OR_INTERRUPT = 0x3,
	MAX_EVENTS_PER_RECORD = 2,
};

struct sieve {
	const struct event_filter *wanted;
	bool stacks, samples;
	struct etl_scratch *scratch;
};

bool etl_needs_stack_join(const struct record_sink *sink)
{
	return sink->intern_stack || event_filter_has(&sink->wanted, PROVIDER_SYSTEM, SYSTEM_CPU_SAMPLE);
}

static void keep(struct sieve *sieve, struct etl_event event, enum etl_event_kind kind, struct cursor payload)
{
	event.kind = (uint8_t)kind;
	event.payload = payload.pos;
	event.size = (uint16_t)cursor_left(&payload);
	sieve->scratch->events.items[sieve->scratch->events.count++] = event;
}

// Steps over the items before the payload, and gives the frames of the one that is a stack.
static struct cursor take_extended_items(struct cursor *c, uint8_t *frame_size)
{
	struct cursor frames = {0};
	for (bool more = true; more;) {
		cursor_u16(c); // Reserved.
		uint16_t type = cursor_u16(c);
		more = cursor_u16(c) & ANOTHER_ITEM_FOLLOWS;
		size_t size = cursor_u16(c), padding = ALIGN_UP(size, ETL_RECORD_ALIGNMENT) - size;
		struct cursor data = cursor_split(c, size);
		cursor_take(c, MIN_OF(padding, cursor_left(c)));
		if (type == ITEM_STACK_32 || type == ITEM_STACK_64) {
			frames = cursor_at(data, sizeof(uint64_t)); // Past the match id.
			*frame_size = type == ITEM_STACK_32 ? sizeof(uint32_t) : sizeof(uint64_t);
		}
	}
	return frames;
}

static struct cursor clr_stack_frames(struct cursor c, size_t pointer_size)
{
	cursor_u32(&c); // The runtime instance, and two spare bytes.
	uint64_t size = (uint64_t)cursor_u32(&c) * pointer_size;
	return cursor_split(&c, (size_t)MIN_OF(size, cursor_left(&c)));
}

// False if the record is malformed.
static bool sift_manifest_event(struct sieve *sieve, const uint8_t *header, struct etl_event event,
				struct cursor payload)
{
	event.provider = (uint8_t)provider_from_guid(header + AT_PROVIDER);
	event.id = load_u16(header + AT_ID);
	bool wanted = event_filter_has(sieve->wanted, event.provider, event.id);
	if (event.provider == PROVIDER_OTHER || !(wanted || sieve->stacks))
		return true;
	event.thread = load_u32(header + AT_THREAD);
	event.pid = load_u32(header + AT_PID);
	struct etl_event stack = event;
	struct cursor frames = {0};
	if (load_u16(header + AT_FLAGS) & HAS_EXTENDED_ITEMS)
		frames = take_extended_items(&payload, &stack.pointer_size);
	if (payload.overrun)
		return false;

	if (wanted)
		keep(sieve, event, ETL_EVENT_CLR, payload);
	else if (event.provider == PROVIDER_RUNTIME && event.id == CLR_STACK_WALK)
		keep(sieve, event, ETL_EVENT_CLR_STACK, clr_stack_frames(payload, event.pointer_size));
	else
		keep(sieve, event, ETL_EVENT_CLR_UNWANTED, (struct cursor){0});
	if (wanted && sieve->stacks && cursor_left(&frames))
		keep(sieve, stack, ETL_EVENT_CLR_STACK, frames);
	return true;
}

static bool sample_is_idle(struct cursor c, unsigned pointer_size)
{
	cursor_pointer(&c, pointer_size);
	uint32_t thread = cursor_u32(&c);
	cursor_u16(&c); // The count.
	return !thread && !(cursor_u8(&c) & SAMPLE_IN_DPC_OR_INTERRUPT);
}

static void sift_kernel_event(struct sieve *sieve, struct etl_event event, struct cursor payload)
{
	bool wanted = false;
	switch (event.id) {
	case ETL_HOOK_PROCESS_START ... ETL_HOOK_PROCESS_ALIVE_AT_END:
		keep(sieve, event, ETL_EVENT_PROCESS, payload);
		break;
	case ETL_HOOK_CPU_CONFIGURATION:
		keep(sieve, event, ETL_EVENT_CPU_CONFIGURATION, payload);
		break;
	case ETL_HOOK_THREAD_START ... ETL_HOOK_THREAD_ALIVE_AT_END:
		payload =
			cursor_split(&payload, 2 * sizeof(uint32_t)); // Only the pid and the thread id matter.
		wanted = sieve->samples;
		break;
	case ETL_HOOK_SAMPLE:
		wanted = sieve->samples && !sample_is_idle(payload, event.pointer_size);
		break;
	case ETL_HOOK_SAMPLING_BEGINS:
		wanted = sieve->samples;
		break;
	case ETL_HOOK_STACK:
	case ETL_HOOK_KEY_EVICTED ... ETL_HOOK_USER_STACK_BY_KEY:
		wanted = sieve->stacks;
		break;
	default:
		break;
	}
	if (wanted)
		keep(sieve, event, ETL_EVENT_KERNEL, payload);
}

// Fills the scratch's events, whose payloads stay where they are. False means no memory.
static bool walk(struct sieve *sieve, const uint8_t *records, size_t size, struct etl_run *run)
{
	struct etl_record record;
	for (size_t at = 0; at < size; at += ALIGN_UP((size_t)record.size, ETL_RECORD_ALIGNMENT)) {
		const uint8_t *header = records + at;
		if (!ARRAY_RESERVE(&sieve->scratch->events, MAX_EVENTS_PER_RECORD))
			return false;
		run->damaged = !etl_record_header(header, size - at, &record) || record.size > size - at;
		if (run->damaged)
			break;
		struct cursor payload =
			cursor_over(header + record.header_size, record.size - record.header_size);
		struct etl_event event = {.ticks = record.ticks, .pointer_size = record.pointer_size};
		if (record.layout == ETL_KERNEL) {
			event.id = record.hook;
			event.version = (uint8_t)record.version;
			sift_kernel_event(sieve, event, payload);
		} else if (record.layout == ETL_MANIFEST &&
			   !sift_manifest_event(sieve, header, event, payload)) {
			run->damaged = true;
			break;
		}
		run->records++;
		run->latest_ticks = MAX_OF(run->latest_ticks, record.ticks);
	}
	return true;
}

// Gives the events in time order, or NULL for no memory. Windows writes them so, but other writers need not.
static struct sort_item *order_events(const struct etl_scratch *scratch)
{
	struct sort_item *order = calloc(scratch->events.count, sizeof(*order));
	for (size_t i = 0; order && i < scratch->events.count; i++)
		order[i] = (struct sort_item){.key = scratch->events.items[i].ticks, .value = i};
	if (order && !sort_by_key(order, scratch->events.count))
		free(TAKE(order));
	return order;
}

static struct etl_run *pack(const struct etl_run *totals, const struct etl_scratch *scratch)
{
	const struct etl_event *events = scratch->events.items;
	size_t count = scratch->events.count, payload_size = 0;
	bool sorted = true;
	for (size_t i = 0; i < count; i++) {
		payload_size += events[i].size;
		sorted &= i == 0 || events[i - 1].ticks <= events[i].ticks;
	}
	CLEANUP(freep) struct sort_item *order = sorted ? NULL : order_events(scratch);
	size_t size = sizeof(*totals) + count * sizeof(*events) + payload_size;
	struct etl_run *run = sorted || order ? malloc(size) : NULL;
	if (!run)
		return NULL;
	*run = *totals;
	run->size = size;
	run->count = count;
	uint8_t *payload = (uint8_t *)(run->events + count);
	for (size_t i = 0; i < count; i++) {
		struct etl_event *event = &run->events[i];
		*event = events[order ? order[i].value : i];
		event->payload = event->size ? memcpy(payload, event->payload, event->size) : payload;
		payload += event->size;
	}
	return run;
}

struct etl_run *etl_sift(const struct etl_buffer *buffer, const uint8_t *bytes, const struct record_sink *sink,
			 struct etl_scratch *scratch)
{
	struct etl_run totals = {.damaged = !etl_buffer_filled_is_sane(buffer)};
	const uint8_t *records = bytes + ETL_BUFFER_HEADER_SIZE;
	size_t size = totals.damaged ? 0 : buffer->filled - ETL_BUFFER_HEADER_SIZE;
	if (size && (buffer->flags & ETL_BUFFER_COMPRESSED)) {
		if (!ARRAY_RESERVE(&scratch->expanded, size))
			return NULL;
		totals.damaged = xpress_expand(records, buffer->size - ETL_BUFFER_HEADER_SIZE,
					       scratch->expanded.items, size) != XPRESS_DONE;
		records = scratch->expanded.items;
	}
	struct sieve sieve = {
		.wanted = &sink->wanted,
		.stacks = sink->intern_stack != NULL,
		.samples = event_filter_has(&sink->wanted, PROVIDER_SYSTEM, SYSTEM_CPU_SAMPLE),
		.scratch = scratch,
	};
	scratch->events.count = 0;
	return totals.damaged || walk(&sieve, records, size, &totals) ? pack(&totals, scratch) : NULL;
}

void etl_run_relocate(struct etl_run *run)
{
	const uint8_t *payload = (const uint8_t *)(run->events + run->count);
	for (size_t i = 0; i < run->count; payload += run->events[i++].size)
		run->events[i].payload = payload;
}

void etl_scratch_deinit(struct etl_scratch *scratch)
{
	array_deinit(&scratch->expanded);
	array_deinit(&scratch->events);
}
