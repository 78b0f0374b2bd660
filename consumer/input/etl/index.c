#include "base/pipeline.h"
#include "base/sort.h"
#include "consumer/input/etl/recording.h"

enum {
	MAX_EXPANSION = 1000,
	BUFFERS_PER_POLL = 1024,
};

// So much is searched at a time for the next buffer after damage.
#define SEARCH_WINDOW (4 * KIB)

// Enough for most logs, which then need no temporary file.
#define HELD_LIMIT (8 * MIB)

// What to do with the bytes at a file's offset.
struct step {
	struct etl_buffer buffer;
	uint32_t size; // 0 at the end.
	bool is_buffer;
};

// A log of fixed size is made in advance, and stays blank where nothing was written.
static bool is_blank(const uint8_t *header)
{
	static const uint8_t blank[ETL_BUFFER_HEADER_SIZE];
	return memcmp(header, blank, sizeof(blank)) == 0;
}

static bool is_buffer(const struct etl_logfile *logfile, const struct etl_buffer *buffer)
{
	if (buffer->size <= logfile->buffer_size)
		return buffer->size >= ETL_BUFFER_HEADER_SIZE;
	// Compression can make a full buffer a little longer.
	return !logfile->fixed_size && etl_buffer_filled_is_sane(buffer) &&
	       buffer->size <= MIN_OF(2 * (size_t)buffer->filled, RECORD_BLOCK_LIMIT);
}

// Takes a header, or a window while the file is `searching`; fewer bytes only at its end.
static struct step plan_step(struct etl_file *file, const uint8_t *bytes, size_t size)
{
	const struct etl_logfile *logfile = &file->logfile;
	if (size < ETL_BUFFER_HEADER_SIZE) {
		file->cut = size > 0 && !file->searching;
		return (struct step){0};
	}
	size_t skipped = file->searching ? etl_buffer_find(logfile, bytes, size) : 0;
	if (skipped)
		return (struct step){.size = (uint32_t)skipped};
	struct etl_buffer buffer = etl_buffer_decode(bytes);
	if (is_buffer(logfile, &buffer)) {
		file->searching = false;
		return (struct step){.buffer = buffer, .size = buffer.size, .is_buffer = true};
	}
	if (!is_blank(bytes) && !file->bad_headers++)
		file->first_bad_header = file->offset;
	file->searching = !logfile->fixed_size;
	return (struct step){.size = logfile->fixed_size ? logfile->buffer_size : 1};
}

// `bytes` are at least the start of a buffer that is known to be whole. The slot is left zeroed if it is empty.
static struct ilmap_error *accept_buffer(struct etl_file *file, struct etl_buffer buffer, const uint8_t *bytes,
					 struct etl_slot *ret)
{
	if ((buffer.flags & ETL_BUFFER_COMPRESSED) && file->logfile.unsupported_compression)
		return error_new(ERROR_UNSUPPORTED,
				 "this ETW log is compressed with %s, and only plain XPRESS can be read; "
				 "expand it on Windows with `xperf -merge IN.etl OUT.etl`",
				 file->logfile.unsupported_compression);
	file->buffers++;
	file->flags |= buffer.flags;
	file->highest_sequence = MAX_OF(file->highest_sequence, buffer.sequence);
	file->expanded_size += etl_buffer_filled_is_sane(&buffer) ? buffer.filled : 0;
	if (file->expanded_size > GIB && file->expanded_size / MAX_EXPANSION > file->offset)
		return error_new(ERROR_LIMIT, "its buffers expand more than %d-fold, past 1 GiB",
				 MAX_EXPANSION);
	*ret = (struct etl_slot){0};
	if (buffer.filled != ETL_BUFFER_HEADER_SIZE) {
		*ret = (struct etl_slot){.buffer = buffer, .offset = file->offset};
		etl_buffer_first_ticks(&buffer, bytes, ETL_BUFFER_PROBE_SIZE, &ret->ticks);
	}
	return NULL;
}

