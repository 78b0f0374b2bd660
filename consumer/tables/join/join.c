#include <inttypes.h>

#include "consumer/tables/index.h"
#include "consumer/tables/join/inlines.h"
#include "consumer/tables/join/modules.h"
#include "consumer/tables/join/owners.h"
#include "consumer/tables/join/pairing.h"
#include "consumer/tables/join/processes.h"
#include "consumer/tables/join/sketches.h"
#include "consumer/tables/join/versions.h"
#include "parsers/system.h"

enum {
	PREFETCH_DISTANCE = 16
};

struct ilmap_error *join_bad_payload(struct join *join, const struct event *event)
{
	const struct record *record = event->record;
	join->bad_payloads++;
	join->lost_until = MAX_OF(join->lost_until, record->time);
	pairing_gap(join, record->pid, record->thread);
	struct ilmap_loss loss = {
		.from_ns = record->time, .to_ns = record->time, .thread = record->thread, .pid = record->pid};
	return ARRAY_PUSH(&join->map->losses, loss) ? NULL : error_no_memory();
}

// Merges a loss into the one before, if it continues that.
static bool extend_loss(struct ilmap_loss *last, const struct ilmap_loss *next)
{
	if (last->thread != next->thread || last->pid != next->pid || next->from_ns < last->from_ns ||
	    next->from_ns > last->to_ns)
		return false;
	last->to_ns = MAX_OF(last->to_ns, next->to_ns);
	last->count += next->count;
	return true;
}

static struct ilmap_error *apply_loss(struct join *join, const struct record *loss)
{
	join->lost_until = MAX_OF(join->lost_until, loss->until);
	// A thread that writes back to back on another CPU loses nothing in between.
	if (loss->kind == RECORD_CPU_LOSS)
		join->all_lost_until = MAX_OF(join->all_lost_until, loss->time);
	if (loss->kind != RECORD_LOSS)
		join->unplaced_until = MAX_OF(join->unplaced_until, loss->until);
	else if (loss->thread == RECORD_NO_THREAD)
		join->all_lost_until = MAX_OF(join->all_lost_until, loss->until);
	else
		pairing_gap(join, loss->pid, loss->thread);
	process_loss(join, loss);

	struct ilmap *map = join->map;
	// Totals stay within what a JSON reader's integers hold.
	uint64_t count = MIN_OF(loss->count, INT64_MAX - map->trace.lost_events);
	map->trace.lost_events += count;
	struct ilmap_loss added = {.from_ns = loss->time,
				   .to_ns = loss->until,
				   .count = count,
				   .thread = loss->thread,
				   .pid = loss->pid};
	if (map->losses.count && extend_loss(&map->losses.items[map->losses.count - 1], &added))
		return NULL;
	return ARRAY_PUSH(&map->losses, added) ? NULL : error_no_memory();
}

static struct ilmap_error *apply_runtime_event(struct join *join, struct event *event)
{
	struct clr_meaning meaning = clr_meaning(event->record->provider, event->record->id);
	event->occasion = meaning.occasion;
	event->verbose = meaning.event == CLR_METHOD_VERBOSE;
	switch ((enum clr_event)meaning.event) {
	case CLR_METHOD:
	case CLR_METHOD_VERBOSE:
		return method_event(join, event);
	case CLR_MAP:
		return map_event(join, event);
	case CLR_JITTING_STARTED:
		return jitting_started_event(join, event);
	case CLR_MODULE:
		return module_event(join, event);
	case CLR_ASSEMBLY:
		return assembly_event(join, event);
	case CLR_ENTRY_POINT:
		return entry_point_event(join, event);
	case CLR_STUB_GENERATED:
		return stub_event(join, event);
	case CLR_RICH_DEBUG_INFO:
		return rich_debug_info_event(join, event);
	case CLR_METHOD_DETAILS:
		return method_details_event(join, event);
	case CLR_BULK_TYPE:
		return bulk_type_event(join, event);
	case CLR_RUNTIME_INFORMATION:
		return process_runtime_information(join, event);
	case CLR_PROCESS_INFO:
		return process_information(join, event);
	case CLR_RUNDOWN_BEGIN:
	case CLR_RUNDOWN_COMPLETE:
		process_rundown_event(event, meaning.event);
		break;
	case CLR_OTHER:
		break;
	}
	return NULL;
}

