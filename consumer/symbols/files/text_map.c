#include "consumer/symbols/files/text_map.h"

struct text_entry *text_map_find(struct text_entry *map, const char *key)
{
	struct text_entry *entry;
	HASH_FIND(hh, map, key, (unsigned)strlen(key), entry);
	return entry;
}

struct text_entry *text_map_get(struct text_entry **map, struct arena *arena, const char *key)
{
	struct text_entry *entry = text_map_find(*map, key);
	if (entry)
		return entry;
	size_t length = strlen(key);
	if (!(entry = arena_alloc(arena, sizeof(*entry) + length + 1, _Alignof(struct text_entry))))
		return NULL;
	entry->value = NULL;
	memcpy(entry->key, key, length + 1);
	HASH_ADD_KEYPTR(hh, *map, entry->key, (unsigned)length, entry);
	return HASH_ADDED(entry) ? entry : NULL;
}

void text_map_clear(struct text_entry **map, void (*destroy)(void *value))
{
	for (struct text_entry *entry = *map; entry && destroy; entry = entry->hh.next)
		if (entry->value)
			destroy(entry->value);
	HASH_CLEAR(hh, *map);
}
