// The bytes of a dll or PDB, from wherever they come, and what must be released for them.
#pragma once

#include "base/error.h"
#include "parsers/image/view.h"

struct image_bytes {
	struct view view;
	struct view file; // From file_view_open, or zeroed.
	void *memory;
};

struct ilmap_error *image_bytes_open(const char *path, struct image_bytes *ret);
struct ilmap_error *image_bytes_copy(const void *bytes, size_t size, struct image_bytes *ret);
// Takes raw deflate data, and fails unless it gives exactly `size` bytes.
struct ilmap_error *image_bytes_inflate(struct cursor deflated, uint64_t size, struct image_bytes *ret);
void image_bytes_deinit(struct image_bytes *bytes);
