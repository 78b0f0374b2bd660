#include "consumer/input/ctf/stored.h"

#include <inttypes.h>

#include "base/pipeline.h"
#include "consumer/input/ctf/job.h"

enum {
	// With more, workers only wait for the one thread that builds the tables, and hold memory meanwhile.
	USEFUL_WORKERS = 4,
	// How often the job of a failed worker is halved, in all, to find the packets at fault.
	SPLIT_BUDGET = 200,
};

struct run {
	struct reading *reading;
	struct ctf_catalog *catalog;
	struct delivery delivery;
	struct jobs jobs;
	size_t started, delivered;
	// Job n has worker n modulo `window`. One more than run at once, so that none waits for a slower one.
	struct worker workers[USEFUL_WORKERS + 1];
	size_t window;
	unsigned splits;
};

static void run_deinit(struct run *run)
{
	for (size_t i = 0; i < COUNT_OF(run->workers); i++)
		worker_deinit(&run->workers[i]);
	array_deinit(&run->jobs);
}

static struct worker *worker_of(struct run *run, size_t job)
{
	return &run->workers[job % MAX_OF(run->window, 1)];
}

static struct ilmap_error *deliver_output(struct run *run, struct job job, struct cursor output)
{
	run->delivery.pointer_size = job.packets->file->trace->metadata.layout.long_size;
	run->reading->bytes_done += job_size(job);
	return deliver(&run->delivery, &output);
}

// Bytes that are no events soon give a time outside their packet, and the damage may have begun in the event
// before that, or before the one on which the worker failed.
static struct cursor events_before_damage(struct cursor output, const struct ctf_packet *packet)
{
	struct cursor trusted = {.pos = output.pos, .end = output.pos};
	const uint8_t *start = output.pos;
	for (struct wire_message message; wire_next(&output, &message); start = output.pos) {
		if (message.kind != WIRE_EVENT)
			continue;
		if (packet->begin < packet->end &&
		    (message.ticks < packet->begin || message.ticks > packet->end))
			break;
		trusted.end = start;
	}
	return trusted;
}

// Keeps the events before the fault, and reports the rest of the job as lost.
static struct ilmap_error *deliver_partly(struct run *run, struct job job, struct cursor output,
					  const char *reason)
{
	struct record_sink *sink = run->reading->sink;
	int64_t begin = trace_time(&sink->facts, job.packets->header.begin), end = begin;
	for (size_t i = 0; i < job.count; i++)
		end = MAX_OF(end, trace_time(&sink->facts, job.packets[i].header.end));
	run->delivery.latest = begin;
	if (job.count == 1 && !job.packets->cut)
		output = events_before_damage(output, &job.packets->header);
	TRY(deliver_output(run, job, output));
	int64_t from = job.count == 1 ? MIN_OF(run->delivery.latest, end) : begin;
	// Of several packets, some events are there and others are not.
	enum record_kind kind = job.count == 1 ? RECORD_CPU_LOSS : RECORD_LOSS;
	TRY(ctf_push_loss(sink, kind, MAX_OF(from, run->delivery.watermark), end, 0));
	if (job.packets->cut)
		return NULL;
	sink->facts.damaged = true;
	return sink->warn(sink, "damaged", "%s: the packet at byte %" PRIu64 "%s is damaged: %s",
			  job.packets->file->name, job.packets->offset,
			  job.count == 1 ? "" : ", or a later one,", reason);
}

static struct ilmap_error *settle(struct run *run, struct job job, struct worker *worker);

static struct ilmap_error *run_alone(struct run *run, struct job job, struct worker *worker)
{
	TRY(job_start(job, run->reading, run->catalog, worker));
	while (worker->pid)
		TRY(workers_wait(worker, 1, run->reading));
	return NULL;
}

static struct ilmap_error *retry(struct run *run, struct job job, struct worker *worker)
{
	TRY(run_alone(run, job, worker));
	return settle(run, job, worker);
}

// libbabeltrace2 looks into packets while it opens a trace, so only a try without them shows what is at fault.
static struct ilmap_error *metadata_opens(struct run *run, struct job job, bool *ret)
{
	CLEANUP(worker_deinit) struct worker worker = {0};
	TRY(run_alone(run, (struct job){job.packets, 0}, &worker));
	*ret = verdict_of(worker_output(&worker)).opened;
	return NULL;
}

