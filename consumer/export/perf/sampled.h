// Leaves out the code that no sample touches. perf asks addr2line once for each frame, and each question costs
// time in proportion to the number of symbols.
#pragma once

#include "consumer/export/native/subject.h"
#include "consumer/export/perf/recording.h"

// Takes sorted code that is not empty, and leaves it so. Time plays no part, so it may keep more than it must.
struct ilmap_error *keep_sampled(struct placements *code, struct recording *recording);
