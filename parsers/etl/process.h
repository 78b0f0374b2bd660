// The kernel's process events, as events of PROVIDER_SYSTEM.
#pragma once

#include "base/arena.h"
#include "parsers/etl/sift.h"

// Sets all but the time, with the payload in the arena. A malformed event gives the pid RECORD_NO_PID.
struct ilmap_error *etl_process_translate(const struct etl_event *event, struct arena *arena,
					  struct record *ret);