static struct ilmap_error *apply(struct join *join, const struct record *record)
{
	if (record->kind != RECORD_EVENT)
		return apply_loss(join, record);
	bool from_system = record->provider == PROVIDER_SYSTEM;
	if (from_system && record->id <= SYSTEM_PROCESS_EXIT)
		return process_system_event(join, record);
	struct event event = {
		.record = record,
		.process = process_of(join, record),
		.payload = cursor_over(record->payload, record->size),
	};
	if (!event.process)
		return error_no_memory();
	struct event_tap *tap = join->options.tap;
	if (tap && event_filter_has(&tap->wanted, record->provider, record->id))
		TRY(tap->event(tap, &event.process->process, record));
	if (from_system)
		return record->id == SYSTEM_CODE_SYMBOL ? code_symbol_event(join, &event) : NULL;
	return apply_runtime_event(join, &event);
}

static struct ilmap_error *apply_until(struct join *join, int64_t time, size_t most)
{
	for (const struct record *record; most && (record = sorter_next(&join->sorter, time)); most--)
		TRY(apply(join, record));
	return NULL;
}

static uint32_t size_to_keep(const struct record *record)
{
	if (record->kind != RECORD_EVENT)
		return 0;
	bool only_numbers = clr_meaning(record->provider, record->id).event == CLR_JITTING_STARTED;
	return only_numbers ? MIN_OF(record->size, (uint32_t)CLR_JITTING_STARTED_SIZE) : record->size;
}

static void prepare(struct record *records, size_t count)
{
	for (struct record *record = records; record < records + count; record++) {
		if (record->kind == RECORD_EVENT &&
		    clr_meaning(record->provider, record->id).event == CLR_METHOD_VERBOSE)
			record->prepared = clr_method_measure(cursor_over(record->payload, record->size));
	}
}

// Another core has just written the records and their payloads.
static void prefetch(const struct record *record)
{
	__builtin_prefetch(record + PREFETCH_DISTANCE);
	for (uint32_t offset = 0, size = size_to_keep(record); offset < size + CACHE_LINE && size;
	     offset += CACHE_LINE)
		__builtin_prefetch(record->payload + MIN_OF(offset, size - 1));
}

static struct ilmap_error *push(struct record_sink *sink, const struct record *records, size_t count)
{
	struct join *join = CONTAINER_OF(sink, struct join, sink);
	for (const struct record *record = records; record < records + count; record++) {
		if (records + count - record > 2 * PREFETCH_DISTANCE)
			prefetch(record + PREFETCH_DISTANCE);
		if (record->kind == RECORD_WATERMARK)
			join->watermark = record->time;
		else if (!sorter_add(&join->sorter, record, size_to_keep(record)))
			return error_no_memory();
	}
	// One watermark can let out megabytes. Applying them a little faster than records come, and not all at
	// once, keeps the threads that read ahead busy.
	return apply_until(join, join->watermark, join->options.prompt ? SIZE_MAX : count + count / 2 + 1);
}

static struct ilmap_error *intern_stack(struct record_sink *sink, const uint64_t *frames, size_t count,
					uint32_t *ret)
{
	struct event_tap *tap = CONTAINER_OF(sink, struct join, sink)->options.tap;
	return tap->intern_stack(tap, frames, count, ret);
}

PRINTF_LIKE(3)
static struct ilmap_error *warn(struct record_sink *sink, const char *code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct ilmap_error *err =
		tables_warn(CONTAINER_OF(sink, struct join, sink)->map, code, format, arguments);
	va_end(arguments);
	return err;
}

static void choose_events(struct event_filter *filter, const struct event_tap *tap)
{
	for (enum provider provider = PROVIDER_RUNTIME; provider < PROVIDER_COUNT; provider++) {
		for (uint32_t id = 0; id < EVENT_ID_LIMIT; id++) {
			filter->wanted[provider][id] =
				clr_meaning(provider, id).event != CLR_OTHER ||
				(provider == PROVIDER_SYSTEM && id <= SYSTEM_CODE_SYMBOL) ||
				(tap && tap->wanted.wanted[provider][id]);
		}
	}
}

