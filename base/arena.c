#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_CHUNK_SIZE (16 * KIB)
#define HUGE_PAGE_SIZE (2 * MIB)
// Past this size an arena belongs to a large job, and grows by huge pages.
#define SMALL_ARENA_LIMIT (256 * KIB)

enum {
	CHUNKS_TO_DOUBLE = 16
};

struct arena_chunk {
	struct arena_chunk *next;
	_Alignas(16) char bytes[];
};

void *alloc_large(size_t size)
{
	if (size < HUGE_PAGE_SIZE)
		return malloc(size ? size : 1);
	void *memory;
	if (posix_memalign(&memory, HUGE_PAGE_SIZE, size))
		return NULL;
	madvise(memory, size, MADV_HUGEPAGE);
	return memory;
}

void *alloc_touched(size_t size)
{
	void *memory = malloc(size);
	if (memory)
		explicit_bzero(memory, size); // A compiler would turn malloc and memset into calloc.
	return memory;
}

size_t large_chunk_size(size_t reserved)
{
	return ALIGN_UP(reserved / CHUNKS_TO_DOUBLE + 1, HUGE_PAGE_SIZE);
}

void *arena_alloc_in_new_chunk(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size_t usual = arena->reserved < SMALL_ARENA_LIMIT ? MAX_OF(arena->reserved, FIRST_CHUNK_SIZE)
							   : large_chunk_size(arena->reserved);
	size_t chunk_size = MAX_OF(usual, sizeof(struct arena_chunk) + size);
	struct arena_chunk *chunk = alloc_large(chunk_size);
	if (!chunk)
		return NULL;
	chunk->next = arena->chunks;
	arena->chunks = chunk;
	arena->reserved += chunk_size;
	arena->pos = chunk->bytes + size;
	arena->end = (char *)chunk + chunk_size;
	return chunk->bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	void *copy = arena_alloc(arena, size, sizeof(uint64_t));
	return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, length + 1, 1);
	if (!copy)
		return NULL;
	if (length)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_strndup(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	char *text;
	va_list arguments;
	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0)
		return NULL;
	char *copy = arena_strndup(arena, text, (size_t)length);
	free(text);
	return copy;
}

void arena_deinit(struct arena *arena)
{
	while (arena->chunks) {
		struct arena_chunk *next = arena->chunks->next;
		free(arena->chunks);
		arena->chunks = next;
	}
	*arena = (struct arena){0};
}
