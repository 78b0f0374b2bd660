// Bytes that need not be in memory until they are read, so that one answer from a large dll costs a few pages.
// What has been read stays in place for as long as the view's owner lives. A zeroed view is empty.
#pragma once

#include "base/cursor.h"

struct view_source {
	// Makes the bytes readable, or gives false. Threads may call it at once.
	bool (*fetch)(struct view_source *source, const uint8_t *bytes, size_t size);
};

struct view {
	const uint8_t *bytes; // Only what view_read has given may be touched.
	size_t size;
	struct view_source *source; // NULL when all is in memory.
};

static inline struct view view_over(const void *bytes, size_t size)
{
	return (struct view){.bytes = bytes, .size = size};
}

// Reads nothing. The result is zeroed unless the whole range exists.
static inline struct view view_slice(struct view view, uint64_t offset, uint64_t size)
{
	if (!view.bytes || offset > view.size || size > view.size - offset)
		return (struct view){0};
	return (struct view){.bytes = view.bytes + offset, .size = (size_t)size, .source = view.source};
}

// The cursor has failed unless the whole range can be read.
static inline struct cursor view_read(struct view view, uint64_t offset, uint64_t size)
{
	struct view slice = view_slice(view, offset, size);
	if (!slice.bytes || (slice.source && !slice.source->fetch(slice.source, slice.bytes, slice.size)))
		return (struct cursor){.overrun = true};
	return cursor_over(slice.bytes, slice.size);
}

// For data whose size shows only while reading it: gives `limit` bytes, or fewer where the view ends.
static inline struct cursor view_read_up_to(struct view view, uint64_t offset, uint64_t limit)
{
	return view_read(view, offset, offset < view.size ? MIN_OF(limit, view.size - offset) : 0);
}
