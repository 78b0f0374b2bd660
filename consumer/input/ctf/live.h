// Follows a session through lttng-relayd, until it ends or the monitor stops the reading.
#pragma once

#include "consumer/input/format.h"

struct ilmap_error *ctf_read_live(struct reading *reading, const char *url);
