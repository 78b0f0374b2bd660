// Values by text. An empty map is NULL. Entries and their keys live in an arena.
#pragma once

#include "base/arena.h"
#include "base/hash.h"

struct text_entry {
	UT_hash_handle hh;
	void *value;
	char key[];
};

struct text_entry *text_map_find(struct text_entry *map, const char *key);
// Adds an entry whose value is NULL if there is none. NULL means no memory.
struct text_entry *text_map_get(struct text_entry **map, struct arena *arena, const char *key);
// Passes each value but NULL to `destroy`, if that is given.
void text_map_clear(struct text_entry **map, void (*destroy)(void *value));
