// What a core adds to the trace of its process.
#pragma once

#include "consumer/export/native/subject.h"
#include "parsers/core/core.h"

// Fails unless the core is of the subject's process. Drops the code in whose place the core has another method.
struct ilmap_error *core_match(struct subject *subject, const struct core *core);
// Adds the methods of the images that the core has mapped, and lists the mappings whose image is not at hand.
struct ilmap_error *core_add_images(struct subject *subject, const struct core *core,
				    struct placements *missing);
// For sorted code that does not overlap: covers the rest of the runtime's code heaps and of `regions`, so that
// a debugger gets through frames of which the trace knows nothing.
struct ilmap_error *core_cover_gaps(struct subject *subject, const struct core *core,
				    struct placements *regions);