struct ilmap_error *etl_index_file(struct etl_recording *recording, uint32_t number)
{
	struct etl_file *file = &recording->files.items[number];
	struct source *source = file->source;
	for (uint64_t steps = 1; !recording->reading->stopped; steps++) {
		uint8_t probe[SEARCH_WINDOW];
		size_t wanted = file->searching ? SEARCH_WINDOW : ETL_BUFFER_PROBE_SIZE, got;
		TRY(source->read_at(source, probe, MIN_OF(wanted, source->size - file->offset), file->offset,
				    &got));
		struct step step = plan_step(file, probe, got);
		if (!step.size || step.size > source->size - file->offset) {
			file->cut |= step.is_buffer;
			break;
		}
		struct etl_slot slot = {0};
		if (step.is_buffer)
			TRY(accept_buffer(file, step.buffer, probe, &slot));
		slot.file = number;
		if (slot.buffer.size && !ARRAY_PUSH(&recording->slots, slot))
			return error_no_memory();
		file->offset += step.size;
		if (steps % BUFFERS_PER_POLL == 0)
			TRY(reading_poll(recording->reading));
	}
	return NULL;
}

struct stream_piece {
	struct bytes bytes; // The buffers of `slots`, end to end.
	ARRAY(struct etl_slot) slots;
	struct etl_scratch scratch;
};

struct stream_job {
	struct etl_recording *recording;
	uint32_t file;
	struct source *stream;
	struct bytes unread; // What a search read too far.
	struct stream_piece pieces[PIPELINE_SLOTS];
};

// Reads until there are `total` bytes. Grows only as they arrive, since that number comes from the input.
static struct ilmap_error *read_up_to(struct source *stream, struct bytes *bytes, size_t total)
{
	for (size_t got = ETL_PIECE_SIZE; bytes->count < total && got == ETL_PIECE_SIZE; bytes->count += got) {
		size_t wanted = MIN_OF(total - bytes->count, ETL_PIECE_SIZE);
		if (!ARRAY_RESERVE(bytes, wanted))
			return error_no_memory();
		TRY(source_read(stream, bytes->items + bytes->count, wanted, &got));
	}
	return NULL;
}

static struct ilmap_error *take_buffer(struct stream_job *job, struct etl_file *file,
				       struct stream_piece *piece)
{
	struct bytes *bytes = &piece->bytes;
	size_t start = bytes->count;
	if (!ARRAY_APPEND(bytes, job->unread.items, job->unread.count))
		return error_no_memory();
	TRY(read_up_to(job->stream, bytes, start + (file->searching ? SEARCH_WINDOW : ETL_BUFFER_HEADER_SIZE)));
	struct step step = plan_step(file, bytes->items + start, bytes->count - start);
	size_t end = start + step.size;
	TRY(read_up_to(job->stream, bytes, end));
	if (!step.size || bytes->count < end) {
		file->cut |= step.is_buffer;
		file->ended = true;
		return NULL;
	}
	job->unread.count = 0;
	if (!ARRAY_APPEND(&job->unread, bytes->items + end, bytes->count - end))
		return error_no_memory();
	struct etl_slot slot = {0};
	if (step.is_buffer)
		TRY(accept_buffer(file, step.buffer, bytes->items + start, &slot));
	slot.file = job->file;
	file->offset += step.size;
	bytes->count = start + slot.buffer.size;
	return !slot.buffer.size || ARRAY_PUSH(&piece->slots, slot) ? NULL : error_no_memory();
}

static struct ilmap_error *take_piece(void *context, unsigned place, bool *last)
{
	struct stream_job *job = context;
	struct stream_piece *piece = &job->pieces[place];
	struct etl_file *file = &job->recording->files.items[job->file];
	piece->bytes.count = 0;
	for (uint64_t before = file->expanded_size;
	     !file->ended && MAX_OF(file->expanded_size - before, piece->bytes.count) < ETL_PIECE_SIZE;)
		TRY(take_buffer(job, file, piece));
	*last = file->ended;
	return NULL;
}

static struct ilmap_error *sift_piece(void *context, unsigned place)
{
	struct stream_job *job = context;
	struct stream_piece *piece = &job->pieces[place];
	const uint8_t *bytes = piece->bytes.items;
	ARRAY_FOREACH (slot, &piece->slots) {
		slot->run = etl_sift(&slot->buffer, bytes, job->recording->reading->sink, &piece->scratch);
		if (!slot->run)
			return error_no_memory();
		bytes += slot->buffer.size;
	}
	return NULL;
}

