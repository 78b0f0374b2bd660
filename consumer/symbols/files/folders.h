// The files in the symbol folders and beside the trace, by name. Case does not count, since Windows ignores it
// and symbol stores drop it. The folders are listed once, at the first question.
#pragma once

#include <ilmap/symbols.h>

#include "base/array.h"
#include "base/error.h"
#include "consumer/symbols/files/text_map.h"

struct paths {
	const char **items;
	size_t count, capacity;
};

struct search_root {
	const char *path, *absolute;
	bool is_file, recursive;
};

// Not for several threads at once.
struct folders {
	ARRAY(struct search_root) roots;
	struct text_entry *files;
	struct arena arena;
	bool listed;
};

// Fails if a folder that the options name does not exist.
struct ilmap_error *folders_init(struct folders *folders, const struct ilmap_symbols_options *options);
void folders_deinit(struct folders *folders);

// Appends the paths of the files of that name: by root, then shallow before deep, then by path.
struct ilmap_error *folders_find(struct folders *folders, const char *name, struct paths *paths);
// Appends the paths of all whose names end in the suffix, which is in lower case.
struct ilmap_error *folders_find_all(struct folders *folders, const char *suffix, struct paths *paths);
// Appends the paths of the single files that the options name.
struct ilmap_error *folders_find_given(const struct folders *folders, struct paths *paths);
