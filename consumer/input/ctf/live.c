#include "consumer/input/ctf/live.h"

#include "consumer/input/ctf/worker.h"

// Delivers the whole messages, and keeps the start of the next.
static struct ilmap_error *drain(struct reading *reading, struct delivery *delivery, struct bytes *output)
{
	struct cursor rest = cursor_over(output->items, output->count);
	TRY(deliver(delivery, &rest));
	if (cursor_left(&rest) == output->count)
		return NULL;
	reading->bytes_done += output->count - cursor_left(&rest);
	memmove(output->items, rest.pos, output->count = cursor_left(&rest));
	// libbabeltrace2 merges a live session's streams by time.
	return deliver_watermark(delivery, delivery->latest);
}

// What came before a failure is kept, as with a trace that is cut.
static struct ilmap_error *report_failure(struct record_sink *sink, const char *reason)
{
	if (!sink->facts.events)
		return error_new(
			ERROR_FORMAT,
			"cannot follow the live session: %s. The URL is net://RELAY[:PORT]/host/HOST/SESSION, "
			"for a session made with `lttng create --live`",
			reason);
	sink->facts.cut = true;
	return sink->warn(sink, "cut", "the live session broke off: %s", reason);
}

struct ilmap_error *ctf_read_live(struct reading *reading, const char *url)
{
	struct delivery delivery;
	delivery_init(&delivery, reading->sink);
	CLEANUP(worker_deinit) struct worker worker = {0};
	CLEANUP(freep) char *reason = NULL;
	bool done = false;
	TRY(worker_start_live(&worker, reading, url));
	while (worker.pid) {
		if (reading->stopped)
			worker_stop(&worker);
		TRY(workers_wait(&worker, 1, reading));
		struct verdict verdict = verdict_of(worker_output(&worker));
		done |= verdict.last == WIRE_DONE;
		bool failed = verdict.last > WIRE_DONE || (!worker.pid && !done && !reading->stopped);
		if (failed && !reason && !(reason = worker_failure(&worker, verdict)))
			return error_no_memory();
		TRY(drain(reading, &delivery, &worker.output));
	}
	if (reason)
		TRY(report_failure(reading->sink, reason));
	if (delivery.saw_pid_buffers)
		TRY(reading->sink->warn(
			reading->sink, "live_pid_buffers",
			"with --buffers-pid, the relay may not show a viewer all of a process that ends soon: "
			"read the trace that it has stored, or record with --buffers-uid"));
	return delivery_finish(&delivery);
}