static struct ilmap_error *hold_or_spool(struct etl_recording *recording, struct etl_slot *slot)
{
	if (!slot->run->count || recording->held_size + slot->run->size <= HELD_LIMIT) {
		recording->held_size += slot->run->size;
		return NULL;
	}
	CLEANUP(freep) struct etl_run *run = TAKE(slot->run);
	slot->spool_offset = recording->spool.size;
	slot->spooled_size = (uint32_t)run->size;
	return spool_append(&recording->spool, run, run->size);
}

static struct ilmap_error *keep_piece(void *context, unsigned place)
{
	struct stream_job *job = context;
	struct stream_piece *piece = &job->pieces[place];
	ARRAY_FOREACH (slot, &piece->slots)
		TRY(hold_or_spool(job->recording, slot));
	if (!ARRAY_APPEND(&job->recording->slots, piece->slots.items, piece->slots.count))
		return error_no_memory();
	piece->slots.count = 0;
	return NULL;
}

static void stream_job_deinit(struct stream_job *job)
{
	array_deinit(&job->unread);
	for (struct stream_piece *piece = job->pieces; piece < job->pieces + COUNT_OF(job->pieces); piece++) {
		ARRAY_FOREACH (slot, &piece->slots)
			free(slot->run);
		array_deinit(&piece->slots);
		array_deinit(&piece->bytes);
		etl_scratch_deinit(&piece->scratch);
	}
}

struct ilmap_error *etl_index_stream(struct etl_recording *recording, uint32_t file, struct source *stream)
{
	CLEANUP(stream_job_deinit)
	struct stream_job job = {.recording = recording, .file = file, .stream = stream};
	return pipeline_run(&(struct pipeline){
		.take = take_piece,
		.work = sift_piece,
		.commit = keep_piece,
		.context = &job,
		.threads = recording->reading->options.threads,
		.solo_pieces = ETL_SOLO_PIECES,
	});
}

static uint64_t sequence_of(const struct etl_slot *slot)
{
	return slot->buffer.sequence;
}

static uint64_t cpu_of(const struct etl_slot *slot)
{
	return (uint64_t)slot->file << 16 | slot->buffer.cpu;
}

static uint64_t ticks_of(const struct etl_slot *slot)
{
	return slot->ticks;
}

static bool sort_slots(struct sort_item *order, size_t count, uint64_t (*key)(const struct etl_slot *))
{
	for (size_t i = 0; i < count; i++)
		order[i].key = key(order[i].pointer);
	return sort_by_key(order, count);
}

// In `order`, each CPU's buffers stand together as they were written. One whose first record is unreadable
// starts no earlier than the one before it.
static void bound_times(const struct etl_recording *recording, const struct sort_item *order, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct etl_slot *slot = order[i].pointer;
		uint64_t next =
			i + 1 < count && order[i + 1].key == order[i].key ? ticks_of(order[i + 1].pointer) : 0;
		slot->next_ticks = next && next >= slot->ticks ? next : UINT64_MAX;
		if (!slot->ticks)
			slot->ticks = i && order[i - 1].key == order[i].key
					      ? ticks_of(order[i - 1].pointer)
					      : recording->files.items[slot->file].logfile.start_ticks;
	}
}

static bool sort_index(struct etl_recording *recording, struct sort_item *order, struct etl_slot *copy)
{
	size_t count = recording->slots.count;
	memcpy(copy, recording->slots.items, count * sizeof(*copy));
	for (size_t i = 0; i < count; i++)
		order[i].pointer = &copy[i];
	// By sequence number, not by offset, since a circular log wraps.
	if (!sort_slots(order, count, sequence_of) || !sort_slots(order, count, cpu_of))
		return false;
	bound_times(recording, order, count);
	if (!sort_slots(order, count, ticks_of))
		return false;
	for (size_t i = 0; i < count; i++)
		recording->slots.items[i] = *(struct etl_slot *)order[i].pointer;
	return true;
}

struct ilmap_error *etl_index_sort(struct etl_recording *recording)
{
	if (!recording->slots.count)
		return NULL;
	struct sort_item *order = calloc(recording->slots.count, sizeof(*order));
	struct etl_slot *copy = calloc(recording->slots.count, sizeof(*copy));
	bool sorted = order && copy && sort_index(recording, order, copy);
	free(order);
	free(copy);
	return sorted ? NULL : error_no_memory();
}
