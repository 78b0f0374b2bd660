// Gives each distinct run of bytes a number, counted from 0. A zeroed interner is empty.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/hash.h"

struct interned {
	UT_hash_handle hh;
	uint64_t id;
	uint8_t bytes[]; // Aligned for any number or pointer.
};

struct interner {
	struct arena arena;
	struct interned *table;
	ARRAY(struct interned *) items;
};

// False means no memory. A struct used as a key must have no padding.
bool intern(struct interner *interner, const void *bytes, size_t size, uint32_t *ret);
void interner_deinit(struct interner *interner);

static inline bool intern_text(struct interner *interner, const char *text, uint32_t *ret)
{
	return text && intern(interner, text, strlen(text) + 1, ret);
}

static inline size_t interned_count(const struct interner *interner)
{
	return interner->items.count;
}

static inline const void *interned_at(const struct interner *interner, uint32_t id)
{
	return interner->items.items[id]->bytes;
}

static inline size_t interned_size(const struct interner *interner, uint32_t id)
{
	return interner->items.items[id]->hh.keylen;
}
