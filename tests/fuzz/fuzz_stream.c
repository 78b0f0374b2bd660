// An EventPipe stream gives the same result whole and in pieces. The input's size chooses theirs.
#include "tests/fuzz/tables.h"

enum {
	LARGEST_PIECE = 509
};

DEFINE_GUARD(struct ilmap_stream, ilmap_stream_destroy)

// NULL if the input is refused.
static struct ilmap_stream *read_in_pieces(const uint8_t *data, size_t size, size_t piece)
{
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *stream = NULL;
	CLEANUP(error_destroyp) struct ilmap_error *err = ilmap_stream_create(NULL, &stream);
	for (size_t done = 0; !err && done < size; done += piece) {
		if (!(err = ilmap_stream_feed(stream, data + done, MIN_OF(piece, size - done))))
			look_up_each_version(ilmap_stream_tables(stream));
	}
	return err || (err = ilmap_stream_finish(stream)) ? NULL : TAKE(stream);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(ilmap_stream_destroyp) struct ilmap_stream *whole = read_in_pieces(data, size, size);
	CLEANUP(ilmap_stream_destroyp)
	struct ilmap_stream *split = read_in_pieces(data, size, 1 + size % LARGEST_PIECE);
	require(!whole == !split);
	if (!whole)
		return 0;
	const struct ilmap *a = ilmap_stream_tables(whole), *b = ilmap_stream_tables(split);
	require(a->trace.events == b->trace.events);
	require(a->trace.complete == b->trace.complete);
	require(a->versions.count == b->versions.count);
	return 0;
}
