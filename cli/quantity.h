// Options that are a number and a unit. Each leaves `*ret` alone if the option was not given, and gives false
// after a usage error.
#pragma once

#include "cli/command.h"

// "250ms", "1.5s", "2m", "1h", "7d" or "HH:MM:SS". A bare number counts units of `bare_ns`.
bool option_time(const struct invocation *invocation, const char *name, int64_t bare_ns, int64_t *ret);
// Bytes, or "64K", "1.5M", "2GB", "2GiB". Every unit is a power of 1024.
bool option_size(const struct invocation *invocation, const char *name, int64_t *ret);
