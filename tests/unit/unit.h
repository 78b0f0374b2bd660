// What unit tests share: cmocka with the headers that it expects, and files as bytes.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/file.h"

static inline void succeed(struct ilmap_error *err)
{
	if (err)
		fail_msg("%s", err->message);
}

// Reads from the start, and closes the descriptor.
static inline struct bytes bytes_of_fd(int fd)
{
	struct bytes bytes = {0};
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	assert_true(ARRAY_RESERVE(&bytes, size + 1));
	succeed(file_read_at(fd, bytes.items, size, 0, &bytes.count));
	close(fd);
	return bytes;
}

static inline struct bytes bytes_of_file(const char *path)
{
	int fd = -1;
	succeed(file_open_regular(path, &fd, NULL));
	return bytes_of_fd(fd);
}

static inline int scratch_fd(void)
{
	return memfd_create("test", MFD_CLOEXEC);
}

static inline void assert_same_bytes(struct bytes a, struct bytes b)
{
	assert_int_equal(a.count, b.count);
	assert_memory_equal(a.items, b.items, a.count);
}

// A seeded generator (xorshift64*), so that a property test fails the same way everywhere.
static inline uint64_t next_random(uint64_t *state)
{
	*state ^= *state >> 12;
	*state ^= *state << 25;
	*state ^= *state >> 27;
	return *state * UINT64_C(0x2545f4914f6cdd1d);
}
