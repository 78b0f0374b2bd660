#include "consumer/input/ctf/delivery.h"

#include "parsers/clr/events.h"

enum {
	BATCH_SIZE = 256
};

struct batch {
	struct record records[BATCH_SIZE];
	size_t count;
};

void delivery_init(struct delivery *delivery, struct record_sink *sink)
{
	*delivery = (struct delivery){.sink = sink, .pointer_size = sizeof(uint64_t), .watermark = INT64_MIN};
	sink->facts.format = "ctf";
	sink->facts.format_version = 1;
	sink->facts.os = "linux";
}

static struct record loss_record(enum record_kind kind, int64_t from, int64_t until, uint64_t count)
{
	return (struct record){
		.kind = (uint8_t)kind,
		.pid = RECORD_NO_PID,
		.thread = RECORD_NO_THREAD,
		.time = from,
		.until = MAX_OF(from, until),
		.count = count,
	};
}

struct ilmap_error *ctf_push_loss(struct record_sink *sink, enum record_kind kind, int64_t from, int64_t until,
				  uint64_t count)
{
	const struct record loss = loss_record(kind, from, until, count);
	return sink->push(sink, &loss, 1);
}

// Only a damaged trace goes back behind a watermark.
static int64_t time_of(const struct delivery *delivery, uint64_t ticks)
{
	int64_t time = trace_time(&delivery->sink->facts, ticks);
	return MAX_OF(time, delivery->watermark);
}

static void add_event(struct delivery *delivery, const struct wire_message *message, struct batch *batch)
{
	struct trace_facts *facts = &delivery->sink->facts;
	delivery->latest = time_of(delivery, message->ticks);
	facts->end_ns = MAX_OF(facts->end_ns, delivery->latest);
	facts->events++;
	if (!event_filter_has(&delivery->sink->wanted, message->provider, message->id))
		return;
	enum clr_event event = clr_meaning(message->provider, message->id).event;
	delivery->saw_method |= event == CLR_METHOD || event == CLR_METHOD_VERBOSE;
	delivery->saw_map |= event == CLR_MAP;
	delivery->saw_no_pid |= message->pid == RECORD_NO_PID;
	uint32_t pointer_size = message->pointer_size ?: delivery->pointer_size;
	batch->records[batch->count++] = (struct record){
		.kind = RECORD_EVENT,
		.time = delivery->latest,
		.pid = message->pid,
		.thread = message->thread,
		.provider = message->provider,
		.id = message->id,
		.payload = message->payload.pos,
		.size = (uint32_t)cursor_left(&message->payload),
		.pointer_size = pointer_size & 0xfu,
	};
}

static void add_message(struct delivery *delivery, struct wire_message *message, struct batch *batch)
{
	struct trace_facts *facts = &delivery->sink->facts;
	if (message->kind == WIRE_EVENT) {
		add_event(delivery, message, batch);
	} else if (message->kind == WIRE_LOSS) {
		int64_t until = time_of(delivery, cursor_u64(&message->payload));
		batch->records[batch->count++] = loss_record(RECORD_LOSS, time_of(delivery, message->ticks),
							     until, cursor_u64(&message->payload));
	} else if (message->kind == WIRE_PID_BUFFERS && !delivery->saw_pid_buffers) {
		delivery->saw_pid_buffers = true;
		batch->records[batch->count++] = loss_record(
			RECORD_UNPLACED_LOSS, MAX_OF(delivery->watermark, 0), RECORD_END_OF_TIME, 0);
	} else if (message->kind == WIRE_CLOCK) {
		facts->start_ticks = message->ticks;
		facts->ticks_per_second = cursor_u64(&message->payload);
		facts->start_utc_ns = (int64_t)cursor_u64(&message->payload);
		facts->has_start_utc = true;
	}
}

struct ilmap_error *deliver(struct delivery *delivery, struct cursor *output)
{
	struct batch batch;
	do {
		batch.count = 0;
		for (struct wire_message message; batch.count < BATCH_SIZE && wire_next(output, &message);)
			add_message(delivery, &message, &batch);
		TRY(delivery->sink->push(delivery->sink, batch.records, batch.count));
	} while (batch.count == BATCH_SIZE);
	return NULL;
}

struct ilmap_error *deliver_watermark(struct delivery *delivery, int64_t time)
{
	if (time <= delivery->watermark)
		return NULL;
	delivery->watermark = time;
	return delivery->sink->push(delivery->sink, &(struct record){.kind = RECORD_WATERMARK, .time = time},
				    1);
}

struct ilmap_error *delivery_finish(const struct delivery *delivery)
{
	struct record_sink *sink = delivery->sink;
	if (!sink->facts.events)
		return sink->warn(sink, "empty_trace", "the LTTng trace has no user-space event");
	if (!delivery->saw_method)
		return sink->warn(sink, "no_method_events", "the LTTng trace has no method event");
	if (!delivery->saw_map)
		TRY(sink->warn(sink, "no_map_events", "the LTTng trace has methods but no IL maps"));
	if (delivery->saw_no_pid)
		TRY(sink->warn(sink, "no_pid_context",
			       "the events name no process, so all are taken to be of one: record with `lttng "
			       "add-context -u -t vpid -t vtid`"));
	return NULL;
}

struct verdict verdict_of(struct cursor output)
{
	struct verdict verdict = {.last = WIRE_EVENT};
	for (struct wire_message message; wire_next(&output, &message);) {
		verdict.opened |= message.kind == WIRE_OPENED;
		verdict.latest_ticks = MAX_OF(verdict.latest_ticks, message.ticks);
		verdict.packets += message.kind == WIRE_PACKET_END;
		if (message.kind >= WIRE_DONE) {
			verdict.last = message.kind;
			verdict.reason = message.payload;
		}
	}
	return verdict;
}
