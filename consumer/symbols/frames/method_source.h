// One method within a version's code, the compiled one or an inlinee, and what its dll and PDB say of it.
#pragma once

#include <ilmap/resolve.h>

#include "consumer/symbols/files/il_map.h"
#include "consumer/symbols/files/store.h"

struct method_source {
	struct method_lines lines;
	const struct dll *dll;		// Or NULL.
	const struct il_layout *layout; // NULL without the dll, or if the method has no IL there.
	enum ilmap_il_state il_state;
	// The offsets in the trace count IL that a profiler wrote, so only `rewrite`, if any, leads to lines.
	bool counts_new_il;
	const struct il_rewrite *rewrite;
};

// Sets lines, dll and layout. Symbols and module may be NULL.
struct ilmap_error *method_source_open(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				       uint32_t token, struct method_source *ret);

// Takes an offset or one of the runtime's markers. Sets the IL offset, and the line or why there is none.
void method_source_locate(const struct method_source *source, int32_t il, struct ilmap_frame *frame);

// A dump may carry the lines of a PDB that is no longer at hand. `dumped` may be NULL, and the index
// ILMAP_NONE.
struct ilmap_error *method_take_dumped_line(struct ilmap_symbols *symbols, const struct method_source *source,
					    const struct ilmap_line *dumped, uint32_t index,
					    struct ilmap_frame *frame);

// A profiler's COR_IL_MAP has put the table's offsets back into the original IL, but not the inline data's.
static inline bool method_source_is_mapped(const struct method_source *source)
{
	return source->il_state == ILMAP_IL_STATE_CHANGED && !source->counts_new_il;
}

// Takes from the dll the names that events did not give.
struct ilmap_error *method_add_missing_names(struct ilmap_symbols *symbols, struct ilmap_inline_node *method);

// A frame that has no place yet.
static inline struct ilmap_frame method_frame(const struct ilmap_inline_node *method)
{
	return (struct ilmap_frame){
		.type = method->type, .name = method->name, .module = method->module, .token = method->token};
}
