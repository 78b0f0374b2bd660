// Bytes of a pipe or an archive that are needed again later, end to end in one nameless temporary file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

// A zeroed spool is empty, and has no file yet.
struct spool {
	uint64_t size;
	int fd;
	bool has_file;
};

struct ilmap_error *spool_append(struct spool *spool, const void *bytes, size_t size);
// Reads bytes that have been appended, from any thread.
struct ilmap_error *spool_read(const struct spool *spool, void *buffer, size_t size, uint64_t offset);
void spool_deinit(struct spool *spool);
