// Tells whether a profiler changed a method's IL. No event says so, and none has the new IL, so it goes by
// signs. Each call sets `il_state`, `counts_new_il` and `rewrite` of sources that are open.
#pragma once

#include "consumer/symbols/frames/method_source.h"
#include "consumer/symbols/frames/resolver.h"

struct ilmap_error *rewrites_judge_version(struct ilmap_resolver *resolver, const struct ilmap_version *version,
					   struct method_source *source);
// Takes a source for each node, and leaves the first alone.
struct ilmap_error *rewrites_judge_inlinees(struct ilmap_resolver *resolver,
					    const struct ilmap_inlines *inlines, struct method_source *sources);

// Takes the last of the rows that start with an entry. False if they are all of the compiled method, and none
// has the entry's IL offset.
bool rows_explain_entry(const struct ilmap_inlines *inlines, const struct ilmap_inline_row *last,
			struct ilmap_entry entry);
