#include "parsers/etl/merge.h"

#include <inttypes.h>

#include "base/hash.h"
#include "parsers/etl/kernel.h"
#include "parsers/etl/stacks.h"

enum {
	RECORDS_PER_PUSH = 256,
	REMEMBERED_PER_TICK = 64,
};

// A run's next event.
struct head {
	uint64_t ticks, order;
	struct etl_run *run;
	size_t next;
	uint32_t file;
};

struct fingerprint {
	uint64_t hash;
	uint32_t file;
};

struct etl_merge {
	struct record_sink *sink;
	struct etl_stacks *stacks; // NULL when records go straight to the sink.
	ARRAY(struct head) heap;
	uint64_t runs_added;
	uint64_t ticks; // Of the latest event that was passed on.
	uint64_t late_events, repeated_events;

	struct record batch[RECORDS_PER_PUSH + 1];
	size_t batch_count;
	struct arena translated; // Payloads of the batch that are not in a run.

	bool has_several_files;
	struct fingerprint this_tick[REMEMBERED_PER_TICK];
	size_t this_tick_count;
};

struct etl_merge *etl_merge_create(struct record_sink *sink, size_t file_count)
{
	struct etl_merge *merge = calloc(1, sizeof(*merge));
	if (!merge || (etl_needs_stack_join(sink) && !(merge->stacks = etl_stacks_create(sink)))) {
		free(merge);
		return NULL;
	}
	merge->sink = sink;
	merge->has_several_files = file_count > 1;
	return merge;
}

void etl_merge_destroy(struct etl_merge *merge)
{
	if (!merge)
		return;
	ARRAY_FOREACH (head, &merge->heap)
		free(head->run);
	array_deinit(&merge->heap);
	arena_deinit(&merge->translated);
	etl_stacks_destroy(merge->stacks);
	free(merge);
}

static bool precedes(const struct head *a, const struct head *b)
{
	return a->ticks != b->ticks ? a->ticks < b->ticks : a->order < b->order;
}

static void sift_down(struct head *heap, size_t count)
{
	struct head moved = heap[0];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

struct ilmap_error *etl_merge_add(struct etl_merge *merge, struct etl_run *run, uint32_t file)
{
	CLEANUP(freep) struct etl_run *owned = run;
	struct trace_facts *facts = &merge->sink->facts;
	facts->events += run->records;
	if (run->latest_ticks)
		facts->end_ns = MAX_OF(facts->end_ns, trace_time(facts, run->latest_ticks));
	if (!run->count)
		return NULL;
	if (!ARRAY_RESERVE(&merge->heap, 1))
		return error_no_memory();
	struct head head = {run->events[0].ticks, merge->runs_added++, TAKE(owned), 0, file};
	size_t at = merge->heap.count++;
	for (; at && precedes(&head, &merge->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap.items[at] = merge->heap.items[(at - 1) / 2];
	merge->heap.items[at] = head;
	return NULL;
}

static struct ilmap_error *flush(struct etl_merge *merge)
{
	size_t count = merge->batch_count;
	merge->batch_count = 0;
	if (count) {
		merge->batch[count] =
			(struct record){.kind = RECORD_WATERMARK, .time = merge->batch[count - 1].time};
		TRY(merge->sink->push(merge->sink, merge->batch, count + 1));
	}
	arena_deinit(&merge->translated);
	return NULL;
}

// A merged file may lie beside the files that it was made from.
static bool another_file_had(struct etl_merge *merge, const struct etl_event *event, uint32_t file)
{
	uint64_t identity[] = {hash_bytes(event->payload, event->size), event->thread, event->id, event->kind};
	uint64_t hash = hash_bytes(identity, sizeof(identity));
	for (size_t i = 0; i < merge->this_tick_count; i++) {
		if (merge->this_tick[i].hash == hash && merge->this_tick[i].file != file)
			return true;
	}
	if (merge->this_tick_count < REMEMBERED_PER_TICK)
		merge->this_tick[merge->this_tick_count++] = (struct fingerprint){hash, file};
	return false;
}

static struct ilmap_error *deliver(struct etl_merge *merge, const struct etl_event *event)
{
	struct record record;
	if (event->kind == ETL_EVENT_CLR) {
		record = (struct record){
			.thread = event->thread,
			.pid = event->pid,
			.provider = event->provider,
			.id = event->id,
			.payload = event->payload,
			.size = event->size,
			.pointer_size =
				event->pointer_size == sizeof(uint32_t) ? sizeof(uint32_t) : sizeof(uint64_t),
		};
	} else if (event->kind == ETL_EVENT_PROCESS) {
		TRY(etl_process_translate(event, &merge->translated, &record));
		if (record.pid == RECORD_NO_PID ||
		    !event_filter_has(&merge->sink->wanted, PROVIDER_SYSTEM, record.id))
			return NULL;
	} else if (event->kind == ETL_EVENT_CPU_CONFIGURATION) {
		merge->sink->facts.arch = etl_machine_arch(event) ?: merge->sink->facts.arch;
		return NULL;
	} else {
		return etl_stacks_note(merge->stacks, event);
	}
	record.time = trace_time(&merge->sink->facts, event->ticks);
	if (merge->stacks)
		return etl_stacks_pass(merge->stacks, &record, event->ticks);
	merge->batch[merge->batch_count++] = record;
	return merge->batch_count == RECORDS_PER_PUSH ? flush(merge) : NULL;
}

static struct ilmap_error *pass_on_earliest(struct etl_merge *merge)
{
	struct head *head = merge->heap.items;
	struct etl_event *event = &head->run->events[head->next++];
	if (event->ticks > merge->ticks)
		merge->this_tick_count = 0;
	merge->late_events += event->ticks < merge->ticks;
	event->ticks = merge->ticks = MAX_OF(merge->ticks, event->ticks);
	if (merge->has_several_files && another_file_had(merge, event, head->file))
		merge->repeated_events += event->kind == ETL_EVENT_CLR;
	else
		TRY(deliver(merge, event));

	if (head->next < head->run->count) {
		head->ticks = head->run->events[head->next].ticks;
	} else {
		TRY(flush(merge)); // The batch points into the run.
		free(head->run);
		*head = merge->heap.items[--merge->heap.count];
	}
	sift_down(head, merge->heap.count);
	return NULL;
}

struct ilmap_error *etl_merge_advance(struct etl_merge *merge, uint64_t ticks)
{
	while (merge->heap.count && merge->heap.items[0].ticks < ticks)
		TRY(pass_on_earliest(merge));
	return flush(merge);
}

struct ilmap_error *etl_merge_finish(struct etl_merge *merge)
{
	struct record_sink *sink = merge->sink;
	while (merge->heap.count)
		TRY(pass_on_earliest(merge));
	if (merge->late_events)
		TRY(sink->warn(
			sink, "out_of_order",
			"%" PRIu64
			" events are far older than the start of their buffer; their times were moved forward",
			merge->late_events));
	if (merge->repeated_events)
		TRY(sink->warn(sink, "repeated_events",
			       "%" PRIu64 " events are in more than one file, and were read once",
			       merge->repeated_events));
	return merge->stacks ? etl_stacks_finish(merge->stacks) : NULL;
}
