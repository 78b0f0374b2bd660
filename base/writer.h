// Bulk output: text gathers in memory until the owner flushes it. Running out of memory sticks, so a formatter
// checks nothing and the flush reports it. A zeroed writer is empty.
#pragma once

#include "base/array.h"
#include "base/error.h"

// A good amount to gather between flushes.
#define WRITER_FLUSH_SIZE (64 * KIB)

struct writer {
	struct bytes bytes;
	bool failed;
};

// The most that format_unsigned, format_signed and format_hex touch.
enum {
	NUMBER_ROOM = 24
};

// Unchecked formatting, into room from writer_room. Each gives the new end.
char *format_large_unsigned(char *out, uint64_t value);
// Lower case and without a prefix, padded with zeros to `min_digits`, which is 1 to 16.
char *format_hex(char *out, uint64_t value, int min_digits);

// "0000" to "9999", end to end.
extern const char four_digits[];

static inline char *format_unsigned(char *out, uint64_t value)
{
	if (value >= 10000)
		return format_large_unsigned(out, value);
	int length = 1 + (value >= 10) + (value >= 100) + (value >= 1000);
	memcpy(out, four_digits + value * 4 + 4 - length, 4);
	return out + length;
}

static inline char *format_signed(char *out, int64_t value)
{
	*out = '-';
	return format_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

#define FORMAT_LITERAL(out, literal)                                                                           \
	((char *)memcpy(out, "" literal, sizeof(literal) - 1) + sizeof(literal) - 1)

// Gives room for `size` bytes, or NULL. Pass the end of what was put there to writer_advance.
static inline char *writer_room(struct writer *w, size_t size)
{
	if (UNLIKELY(!ARRAY_RESERVE(&w->bytes, size + 1))) {
		w->failed = true;
		return NULL;
	}
	return (char *)w->bytes.items + w->bytes.count;
}

static inline void writer_advance(struct writer *w, const char *end)
{
	w->bytes.count = (size_t)(end - (char *)w->bytes.items);
}

static inline void write_bytes(struct writer *w, const void *bytes, size_t size)
{
	char *out = writer_room(w, size);
	if (out && size)
		writer_advance(w, (char *)memcpy(out, bytes, size) + size);
}

static inline void write_text(struct writer *w, const char *text)
{
	write_bytes(w, text, strlen(text));
}

static inline void write_unsigned(struct writer *w, uint64_t value)
{
	char *out = writer_room(w, NUMBER_ROOM);
	if (out)
		writer_advance(w, format_unsigned(out, value));
}

static inline void write_signed(struct writer *w, int64_t value)
{
	char *out = writer_room(w, NUMBER_ROOM);
	if (out)
		writer_advance(w, format_signed(out, value));
}

static inline void write_hex(struct writer *w, uint64_t value, int min_digits)
{
	char *out = writer_room(w, NUMBER_ROOM);
	if (out)
		writer_advance(w, format_hex(out, value, min_digits));
}

PRINTF_LIKE(2) void write_format(struct writer *w, const char *format, ...);

// Writes all that has gathered, and empties the writer.
struct ilmap_error *writer_flush(struct writer *w, int fd);
void writer_deinit(struct writer *w);

// Goes on after a short or interrupted write.
struct ilmap_error *write_fully(int fd, const void *bytes, size_t size);
