// From the path that a source file had in the build to its path on this machine, and to its URL.
// Slashes and backslashes are the same to both.
#pragma once

#include <ilmap/symbols.h>
#include <jansson.h>

#include "base/arena.h"

struct source_maps {
	const struct ilmap_source_map *items;
	size_t count;
};

// Gives the path itself if no map applies. NULL means no memory.
const char *source_path_moved(struct source_maps maps, struct arena *arena, const char *path);

// `link` is a PDB's Source Link JSON, or NULL. The URL is NULL if no pattern fits. False means no memory.
bool source_path_url(json_t *link, struct arena *arena, const char *path, const char **ret);
