// The finished tables behind struct ilmap. The join fills them from events, and the dump reader from JSON.
#pragma once

#include <stdarg.h>

#include <ilmap/lookup.h>
#include <ilmap/open.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"

struct ilmap {
	struct arena arena; // Holds all that the lists point to, but for what is in `code`.
	struct arena code;  // The join's modules and versions, which a stream moves in order to forget some.
	struct ilmap_trace trace;
	ARRAY(struct ilmap_process *) processes;
	ARRAY(struct ilmap_module *) modules; // Without stand-ins.
	ARRAY(struct ilmap_version *) versions;
	ARRAY(struct ilmap_loss) losses;
	ARRAY(struct ilmap_diagnostic) diagnostics;
	bool has_entry_points; // False only if no version is ILMAP_VERSION_ENTRY_ONLY.
	struct address_index *index;
};

struct ilmap_error *tables_create(struct ilmap **ret);
DEFINE_GUARD(struct ilmap, ilmap_close)

// Once the lists are filled: orders the versions, stably, and sets every `index`. A `pid` other than 0 drops
// the other processes, and is an error if there is no such process.
struct ilmap_error *tables_finish(struct ilmap *map, uint32_t pid);

// Only the first few messages of a code are kept. The code must outlive the map.
__attribute__((format(printf, 3, 0))) struct ilmap_error *tables_warn(struct ilmap *map, const char *code,
								      const char *format, va_list arguments);

// For a module that no event describes.
static inline struct ilmap_module module_stand_in(const struct ilmap_process *process, uint64_t id)
{
	return (struct ilmap_module){.index = ILMAP_NONE,
				     .process = process,
				     .id = id,
				     .load_ns = ILMAP_NO_TIME,
				     .unload_ns = ILMAP_NO_TIME};
}

// What ilmap_table_row gives, for loops over millions of rows.
static inline struct ilmap_row table_row(const struct ilmap_table *table, uint32_t code_size, size_t index)
{
	struct ilmap_entry entry = table->entries[index];
	uint32_t end = index + 1 < table->count ? table->entries[index + 1].native
		       : table->capped		? 0
						: code_size;
	return (struct ilmap_row){.start = entry.native, .end = MAX_OF(end, entry.native), .il = entry.il};
}
