#pragma once

#include <ilmap/collect.h>

#include "base/macros.h"

// Tells the user one line, if the caller listens.
PRINTF_LIKE(3)
void notify(const struct ilmap_collect_options *options, enum ilmap_notice kind, const char *format, ...);
void notify_group(const struct ilmap_collect_options *options, int32_t group);
