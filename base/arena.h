// Memory that is freed all at once. A zeroed arena is empty. Every call gives NULL when memory runs out.
#pragma once

#include <stdint.h>

#include "base/macros.h"

struct arena {
	struct arena_chunk *chunks;
	char *pos, *end;
	size_t reserved; // Bytes in all chunks.
};

void *arena_alloc_in_new_chunk(struct arena *arena, size_t size);

// The bytes are not initialised. The alignment is a power of two, at most 16.
static inline void *arena_alloc(struct arena *arena, size_t size, size_t alignment)
{
	size_t padding = -(uintptr_t)arena->pos & (alignment - 1), left = (size_t)(arena->end - arena->pos);
	if (UNLIKELY(left <= padding || size > left - padding))
		return arena_alloc_in_new_chunk(arena, size);
	arena->pos += padding + size;
	return arena->pos - size;
}

static inline void *arena_alloc_array(struct arena *arena, size_t count, size_t item_size, size_t alignment)
{
	size_t size;
	return __builtin_mul_overflow(count, item_size, &size) ? NULL : arena_alloc(arena, size, alignment);
}

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc_array(arena, count, sizeof(type), _Alignof(type)))

// Items of one size that come from an arena many at a time, and so lie side by side whatever else it holds.
// A zeroed slab is empty.
struct slab {
	char *pos, *end;
};

static inline void *slab_alloc(struct slab *slab, struct arena *arena, size_t item_size)
{
	const size_t items_at_a_time = 256;
	if (slab->pos == slab->end) {
		if (!(slab->pos = arena_alloc_array(arena, items_at_a_time, item_size, sizeof(uint64_t))))
			return slab->end = NULL;
		slab->end = slab->pos + items_at_a_time * item_size;
	}
	slab->pos += item_size;
	return slab->pos - item_size;
}

// Gives back the end of the latest allocation, from `from` on.
static inline void arena_trim(struct arena *arena, void *from)
{
	arena->pos = from;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);

void arena_deinit(struct arena *arena);

// Like malloc, for megabytes that will all be touched: huge pages save most of the cost of faulting them in.
void *alloc_large(size_t size);
// The size for the next of a series of such allocations, which have `reserved` bytes so far. It grows, since
// aligning one wastes a huge page of address space.
size_t large_chunk_size(size_t reserved);

// Like calloc, for a table that is read before it is written. There calloc's pages would fault twice, and the
// second fault stops every other thread.
void *alloc_touched(size_t size);