struct ilmap_error *join_create(struct ilmap *map, struct join_options options, struct join **ret)
{
	struct join *join = alloc_touched(sizeof(*join));
	if (!join)
		return error_no_memory();
	join->map = map;
	join->options = options;
	join->watermark = join->lost_until = join->all_lost_until = join->unplaced_until = ILMAP_NO_TIME;
	join->sink.prepare = prepare;
	join->sink.push = push;
	join->sink.warn = warn;
	join->sink.intern_stack = options.tap && options.tap->intern_stack ? intern_stack : NULL;
	join->sink.stacks_wanted = options.tap ? &options.tap->wanted : NULL;
	choose_events(&join->sink.wanted, options.tap);
	*ret = join;
	return NULL;
}

// All that only further records would need.
static void drop_state(struct join *join)
{
	sorter_deinit(&join->sorter);
	pairing_drop_slots(join, NULL, 0);
	processes_deinit(join);
	HASH_DESTROY(join->modules, free);
	HASH_DESTROY(join->assemblies, free);
	HASH_DESTROY(join->types, free);
	HASH_DESTROY(join->stub_targets, free);
	join_drop_shared_texts(join);
	array_deinit(&join->sort_space);
	array_deinit(&join->held_calls);
}

void join_destroy(struct join *join)
{
	if (join)
		drop_state(join);
	free(join);
}

struct record_sink *join_sink(struct join *join)
{
	return &join->sink;
}

void join_publish(struct join *join)
{
	const struct trace_facts *facts = &join->sink.facts;
	struct ilmap_trace *trace = &join->map->trace;
	trace->format = facts->format;
	trace->format_version = facts->format_version;
	trace->events = facts->events;
	trace->start_utc_ns = facts->has_start_utc ? facts->start_utc_ns : ILMAP_NO_TIME;
	trace->start_ticks = facts->start_ticks;
	trace->ticks_per_second = facts->ticks_per_second;
	trace->end_ns = facts->end_ns;
	trace->cut_ns = join->watermark;
	processes_publish(join);
	index_outdate(join->map->index);
}

static struct ilmap_error *report_gaps(struct join *join)
{
	struct record_sink *sink = &join->sink;
	struct ilmap *map = join->map;
	ARRAY_FOREACH (loss, &map->losses) {
		if (loss->to_ns == RECORD_END_OF_TIME)
			loss->to_ns = MAX_OF(map->trace.end_ns, loss->from_ns);
	}
	if (join->bad_payloads) {
		map->trace.complete = false;
		TRY(warn(sink, "bad_payload",
			 "%" PRIu64 " events were too short for their kind, and were skipped",
			 join->bad_payloads));
	}
	if (map->trace.lost_events)
		return warn(sink, "lost_events",
			    "%" PRIu64 " events were lost, so some code may be missing or lack its table",
			    map->trace.lost_events);
	if (map->losses.count && map->trace.complete)
		return warn(
			sink, "lost_events",
			"an unknown number of events was lost, so some code may be missing or lack its table");
	return NULL;
}

struct ilmap_error *join_finish(struct join *join)
{
	const struct trace_facts *facts = &join->sink.facts;
	struct ilmap *map = join->map;
	TRY(apply_until(join, RECORD_END_OF_TIME, SIZE_MAX));
	if (facts->pointer_size &&
	    !process_of(join, &(struct record){.pid = facts->pid, .pointer_size = facts->pointer_size & 0xfU}))
		return error_no_memory();
	TRY(inlines_finish(join));
	join_publish(join);
	map->trace.complete = !facts->cut && !facts->damaged;
	map->trace.cut_ns = facts->cut ? MAX_OF(join->watermark, 0) : ILMAP_NO_TIME;
	if (join->options.tap)
		join->options.tap->sample_interval_ns = facts->sample_interval_ns;
	TRY(report_gaps(join));
	TRY(owners_check(join));
	drop_state(join);
	return tables_finish(map, join->options.pid);
}
