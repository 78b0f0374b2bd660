#include "parsers/nettrace/sequences.h"

#include "base/hash.h"

enum {
	POINT_ENTRY_SIZE = sizeof(uint64_t) + sizeof(uint32_t),
	THREADS_BEFORE_PRUNING = 4096,
	// A thread that changes core can see the clock step back a little. A longer step is damage.
	CLOCK_STEP_LIMIT_NS = 1000000000,
};

struct thread_sequence {
	uint64_t key;
	uint64_t definition; // Of the writer of the latest run.
	uint32_t sequence;   // The last one accounted for.
	int64_t time;	     // When that was.
	uint64_t point;	     // The count of sequence points at that time.
	UT_hash_handle hh;
};

static struct thread_sequence *find_thread(struct sequences *sequences, struct os_thread writer)
{
	struct thread_sequence *thread =
		HASH_GET_OR_ADD(sequences->threads, writer.id ^ ((uint64_t)writer.pid << 32));
	if (!thread)
		return NULL;
	if (!thread->sequence)
		thread->time = sequences->point_time;
	thread->point = sequences->points;
	return thread;
}

static struct ilmap_error *push_loss(struct record_sink *sink, struct os_thread writer,
				     const struct thread_sequence *thread, int64_t until, uint32_t count)
{
	bool placed = writer.id != RECORD_NO_THREAD;
	struct record loss = {
		.kind = placed ? RECORD_LOSS : RECORD_UNPLACED_LOSS,
		.time = placed ? MIN_OF(thread->time, until) : 0,
		.until = until,
		.thread = writer.id,
		.pid = writer.pid,
		.count = count,
	};
	return sink->push(sink, &loss, 1);
}

struct ilmap_error *sequences_check_run(struct sequences *sequences, struct record_sink *sink,
					struct os_thread writer, const struct event_run *run,
					struct record *records, size_t count)
{
	struct thread_sequence *thread = find_thread(sequences, writer);
	if (!thread)
		return error_no_memory();
	int32_t missing = (int32_t)(run->first_sequence - thread->sequence - 1);
	// A number that goes back is a new thread with an old id, which counts from 1.
	if (missing > 0)
		TRY(push_loss(sink, writer, thread, run->first_time, (uint32_t)missing));
	else if (missing < 0 && run->first_sequence != 1)
		TRY(push_loss(sink, writer, thread, run->first_time, 0));

	int64_t latest = thread->sequence ? thread->time : INT64_MIN;
	for (struct record *record = records; record < records + count; record++) {
		if (record->kind != RECORD_EVENT)
			continue;
		if (UNLIKELY(record->time < latest) && latest - record->time < CLOCK_STEP_LIMIT_NS)
			record->time = latest;
		latest = record->time;
	}
	thread->definition = writer.definition;
	thread->sequence = run->last_sequence;
	thread->time = MAX_OF(latest, run->last_time);
	sink->facts.end_ns = MAX_OF(sink->facts.end_ns, run->last_time);
	return NULL;
}

// A sequence point lists every thread that lives, so an endless stream need not remember the others.
static void prune_threads(struct sequences *sequences)
{
	if (HASH_COUNT(sequences->threads) < 2 * sequences->kept_by_last_pruning + THREADS_BEFORE_PRUNING)
		return;
	HASH_REMOVE_IF(sequences->threads, thread, thread->point != sequences->points, free);
	sequences->kept_by_last_pruning = HASH_COUNT(sequences->threads);
}

struct ilmap_error *sequences_check_thread(struct sequences *sequences, struct record_sink *sink,
					   struct os_thread writer, uint32_t sequence, int64_t time)
{
	struct thread_sequence *thread = find_thread(sequences, writer);
	if (!thread)
		return error_no_memory();
	// The number is only a lower bound, and says nothing of a later thread that has the same id.
	if ((int32_t)(sequence - thread->sequence) <= 0 || writer.definition < thread->definition)
		return NULL;
	TRY(push_loss(sink, writer, thread, time, sequence - thread->sequence));
	thread->sequence = sequence;
	if (time != RECORD_END_OF_TIME)
		thread->time = MAX_OF(thread->time, time);
	return NULL;
}

struct ilmap_error *sequences_pass_point(struct sequences *sequences, struct record_sink *sink, int64_t time)
{
	sequences->point_time = time;
	return sink->push(sink, &(struct record){.kind = RECORD_WATERMARK, .time = time}, 1);
}

struct ilmap_error *sequences_read_point(struct sequences *sequences, struct record_sink *sink,
					 struct cursor body, bool *sound)
{
	int64_t time = trace_time(&sink->facts, cursor_u64(&body));
	uint32_t count = cursor_u32(&body);
	if (body.overrun || count > cursor_left(&body) / POINT_ENTRY_SIZE) {
		*sound = false;
		return NULL;
	}
	sequences->points++;
	for (uint32_t i = 0; i < count; i++) {
		struct os_thread writer = {.id = cursor_u64(&body), .pid = sink->facts.pid};
		TRY(sequences_check_thread(sequences, sink, writer, cursor_u32(&body), time));
	}
	prune_threads(sequences);
	return sequences_pass_point(sequences, sink, time);
}

void sequences_deinit(struct sequences *sequences)
{
	HASH_DESTROY(sequences->threads, free);
}
