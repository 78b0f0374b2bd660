// Recovers the call offsets of an inline tree from the callers' IL, for runtimes that record garbage there.
#pragma once

#include "consumer/symbols/frames/method_source.h"

// Takes a source for each node, and sets each `call_il` that is missing and that the IL leaves no doubt about.
struct ilmap_error *call_sites_recover(struct ilmap_inline_node *nodes, const struct method_source *sources,
				       uint32_t count);
