// gzip, zstd and xz. libarchive reads them too, but when such a stream is cut it drops the up to 64 KiB that it
// has already expanded, and those are the last events of a crashed process.
#include <inttypes.h>
#include <lzma.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cursor.h"
#include "consumer/input/wrapper.h"

#define INPUT_SIZE (128 * KIB)
// A window of four times that of `xz -9`, and the decoder's own state.
#define XZ_MEMORY_LIMIT (256 * MIB + 1 * MIB)

enum outcome {
	OUTCOME_MORE,
	OUTCOME_FRAME_END, // Another frame may follow.
	OUTCOME_DAMAGED,
	OUTCOME_TOO_LARGE,
	OUTCOME_NO_MEMORY,
};

union codec_state {
	z_stream gzip;
	ZSTD_DStream *zstd;
	lzma_stream xz;
};

struct buffers {
	const uint8_t *in;
	size_t in_left;
	uint8_t *out;
	size_t out_left;
};

struct codec {
	const char *name;
	bool (*recognise)(const uint8_t *head, size_t size);
	bool (*begin)(union codec_state *state);
	enum outcome (*expand)(union codec_state *state, struct buffers *buffers);
	void (*end)(union codec_state *state);
};

static bool gzip_recognise(const uint8_t *head, size_t size)
{
	return size >= 3 && memcmp(head, "\x1f\x8b\x08", 3) == 0;
}

static bool gzip_begin(union codec_state *state)
{
	const int gzip_framing = 16;
	return inflateInit2(&state->gzip, MAX_WBITS + gzip_framing) == Z_OK;
}

static enum outcome gzip_expand(union codec_state *state, struct buffers *buffers)
{
	z_stream *z = &state->gzip;
	z->next_in = buffers->in;
	z->avail_in = (uInt)buffers->in_left;
	z->next_out = buffers->out;
	z->avail_out = (uInt)buffers->out_left;
	int status = inflate(z, Z_NO_FLUSH);
	*buffers = (struct buffers){z->next_in, z->avail_in, z->next_out, z->avail_out};
	if (status == Z_STREAM_END)
		return inflateReset(z) == Z_OK ? OUTCOME_FRAME_END : OUTCOME_DAMAGED;
	if (status == Z_MEM_ERROR)
		return OUTCOME_NO_MEMORY;
	return status == Z_OK || status == Z_BUF_ERROR ? OUTCOME_MORE : OUTCOME_DAMAGED;
}

static void gzip_end(union codec_state *state)
{
	inflateEnd(&state->gzip);
}

