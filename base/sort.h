// A stable radix sort, for arrays too long for qsort to be quick. Sort by the least significant key first.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sort_item {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
};

// False means no memory.
bool sort_by_key(struct sort_item *items, size_t count);

// Maps a signed number to a key of the same order.
static inline uint64_t sort_key_signed(int64_t value)
{
	return (uint64_t)value ^ (UINT64_C(1) << 63);
}
