// Drives a block format over a source: each piece is read into its slot, decoded and emitted.
#include "base/array.h"
#include "base/pipeline.h"
#include "consumer/input/format.h"

// Small enough that a piece is still in the core's cache when it is decoded.
#define PIECE_SIZE (256 * KIB)
enum {
	PIECES_BEFORE_THREADS = 8
};

struct block_job {
	const struct block_format *format;
	struct source *source;
	void *reader;
	uint64_t offset; // Of the first byte that no piece has consumed.
	// Those bytes lie in the slot of the last piece, which keeps them until the next take.
	unsigned holder;
	size_t left_from;
	struct {
		struct bytes buffer;
		void *batch;
	} slots[PIPELINE_SLOTS];
};

static struct ilmap_error *read_piece(struct block_job *job, unsigned slot, struct piece *ret)
{
	struct bytes *buffer = &job->slots[slot].buffer, *held = &job->slots[job->holder].buffer;
	size_t left = held->count - job->left_from;
	// Reading at least as much as is left over keeps the copying linear when blocks are huge.
	size_t wanted = MAX_OF(PIECE_SIZE, left), count;
	buffer->count = 0;
	if (!ARRAY_RESERVE(buffer, ALIGN_UP(left + wanted, PIECE_SIZE)))
		return error_no_memory();
	if (left)
		memmove(buffer->items, held->items + job->left_from, left);
	TRY(source_read(job->source, buffer->items + left, wanted, &count));
	buffer->count = left + count;
	*ret = (struct piece){
		.bytes = buffer->items, .size = buffer->count, .offset = job->offset, .last = count < wanted};
	return NULL;
}

static struct ilmap_error *take(void *context, unsigned slot, bool *last)
{
	struct block_job *job = context;
	void **batch = &job->slots[slot].batch;
	if (!*batch && !(*batch = calloc(1, job->format->batch_size)))
		return error_no_memory();
	struct piece piece = {0};
	TRY(read_piece(job, slot, &piece));
	TRY(job->format->frame(job->reader, *batch, piece, &job->left_from));
	job->holder = slot;
	job->offset += job->left_from;
	*last = piece.last;
	return NULL;
}

static struct ilmap_error *work(void *context, unsigned slot)
{
	struct block_job *job = context;
	return job->format->decode(job->slots[slot].batch);
}

static struct ilmap_error *commit(void *context, unsigned slot)
{
	struct block_job *job = context;
	return job->format->emit(job->reader, job->slots[slot].batch);
}

struct ilmap_error *read_blocks(struct reading *reading, const struct block_format *format,
				struct source *source)
{
	struct block_job job = {.format = format, .source = source};
	TRY(format->create(reading->sink, &job.reader));
	struct ilmap_error *err = pipeline_run(&(struct pipeline){
		.take = take,
		.work = work,
		.commit = commit,
		.context = &job,
		.threads = reading->options.threads,
		.solo_pieces =
			source->size > 2 * PIECES_BEFORE_THREADS * PIECE_SIZE ? 0 : PIECES_BEFORE_THREADS,
		.caller_commits = true,
	});
	for (size_t i = 0; i < COUNT_OF(job.slots); i++) {
		if (job.slots[i].batch)
			format->batch_deinit(job.slots[i].batch);
		free(job.slots[i].batch);
		array_deinit(&job.slots[i].buffer);
	}
	format->destroy(job.reader);
	return err;
}
