#include <inttypes.h>
#include <stdatomic.h>

#include "base/pipeline.h"
#include "base/text.h"
#include "consumer/input/etl/recording.h"
#include "parsers/etl/merge.h"

// The merge stays so many bytes of buffers behind, in case a buffer's first record is not quite its earliest.
#define MERGE_LAG (2 * MIB)

struct piece_of_index {
	struct etl_slot *first, *end;
	struct bytes bytes;
	struct etl_scratch scratch;
};

struct replay {
	struct etl_recording *recording;
	struct etl_merge *merge;
	struct etl_slot *next;	  // To take.
	struct etl_slot *settled; // Events before this one's first can be passed on.
	uint64_t lag;		  // Bytes from there to the last buffer that was merged.
	atomic_bool stopped;
	struct piece_of_index pieces[PIPELINE_SLOTS];
};

static void replay_deinit(struct replay *replay)
{
	etl_merge_destroy(replay->merge);
	for (size_t i = 0; i < COUNT_OF(replay->pieces); i++) {
		array_deinit(&replay->pieces[i].bytes);
		etl_scratch_deinit(&replay->pieces[i].scratch);
	}
}

static struct ilmap_error *push_unplaced_loss(struct record_sink *sink, uint64_t count)
{
	struct record loss = {
		.kind = RECORD_UNPLACED_LOSS,
		.pid = RECORD_NO_PID,
		.thread = RECORD_NO_THREAD,
		.until = RECORD_END_OF_TIME,
		.count = count,
	};
	return sink->push(sink, &loss, 1);
}

static struct ilmap_error *report_session_losses(struct record_sink *sink, const struct etl_file *file)
{
	const struct etl_logfile *logfile = &file->logfile;
	if (logfile->events_lost || logfile->buffers_lost) {
		TRY(sink->warn(sink, "session_loss",
			       "%sETW lost %" PRIu32 " events and %" PRIu32
			       " buffers, and does not say when; record with more or larger buffers",
			       file->prefix, logfile->events_lost, logfile->buffers_lost));
		return push_unplaced_loss(sink, logfile->events_lost);
	}
	if (file->flags & (ETL_BUFFER_EVENTS_LOST | ETL_BUFFER_BUFFER_LOST)) {
		TRY(sink->warn(sink, "session_loss",
			       "%sETW marked buffers as following lost events, but counted none",
			       file->prefix));
		return push_unplaced_loss(sink, 0);
	}
	return NULL;
}

// A missing buffer may hold events of any time, since each CPU fills its own at its own pace.
static struct ilmap_error *report_missing_buffers(struct record_sink *sink, const struct etl_file *file)
{
	bool circular = file->logfile.mode & ETL_MODE_CIRCULAR;
	uint64_t written = file->logfile.buffers_written;
	if (file->bad_headers) {
		sink->facts.damaged = true;
		TRY(sink->warn(sink, "damaged",
			       "%sbyte %" PRIu64 ": a buffer's header is damaged, so it was skipped",
			       file->prefix, file->first_bad_header));
	}
	if (file->cut || (!circular && !file->bad_headers && file->buffers < written)) {
		sink->facts.cut = true;
		TRY(sink->warn(sink, "cut",
			       "%sthe log is cut off after byte %" PRIu64 "; its %" PRIu64
			       " whole buffers were read",
			       file->prefix, file->offset, file->buffers));
	} else if (circular && !file->bad_headers && file->buffers < MAX_OF(written, file->highest_sequence)) {
		TRY(sink->warn(sink, "overwritten",
			       "%sthe circular log has wrapped, so its oldest events are gone", file->prefix));
	} else if (!file->bad_headers) {
		return NULL;
	}
	return push_unplaced_loss(sink, 0);
}

static const char *prefix_of(struct etl_recording *recording, const struct etl_file *file)
{
	return recording->files.count > 1 ? arena_printf(&recording->names, "%s: ", path_base_name(file->name))
					  : "";
}

static struct ilmap_error *describe_recording(struct etl_recording *recording)
{
	struct record_sink *sink = recording->reading->sink;
	const struct etl_logfile *first = &recording->files.items[0].logfile;
	ARRAY_FOREACH (file, &recording->files) {
		if (file->logfile.start_ticks < first->start_ticks)
			first = &file->logfile;
	}
	sink->facts.format = "etl";
	sink->facts.os = "windows";
	sink->facts.arch = first->arch;
	sink->facts.start_ticks = first->start_ticks;
	sink->facts.ticks_per_second = first->ticks_per_second;
	sink->facts.has_start_utc = etl_utc_ns(first->start_time, &sink->facts.start_utc_ns);
	ARRAY_FOREACH (file, &recording->files) {
		if (!(file->prefix = prefix_of(recording, file)))
			return error_no_memory();
		TRY(report_session_losses(sink, file));
		TRY(report_missing_buffers(sink, file));
	}
	return NULL;
}

static size_t weight_of(const struct etl_slot *slot)
{
	return MIN_OF(MAX_OF(slot->buffer.filled, slot->buffer.size), MERGE_LAG);
}

