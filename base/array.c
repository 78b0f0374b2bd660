#include "base/array.h"

enum {
	FIRST_CAPACITY = 8
};

bool array_grow(void *items, size_t *capacity, size_t item_size, size_t count, size_t more)
{
	size_t needed;
	if (__builtin_add_overflow(count, more, &needed))
		return false;
	size_t grown = MAX_OF(needed, MAX_OF(*capacity * 2, (size_t)FIRST_CAPACITY));
	void *moved;
	memcpy(&moved, items, sizeof(moved));
	moved = reallocarray(moved, grown, item_size);
	if (!moved)
		return false;
	memcpy(items, &moved, sizeof(moved));
	*capacity = grown;
	return true;
}
