#include "consumer/profile/interner.h"

// What a record has room for as a stack's id, less one for "none".
#define MAX_ITEMS ((1u << 28) - 1)

bool intern(struct interner *interner, const void *bytes, size_t size, uint32_t *ret)
{
	bytes = size ? bytes : "";
	unsigned hash, length = (unsigned)size;
	HASH_VALUE(bytes, size, hash);
	struct interned *item;
	HASH_FIND_BYHASHVALUE(hh, interner->table, bytes, length, hash, item);
	if (!item) {
		if (size > UINT32_MAX || interner->items.count >= MAX_ITEMS ||
		    !ARRAY_RESERVE(&interner->items, 1) ||
		    !(item = arena_alloc(&interner->arena, sizeof(*item) + size, _Alignof(struct interned))))
			return false;
		item->id = interner->items.count;
		memcpy(item->bytes, bytes, size);
		HASH_ADD_KEYPTR_BYHASHVALUE(hh, interner->table, item->bytes, length, hash, item);
		if (!HASH_ADDED(item))
			return false;
		interner->items.items[interner->items.count++] = item;
	}
	*ret = (uint32_t)item->id;
	return true;
}

void interner_deinit(struct interner *interner)
{
	HASH_CLEAR(hh, interner->table);
	array_deinit(&interner->items);
	arena_deinit(&interner->arena);
}
