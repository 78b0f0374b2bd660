// A progress bar on standard error, once a run is long and if that is a terminal.
#pragma once

#include "cli/command.h"

struct ilmap_monitor progress_begin(const struct invocation *invocation, const char *activity);
// Wipes the bar. Messages do so by themselves.
void progress_end(void);
