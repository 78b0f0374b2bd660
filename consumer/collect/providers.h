// What to ask the runtime for.
#pragma once

#include <ilmap/collect.h>

#include "base/arena.h"
#include "base/error.h"
#include "parsers/ipc/message.h"

// The session that lasts for the whole recording.
struct ilmap_error *live_session(struct arena *arena, const struct ilmap_collect_options *options,
				 struct ipc_session *ret);
// A session that is stopped at once, for the sake of its rundown.
struct ipc_session rundown_session(const struct ilmap_collect_options *options);
