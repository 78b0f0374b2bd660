// Finds the code that samples touch, and leaves out the rest. perf asks addr2line once for each frame, and each
// question costs time in proportion to the number of symbols.
#pragma once

#include "consumer/export/perf/survey.h"

// Takes a subject with the trace's own code, sorted and not empty, and leaves it so. Adds the sampled methods
// of precompiled images. Time plays no part, so it may keep more than it must.
struct ilmap_error *keep_sampled(struct subject *subject, const struct survey *survey,
				 struct recording *recording);
