#include "consumer/symbols/files/image_bytes.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/array.h"
#include "consumer/symbols/files/file_view.h"

#define INFLATED_LIMIT GIB
#define INFLATE_STEP MIB

struct ilmap_error *image_bytes_open(const char *path, struct image_bytes *ret)
{
	*ret = (struct image_bytes){0};
	TRY(file_view_open(path, &ret->file));
	ret->view = ret->file;
	return NULL;
}

struct ilmap_error *image_bytes_copy(const void *bytes, size_t size, struct image_bytes *ret)
{
	struct bytes copy = {0};
	if (!ARRAY_APPEND(&copy, bytes, size))
		return error_no_memory();
	*ret = (struct image_bytes){.view = view_over(copy.items, size), .memory = copy.items};
	return NULL;
}

struct ilmap_error *image_bytes_inflate(struct cursor deflated, uint64_t size, struct image_bytes *ret)
{
	if (size > INFLATED_LIMIT || cursor_left(&deflated) > INFLATED_LIMIT)
		return error_new(ERROR_LIMIT, "compressed data larger than 1 GiB");
	z_stream stream = {.next_in = deflated.pos, .avail_in = (uInt)cursor_left(&deflated)};
	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		return error_no_memory();
	CLEANUP(array_deinit) struct bytes out = {0};
	int status = Z_OK;
	while (status == Z_OK && out.count <= size) {
		stream.avail_out = (uInt)MIN_OF(INFLATE_STEP, size + 1 - out.count);
		if (!ARRAY_RESERVE(&out, stream.avail_out)) {
			status = Z_MEM_ERROR;
			break;
		}
		stream.next_out = out.items + out.count;
		status = inflate(&stream, Z_NO_FLUSH);
		out.count = stream.total_out;
	}
	inflateEnd(&stream);
	if (status == Z_MEM_ERROR)
		return error_no_memory();
	if (status != Z_STREAM_END || out.count != size)
		return error_new(ERROR_FORMAT, "the compressed data is damaged");
	*ret = (struct image_bytes){.view = view_over(out.items, out.count)};
	ret->memory = TAKE(out.items);
	return NULL;
}

void image_bytes_deinit(struct image_bytes *bytes)
{
	file_view_close(&bytes->file);
	free(TAKE(bytes->memory));
}
