#include "consumer/answers/lines.h"

#include <errno.h>
#include <poll.h>

// About 500 addresses, whose answers then fit in the cache of a core.
#define READ_SIZE (8 * KIB)

static struct ilmap_error *read_some(int fd, void *buffer, size_t size, size_t *ret)
{
	ssize_t count;
	while ((count = read(fd, buffer, size)) < 0) {
		if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
		else if (errno != EINTR)
			return error_from_errno("cannot read the queries");
	}
	*ret = (size_t)count;
	return NULL;
}

struct ilmap_error *line_reader_fill(struct line_reader *reader)
{
	struct bytes *text = &reader->text;
	text->count = MIN_OF(text->count - reader->used, MAX_LINE_LENGTH + 1);
	if (text->count)
		memmove(text->items, text->items + reader->used, text->count);
	reader->used = 0;

	char buffer[READ_SIZE];
	size_t size = 0;
	TRY(read_some(reader->fd, buffer, sizeof(buffer), &size));
	reader->ended = !size;
	// The last line needs no line break of its own.
	if (!text_decode(&reader->decoder, buffer, size, text) || (reader->ended && !ARRAY_PUSH(text, '\n')))
		return error_no_memory();
	for (uint8_t *pos = text->items;
	     pos && (pos = memchr(pos, '\r', (size_t)(text->items + text->count - pos)));)
		*pos = '\n';
	return NULL;
}

bool line_reader_next(struct line_reader *reader, struct slice *ret)
{
	if (reader->used == reader->text.count)
		return false;
	ret->start = (const char *)reader->text.items + reader->used;
	ret->end = memchr(ret->start, '\n', reader->text.count - reader->used);
	if (ret->end)
		reader->used += (size_t)(ret->end - ret->start) + 1;
	return ret->end;
}

void line_reader_deinit(struct line_reader *reader)
{
	text_decoder_deinit(&reader->decoder);
	array_deinit(&reader->text);
}