// Damage can decode without an error, but it makes the short timestamps wrap. Old tracers end a packet a moment
// too early, and a packet that was never closed has no end.
static bool ends_in_time(struct job job, uint64_t latest_ticks)
{
	uint64_t second = job.packets->file->trace->metadata.ticks_per_second;
	for (size_t i = 0; i < job.count; i++) {
		const struct ctf_packet *packet = &job.packets[i].header;
		if (packet->end == packet->begin || latest_ticks <= packet->end ||
		    latest_ticks - packet->end <= second)
			return true;
	}
	return false;
}

// Takes the output of a worker that has ended.
static struct ilmap_error *settle(struct run *run, struct job job, struct worker *worker)
{
	struct verdict verdict = verdict_of(worker_output(worker));
	if (verdict.last == WIRE_DONE && verdict.packets == job.count && !job.packets->cut &&
	    ends_in_time(job, verdict.latest_ticks))
		return deliver_output(run, job, worker_output(worker));

	// The fault is then the metadata's, and every other job would take as long.
	if (worker_ran_out_of_time(worker))
		return error_new(ERROR_LIMIT, "%s: the worker ran out of time", job.packets->file->trace->name);
	CLEANUP(freep) char *reason = worker_failure(worker, verdict);
	if (!reason)
		return error_no_memory();
	bool packet_at_fault = verdict.last != WIRE_CANNOT_OPEN;
	if (!verdict.opened)
		TRY(metadata_opens(run, job, &packet_at_fault));
	if (!packet_at_fault)
		return error_new(ERROR_FORMAT, "%s: cannot open the trace: %s", job.packets->file->trace->name,
				 reason);
	if (job.count == 1 || run->splits == SPLIT_BUDGET)
		return deliver_partly(run, job, worker_output(worker), reason);
	run->splits++;
	size_t half = job.count / 2;
	TRY(retry(run, (struct job){job.packets, half}, worker));
	return retry(run, (struct job){job.packets + half, job.count - half}, worker);
}

static struct ilmap_error *start_jobs(struct run *run)
{
	size_t running = 0;
	for (size_t i = 0; i < run->window; i++)
		running += run->workers[i].pid != 0;
	size_t end = MIN_OF(run->jobs.count, run->delivered + run->window);
	for (; run->started < end && running < run->window - 1; run->started++, running++)
		TRY(job_start(run->jobs.items[run->started], run->reading, run->catalog,
			      worker_of(run, run->started)));
	return NULL;
}

// No event of a later job is earlier than the first packet of the next.
static struct ilmap_error *deliver_next(struct run *run, struct worker *worker)
{
	TRY(settle(run, run->jobs.items[run->delivered++], worker));
	if (run->delivered == run->jobs.count)
		return NULL;
	uint64_t begin = run->jobs.items[run->delivered].packets->header.begin;
	return deliver_watermark(&run->delivery, trace_time(&run->reading->sink->facts, begin));
}

static struct ilmap_error *run_jobs(struct run *run)
{
	struct reading *reading = run->reading;
	while (run->delivered < run->jobs.count && !reading->stopped) {
		TRY(start_jobs(run));
		struct worker *next = worker_of(run, run->delivered);
		TRY(next->pid ? workers_wait(run->workers, run->window, reading) : deliver_next(run, next));
	}
	if (run->delivered == run->jobs.count)
		return NULL;
	reading->sink->facts.cut = true;
	return reading->sink->warn(reading->sink, "cut", "the reading was stopped before the end of the trace");
}

struct ilmap_error *ctf_read_stored(struct reading *reading, struct ctf_catalog *catalog)
{
	TRY(ctf_catalog_check(catalog));
	size_t workers = pipeline_threads(reading->options.threads);
	CLEANUP(ctf_index_deinit) struct ctf_index index = {0};
	CLEANUP(run_deinit)
	struct run run = {
		.reading = reading, .catalog = catalog, .window = MIN_OF(workers, USEFUL_WORKERS) + 1};
	delivery_init(&run.delivery, reading->sink);
	TRY(ctf_index_build(reading, catalog, &index));
	TRY(jobs_plan(&index, &run.jobs));
	reading->bytes_done = 0;
	reading->bytes_total = job_size((struct job){index.packets.items, index.packets.count});
	TRY(run_jobs(&run));
	return delivery_finish(&run.delivery);
}
