// Growable arrays over one checked growth function. A zeroed array is empty.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

#define ARRAY(type)                                                                                            \
	struct {                                                                                               \
		type *items;                                                                                   \
		size_t count, capacity;                                                                        \
	}

// `items` is the address of an array's pointer. False means no memory, and leaves the array as it was.
bool array_grow(void *items, size_t *capacity, size_t item_size, size_t count, size_t more);

// Makes room for `more` items past the count.
#define ARRAY_RESERVE(array, more)                                                                             \
	((size_t)(more) <= (array)->capacity - (array)->count ||                                               \
	 array_grow(&(array)->items, &(array)->capacity, sizeof(*(array)->items), (array)->count, (more)))

// Appends a value; false means no memory.
#define ARRAY_PUSH(array, ...)                                                                                 \
	(ARRAY_RESERVE(array, 1) && ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

// Appends `more` items from `from`; false means no memory.
#define ARRAY_APPEND(array, from, more)                                                                        \
	((more) == 0 || (ARRAY_RESERVE(array, more) &&                                                         \
			 (memcpy((array)->items + (array)->count, (from), (more) * sizeof(*(array)->items)),   \
			  (array)->count += (more), true)))

#define ARRAY_FOREACH(item, array)                                                                             \
	for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count; item++)

// Drops each item for which `condition`, an expression of the pointer `item`, is false.
#define ARRAY_KEEP_IF(array, item, condition)                                                                  \
	do {                                                                                                   \
		size_t kept_ = 0;                                                                              \
		ARRAY_FOREACH (item, array) {                                                                  \
			if (condition)                                                                         \
				(array)->items[kept_++] = *item;                                               \
		}                                                                                              \
		(array)->count = kept_;                                                                        \
	} while (0)

// Frees the items of any array. Serves as a guard too.
static inline void array_deinit(void *array)
{
	ARRAY(void) erased;
	memcpy(&erased, array, sizeof(erased));
	free(erased.items);
	memset(array, 0, sizeof(erased));
}

// Counts the leading indexes of [0, count) for which `condition`, an expression of `index`, holds. It must hold
// for a prefix: with `keys[i] <= key`, the result minus 1 is the last item at or below the key.
#define PARTITION_POINT(index, count, condition)                                                               \
	({                                                                                                     \
		size_t low_ = 0;                                                                               \
		for (size_t span_ = (count); span_; span_ /= 2) {                                              \
			size_t index = low_ + span_ / 2;                                                       \
			low_ += (span_ - span_ / 2) & -(size_t) !!(condition);                                 \
		}                                                                                              \
		low_;                                                                                          \
	})

struct bytes {
	uint8_t *items;
	size_t count, capacity;
};
