// Finds the line of a logged frame. A log names no build, so the method's name must stand in for one.
#pragma once

#include <ilmap/symbolicate.h>

#include "base/arena.h"
#include "consumer/symbols/files/dlls.h"
#include "parsers/log_frame.h"

// How much text before a frame's module logged_line may need.
#define LOGGED_LOOK_BACK (256 * KIB)

// Zeroed but for the symbols, it is empty.
struct logged {
	struct ilmap_symbols *symbols;
	struct arena arena;
	struct writer scratch;
	struct logged_module *modules;
	struct logged_method *methods;
	struct logged_place *places;
};

// Gives "Cart.cs:line 31", safe for a terminal, or counts a miss and gives NULL.
struct ilmap_error *logged_line(struct logged *logged, const struct log_frame *frame, const char **ret);
void logged_report_misses(const struct logged *logged, const struct ilmap_symbolicate_options *options);
void logged_deinit(struct logged *logged);
