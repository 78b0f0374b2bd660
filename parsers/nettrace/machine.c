#include "parsers/nettrace/machine.h"

#include "parsers/system.h"

// collect-linux writes everything as thread 0 of process 0, and learns of losses only as a total.
static struct os_thread writer_of(struct machine *machine, uint64_t index)
{
	const struct os_thread *thread = threads_find(&machine->threads, index);
	return thread && (thread->id || thread->pid)
		       ? *thread
		       : (struct os_thread){.id = RECORD_NO_THREAD, .pid = RECORD_NO_PID};
}

struct ilmap_error *machine_push_run(struct machine *machine, const struct event_run *run,
				     struct record *records, size_t count, bool *sound)
{
	struct record_sink *sink = machine->sink;
	TRY(sequences_check_run(machine->sequences, sink, writer_of(machine, run->thread), run, records,
				count));
	struct record *first = records, *end = records + count;
	for (struct record *record = records; record < end; record++) {
		if (record->kind != RECORD_EVENT)
			continue;
		const struct os_thread *thread = threads_find(&machine->threads, record->thread);
		if (thread) {
			record->thread = thread->id;
			record->pid = thread->pid;
			if (record->provider != PROVIDER_SYSTEM && machine->universal.processes)
				TRY(universal_observe(&machine->universal, record));
			if (record->provider != PROVIDER_SYSTEM)
				continue;
			if (record->id == SYSTEM_CPU_SAMPLE) {
				record->size = 0;
				continue;
			}
		}
		TRY(sink->push(sink, first, (size_t)(record - first)));
		first = record + 1;
		if (thread)
			TRY(universal_push(&machine->universal, sink, record));
		else
			*sound = false;
	}
	return sink->push(sink, first, (size_t)(end - first));
}

// Reads a thread's index and its latest sequence number.
static struct ilmap_error *check_thread(struct machine *machine, struct cursor *c, int64_t time,
					uint64_t *index)
{
	*index = cursor_varint(c);
	uint32_t sequence = (uint32_t)cursor_varint(c);
	return c->overrun ? NULL
			  : sequences_check_thread(machine->sequences, machine->sink,
						   writer_of(machine, *index), sequence, time);
}

static struct ilmap_error *read_sequence_point(struct machine *machine, struct cursor *c)
{
	int64_t time = trace_time(&machine->sink->facts, cursor_u64(c));
	uint32_t flags = cursor_u32(c);
	uint64_t index;
	for (uint32_t count = cursor_u32(c); count && !c->overrun; count--)
		TRY(check_thread(machine, c, time, &index));
	if (flags & POINT_FLUSHES_THREADS) {
		machine->flushes_threads = true;
		threads_clear(&machine->threads);
	}
	return c->overrun ? NULL : sequences_pass_point(machine->sequences, machine->sink, time);
}

static struct ilmap_error *read_removed_threads(struct machine *machine, struct cursor *c)
{
	// The block has no time, so the events that a thread lost at its end may be of any time to come.
	for (uint64_t index; cursor_left(c); threads_remove(&machine->threads, index))
		TRY(check_thread(machine, c, RECORD_END_OF_TIME, &index));
	return NULL;
}

struct ilmap_error *machine_read_block(struct machine *machine, const struct block *block, bool *sound)
{
	struct cursor body = block->body;
	if (block->kind == BLOCK_THREADS)
		return threads_read_block(&machine->threads, body, machine->sink->facts.pid, sound);
	if (block->kind == BLOCK_SEQUENCE_POINT)
		TRY(read_sequence_point(machine, &body));
	if (block->kind == BLOCK_REMOVED_THREADS)
		TRY(read_removed_threads(machine, &body));
	// The junk may have given the indexes to other threads.
	if (block->kind == BLOCK_JUNK && machine->flushes_threads)
		threads_clear(&machine->threads);
	*sound &= !body.overrun;
	return NULL;
}

void machine_deinit(struct machine *machine)
{
	threads_clear(&machine->threads);
	universal_deinit(&machine->universal);
}
