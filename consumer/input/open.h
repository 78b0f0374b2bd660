// ilmap_open for jobs inside the library that tap the trace's events.
#pragma once

#include <ilmap/open.h>

#include "consumer/tables/tap.h"

// Reads `path`, or `fd` if that is NULL. A dump has no events, so the tap then sees none.
struct ilmap_error *open_tapped(const char *path, int fd, const struct ilmap_open_options *options,
				struct event_tap *tap, struct ilmap **ret);
