// Names the bodies that a core has and its trace lacks. The runtime writes events out only now and then, so
// those of the last methods that it compiled die with the process, and these are often the ones that failed.
#pragma once

#include "consumer/export/native/subject.h"
#include "parsers/core/core.h"

// Gives a version, without tier or table, to each placement that has none and whose method the core tells.
struct ilmap_error *late_code_name(struct subject *subject, const struct core *core);