static struct ilmap_error *take_slots(void *context, unsigned place, bool *last)
{
	struct replay *replay = context;
	const struct etl_slot *end = replay->recording->slots.items + replay->recording->slots.count;
	replay->pieces[place].first = replay->next;
	bool stopped = false;
	for (size_t size = 0; size < ETL_PIECE_SIZE && replay->next < end; replay->next++) {
		// A request to stop ends the input, but what a stream gave before it still counts.
		if ((stopped = replay->stopped && replay->recording->files.items[replay->next->file].source))
			break;
		size += weight_of(replay->next);
	}
	replay->pieces[place].end = replay->next;
	*last = replay->next == end || stopped;
	return NULL;
}

static struct ilmap_error *unspool(const struct spool *spool, struct etl_slot *slot)
{
	if (!(slot->run = malloc(slot->spooled_size)))
		return error_no_memory();
	TRY(spool_read(spool, slot->run, slot->spooled_size, slot->spool_offset));
	etl_run_relocate(slot->run);
	return NULL;
}

static struct ilmap_error *read_and_sift(const struct etl_recording *recording, struct piece_of_index *piece,
					 struct etl_slot *slot)
{
	struct source *source = recording->files.items[slot->file].source;
	size_t got;
	if (!ARRAY_RESERVE(&piece->bytes, slot->buffer.size))
		return error_no_memory();
	TRY(source->read_at(source, piece->bytes.items, slot->buffer.size, slot->offset, &got));
	if (got < slot->buffer.size)
		return error_new(ERROR_FORMAT, "the log shrank while it was read");
	slot->run = etl_sift(&slot->buffer, piece->bytes.items, recording->reading->sink, &piece->scratch);
	return slot->run ? NULL : error_no_memory();
}

static struct ilmap_error *sift_slots(void *context, unsigned place)
{
	struct replay *replay = context;
	struct piece_of_index *piece = &replay->pieces[place];
	for (struct etl_slot *slot = piece->first; slot < piece->end; slot++) {
		if (slot->spooled_size)
			TRY(unspool(&replay->recording->spool, slot));
		else if (!slot->run)
			TRY(read_and_sift(replay->recording, piece, slot));
	}
	return NULL;
}

static struct ilmap_error *report_damage(struct record_sink *sink, const struct etl_file *file,
					 const struct etl_slot *slot)
{
	sink->facts.damaged = true;
	TRY(sink->warn(sink, "damaged",
		       "%sbyte %" PRIu64 ": a buffer of CPU %u is damaged after %" PRIu64
		       " records; the rest of it was skipped",
		       file->prefix, slot->offset, slot->buffer.cpu, slot->run->records));
	uint64_t from = MAX_OF(slot->ticks, MIN_OF(slot->run->latest_ticks, slot->next_ticks));
	// Unplaced, because the other CPUs' events of that time are all there, and still pair.
	struct record loss = {
		.kind = RECORD_UNPLACED_LOSS,
		.pid = RECORD_NO_PID,
		.thread = RECORD_NO_THREAD,
		.time = trace_time(&sink->facts, from),
		.until = slot->next_ticks == UINT64_MAX ? RECORD_END_OF_TIME
							: trace_time(&sink->facts, slot->next_ticks),
	};
	return sink->push(sink, &loss, 1);
}

static struct ilmap_error *merge_slots(void *context, unsigned place)
{
	struct replay *replay = context;
	struct reading *reading = replay->recording->reading;
	const struct piece_of_index *piece = &replay->pieces[place];
	for (struct etl_slot *slot = piece->first; slot < piece->end; slot++) {
		const struct etl_file *file = &replay->recording->files.items[slot->file];
		if (slot->run->damaged)
			TRY(report_damage(reading->sink, file, slot));
		TRY(etl_merge_add(replay->merge, TAKE(slot->run), slot->file));
		for (replay->lag += weight_of(slot); replay->lag > MERGE_LAG; replay->settled++)
			replay->lag -= weight_of(replay->settled);
		reading->bytes_done += file->source ? slot->buffer.size : 0;
	}
	if (replay->settled > replay->recording->slots.items)
		TRY(etl_merge_advance(replay->merge, replay->settled[-1].ticks));
	TRY(reading_poll(reading));
	replay->stopped = reading->stopped;
	return NULL;
}

struct ilmap_error *etl_replay(struct etl_recording *recording)
{
	struct record_sink *sink = recording->reading->sink;
	TRY(describe_recording(recording));
	if (!recording->slots.count)
		return NULL;
	recording->reading->bytes_total = recording->reading->bytes_done;
	ARRAY_FOREACH (file, &recording->files)
		recording->reading->bytes_total += file->source ? file->offset : 0;
	CLEANUP(replay_deinit)
	struct replay replay = {
		.recording = recording,
		.merge = etl_merge_create(sink, recording->files.count),
		.next = recording->slots.items,
		.settled = recording->slots.items,
	};
	if (!replay.merge)
		return error_no_memory();
	TRY(pipeline_run(&(struct pipeline){
		.take = take_slots,
		.work = sift_slots,
		.commit = merge_slots,
		.context = &replay,
		.threads = recording->reading->options.threads,
		.solo_pieces = ETL_SOLO_PIECES,
		.caller_commits = true,
	}));
	if (replay.next < recording->slots.items + recording->slots.count) {
		sink->facts.cut = true;
		TRY(sink->warn(sink, "cut", "reading was stopped before the end of the log"));
	}
	return etl_merge_finish(replay.merge);
}