static bool zstd_recognise(const uint8_t *head, size_t size)
{
	uint32_t magic = size >= sizeof(magic) ? load_u32(head) : 0;
	return magic == ZSTD_MAGICNUMBER || (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool zstd_begin(union codec_state *state)
{
	return (state->zstd = ZSTD_createDStream());
}

static enum outcome zstd_expand(union codec_state *state, struct buffers *buffers)
{
	ZSTD_inBuffer in = {.src = buffers->in, .size = buffers->in_left};
	// A call that fails does not say how much it wrote, so each one takes at most a block.
	ZSTD_outBuffer out = {.dst = buffers->out,
			      .size = MIN_OF(buffers->out_left, (size_t)ZSTD_BLOCKSIZE_MAX - 1)};
	size_t status = ZSTD_decompressStream(state->zstd, &out, &in);
	*buffers = (struct buffers){buffers->in + in.pos, in.size - in.pos, buffers->out + out.pos,
				    buffers->out_left - out.pos};
	if (!ZSTD_isError(status))
		return status ? OUTCOME_MORE : OUTCOME_FRAME_END;
	if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
		return OUTCOME_TOO_LARGE;
	return ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation ? OUTCOME_NO_MEMORY : OUTCOME_DAMAGED;
}

static void zstd_end(union codec_state *state)
{
	ZSTD_freeDStream(state->zstd);
}

static bool xz_recognise(const uint8_t *head, size_t size)
{
	static const uint8_t magic[] = {0xfd, '7', 'z', 'X', 'Z', 0};
	return size >= sizeof(magic) && memcmp(head, magic, sizeof(magic)) == 0;
}

static bool xz_begin(union codec_state *state)
{
	return lzma_stream_decoder(&state->xz, XZ_MEMORY_LIMIT, 0) == LZMA_OK;
}

static enum outcome xz_expand(union codec_state *state, struct buffers *buffers)
{
	lzma_stream *z = &state->xz;
	z->next_in = buffers->in;
	z->avail_in = buffers->in_left;
	z->next_out = buffers->out;
	z->avail_out = buffers->out_left;
	lzma_ret status = lzma_code(z, LZMA_RUN);
	*buffers = (struct buffers){z->next_in, z->avail_in, z->next_out, z->avail_out};
	if (status == LZMA_STREAM_END)
		return xz_begin(state) ? OUTCOME_FRAME_END : OUTCOME_NO_MEMORY;
	if (status == LZMA_MEM_ERROR)
		return OUTCOME_NO_MEMORY;
	if (status == LZMA_MEMLIMIT_ERROR)
		return OUTCOME_TOO_LARGE;
	return status == LZMA_OK || status == LZMA_BUF_ERROR ? OUTCOME_MORE : OUTCOME_DAMAGED;
}

static void xz_end(union codec_state *state)
{
	lzma_end(&state->xz);
}

static const struct codec codecs[] = {
	{"gzip", gzip_recognise, gzip_begin, gzip_expand, gzip_end},
	{"zstd", zstd_recognise, zstd_begin, zstd_expand, zstd_end},
	{"xz", xz_recognise, xz_begin, xz_expand, xz_end},
};

struct decompressor {
	struct source source;
	struct reading *reading;
	struct source *packed;
	struct wrapper_trouble *trouble;
	const struct codec *codec;
	union codec_state state;
	struct buffers buffers;
	uint64_t packed_size; // So far.
	bool between_frames;
	uint8_t input[INPUT_SIZE];
};

// Gives false at the end of the packed bytes. Zeros between frames are padding, as a tape or `dd` leaves it.
static struct ilmap_error *refill(struct decompressor *self, bool *ret)
{
	struct buffers *buffers = &self->buffers;
	do {
		if (!buffers->in_left) {
			buffers->in = self->input;
			TRY(source_read(self->packed, self->input, sizeof(self->input), &buffers->in_left));
			self->packed_size += buffers->in_left;
		}
		*ret = buffers->in_left != 0;
		for (; self->between_frames && buffers->in_left && !*buffers->in; buffers->in++)
			buffers->in_left--;
	} while (*ret && !buffers->in_left);
	return NULL;
}

static struct ilmap_error *fill(struct source *source, void *buffer, size_t size, size_t *ret)
{
	struct decompressor *self = CONTAINER_OF(source, struct decompressor, source);
	struct buffers *buffers = &self->buffers;
	const char *name = self->codec->name;
	buffers->out = buffer;
	buffers->out_left = MIN_OF(size, GIB);
	for (*ret = 0; !*ret && !self->trouble->code;) {
		bool has_input = false;
		TRY(refill(self, &has_input));
		if (!has_input && self->between_frames)
			break;
		enum outcome outcome = self->codec->expand(&self->state, buffers);
		*ret = (size_t)(buffers->out - (uint8_t *)buffer);
		self->between_frames = outcome == OUTCOME_FRAME_END;
		uint64_t position = self->packed_size - buffers->in_left;
		if (outcome == OUTCOME_NO_MEMORY)
			return error_no_memory();
		if (outcome == OUTCOME_TOO_LARGE)
			return error_new(ERROR_LIMIT, "the %s stream needs too large a window; unpack it first",
					 name);
		if (outcome == OUTCOME_DAMAGED)
			wrapper_report(self->trouble, "damaged",
				       "the %s stream is damaged before its byte %" PRIu64, name, position);
		else if (outcome == OUTCOME_MORE && !has_input && !*ret)
			wrapper_report(self->trouble, "cut", "the %s stream is cut short at its byte %" PRIu64,
				       name, position);
	}
	return wrapper_count(self->reading, *ret);
}

static const struct codec *find_codec(const uint8_t *head, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(codecs); i++) {
		if (codecs[i].recognise(head, size))
			return &codecs[i];
	}
	return NULL;
}

static bool recognise(const uint8_t *head, size_t size)
{
	return find_codec(head, size);
}

static struct ilmap_error *unwrap(struct reading *reading, struct source *source, struct visitor *visitor,
				  struct wrapper_trouble *trouble)
{
	CLEANUP(freep) struct decompressor *self = calloc(1, sizeof(*self));
	if (!self)
		return error_no_memory();
	self->source.fill = fill;
	self->source.name = source->name;
	self->reading = reading;
	self->packed = source;
	self->trouble = trouble;
	self->codec = find_codec(source->head, source->head_size);
	if (!self->codec->begin(&self->state))
		return error_no_memory();
	struct ilmap_error *err = source_read_head(&self->source);
	if (!err)
		err = visitor->visit(visitor, &self->source);
	self->codec->end(&self->state);
	return err;
}

const struct wrapper compression_wrapper = {.recognise = recognise, .unwrap = unwrap};
