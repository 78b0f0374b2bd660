// The streaming form: the steps of a block format, run on the caller's thread as bytes come.
#include <ilmap/stream.h>

#include "consumer/input/formats.h"
#include "consumer/options.h"
#include "consumer/tables/join/join.h"
#include "consumer/tables/tables.h"

// A large feed is taken in slices, so that it is forgotten as it goes.
#define SLICE_SIZE (256 * KIB)
// Every block format shows itself within this many bytes.
enum {
	BYTES_TO_RECOGNISE = 128
};

struct ilmap_stream {
	int64_t forget_after_ns;
	struct ilmap *map;
	struct join *join;
	const struct block_format *format; // NULL until the first bytes have come.
	void *reader, *batch;
	struct bytes pending;
	uint64_t offset; // Of the first pending byte.
	bool closed;	 // By the finish or by an error.
};

DEFINE_GUARD(struct ilmap_stream, ilmap_stream_destroy)

struct ilmap_error *ilmap_stream_create(const struct ilmap_stream_options *given, struct ilmap_stream **ret)
{
	struct ilmap_stream_options options = OPTIONS_FROM(struct ilmap_stream_options, given);
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *stream = calloc(1, sizeof(*stream));
	if (!stream)
		return error_no_memory();
	stream->forget_after_ns = options.forget_after_ns;
	TRY(tables_create(&stream->map));
	struct join_options join_options = {
		.prompt = true, .changed = options.changed, .context = options.context};
	TRY(join_create(stream->map, join_options, &stream->join));
	*ret = TAKE(stream);
	return NULL;
}

void ilmap_stream_destroy(struct ilmap_stream *stream)
{
	if (!stream)
		return;
	if (stream->batch)
		stream->format->batch_deinit(stream->batch);
	if (stream->reader)
		stream->format->destroy(stream->reader);
	free(stream->batch);
	array_deinit(&stream->pending);
	join_destroy(stream->join);
	ilmap_close(stream->map);
	free(stream);
}

static struct ilmap_error *start_reader(struct ilmap_stream *stream)
{
	if (!(stream->batch = calloc(1, stream->format->batch_size)))
		return error_no_memory();
	return stream->format->create(join_sink(stream->join), &stream->reader);
}

static struct ilmap_error *read_pending(struct ilmap_stream *stream, bool last)
{
	struct bytes *pending = &stream->pending;
	if (!stream->format && pending->count < BYTES_TO_RECOGNISE && !last)
		return NULL;
	if (!stream->format) {
		const struct input_format *input = format_of_bytes(pending->items, pending->count);
		if (!input || !input->blocks)
			return error_new(ERROR_FORMAT, "the stream is neither nettrace nor netperf");
		stream->format = input->blocks;
		TRY(start_reader(stream));
	}
	struct piece piece = {
		.bytes = pending->items, .size = pending->count, .offset = stream->offset, .last = last};
	size_t consumed = 0;
	TRY(stream->format->frame(stream->reader, stream->batch, piece, &consumed));
	TRY(stream->format->decode(stream->batch));
	TRY(stream->format->emit(stream->reader, stream->batch));
	stream->offset += consumed;
	pending->count -= consumed;
	if (consumed)
		memmove(pending->items, pending->items + consumed, pending->count);
	return NULL;
}

// An error leaves the stream closed.
static struct ilmap_error *close_for_call(struct ilmap_stream *stream)
{
	if (stream->closed)
		return error_new(ERROR_ARGUMENT, "the stream has finished or failed");
	stream->closed = true;
	return NULL;
}

struct ilmap_error *ilmap_stream_feed(struct ilmap_stream *stream, const void *bytes, size_t size)
{
	TRY(close_for_call(stream));
	for (size_t done = 0; done < size; done += SLICE_SIZE) {
		size_t slice = MIN_OF(size - done, SLICE_SIZE);
		if (!ARRAY_APPEND(&stream->pending, (const uint8_t *)bytes + done, slice))
			return error_no_memory();
		TRY(read_pending(stream, false));
		if (stream->forget_after_ns > 0 && join_should_forget(stream->join))
			TRY(join_forget(stream->join, stream->forget_after_ns));
	}
	join_publish(stream->join);
	stream->closed = false;
	return NULL;
}

struct ilmap_error *ilmap_stream_finish(struct ilmap_stream *stream)
{
	TRY(close_for_call(stream));
	TRY(read_pending(stream, true));
	TRY(join_finish(stream->join));
	join_destroy(TAKE(stream->join));
	return NULL;
}

int64_t ilmap_stream_complete_until(const struct ilmap_stream *stream)
{
	const struct ilmap_trace *trace = &stream->map->trace;
	return stream->join || trace->cut_ns != ILMAP_NO_TIME ? trace->cut_ns : trace->end_ns;
}

const struct ilmap *ilmap_stream_tables(const struct ilmap_stream *stream)
{
	return stream->map;
}
