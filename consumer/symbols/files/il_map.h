// A profiler's own record of how it moved IL offsets, as schemas/il-map.schema.json describes it.
#pragma once

#include <ilmap/tables.h>

#include "base/error.h"

struct il_map;

struct il_move {
	uint32_t old_offset, new_offset;
};

// One rewritten body of a method.
struct il_rewrite {
	const char *module, *pdb_id; // Either may be NULL.
	uint32_t token;
	uint32_t il_version, il_size; // Or ILMAP_NONE.
	enum ilmap_fact runtime_has_map;
	const struct il_move *moves; // By new offset.
	size_t move_count;
};

struct ilmap_error *il_map_read(const char *path, struct il_map **ret);
struct ilmap_error *il_map_parse(const void *bytes, size_t size, struct il_map **ret);
void il_map_destroy(struct il_map *map);

// The entry for a body, or NULL if none or several fit. The map may be NULL, and version and size ILMAP_NONE.
const struct il_rewrite *il_map_find(const struct il_map *map, const struct ilmap_module *module,
				     uint32_t token, uint32_t il_version, uint32_t il_size);

// ILMAP_NONE for code that was put before all of the original, or lies past the new body.
uint32_t il_rewrite_old_offset(const struct il_rewrite *rewrite, uint32_t new_offset);
