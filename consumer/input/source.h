// A run of bytes that is read once, in order: a file, a pipe, memory, an archive's member or a decompressor.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// How much of a source the formats get to see.
#define SOURCE_HEAD_SIZE (4 * KIB)

struct source {
	// Gives at least one byte, or none at the end.
	struct ilmap_error *(*fill)(struct source *source, void *buffer, size_t size, size_t *ret);
	// Reads anywhere, from any thread; gives fewer bytes only at the end. NULL unless a regular file or
	// memory.
	struct ilmap_error *(*read_at)(struct source *source, void *buffer, size_t size, uint64_t offset,
				       size_t *ret);
	uint64_t size;	  // When it was opened; known only with `read_at`.
	const char *name; // For messages. Of a member, its path in the archive, which is untrusted.
	const char *path; // NULL unless these very bytes are a regular file on disk.

	// The first bytes, which source_read gives again.
	uint8_t head[SOURCE_HEAD_SIZE];
	size_t head_size, head_used;
	bool ended;
};

// Fills `head`, as far as there are bytes. Comes before any read.
struct ilmap_error *source_read_head(struct source *source);

// Gives fewer than `size` bytes only at the end. A cut or damaged wrapper is an end too, and a diagnostic.
struct ilmap_error *source_read(struct source *source, void *buffer, size_t size, size_t *ret);
