// Whether code other than the version that a lookup found may have been at the address.
#pragma once

#include <ilmap/lookup.h>

// `time` is ILMAP_NO_TIME for a query about the whole trace. The index must be current.
enum ilmap_doubt doubt_about(const struct ilmap *map, const struct ilmap_version *version, int64_t time);
