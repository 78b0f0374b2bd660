// Files whose names come from untrusted input.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Opens for reading, and refuses anything but a regular file without opening it: a FIFO would block, and merely
// opening a device can have effects. `size` may be NULL.
struct ilmap_error *file_open_regular(const char *path, int *fd, uint64_t *size);

// Reads `size` bytes at `offset`, or fewer where the file ends.
struct ilmap_error *file_read_at(int fd, void *buffer, size_t size, uint64_t offset, size_t *ret);
