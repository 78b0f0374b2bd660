// Opens the trace and the symbols that the shared options name.
#pragma once

#include "cli/command.h"
#include "cli/progress.h"

struct session {
	struct ilmap *map;
	struct ilmap_symbols *symbols;
	struct ilmap_resolver *resolver;
};

// Reads the trace that the first argument names, with a progress bar, and prints its warnings. Under --strict
// a cut or lossy trace fails.
enum exit_status session_open_trace(struct session *session, const struct invocation *invocation);
// Creates the symbols and, if there is a map, the resolver.
enum exit_status session_open_symbols(struct session *session, const struct invocation *invocation);
// Whether an option was given that has no use without them.
bool symbols_are_named(const struct invocation *invocation);
void session_deinit(struct session *session);

// What --threads says, once the trace is open; 0 without it.
uint32_t option_threads(const struct invocation *invocation);

// The halves of session_open_trace, for a command that has the library read the trace in its own way. Between
// them, Ctrl-C cancels the reading instead of ending the process. `err` is the reading's, and is consumed.
enum exit_status reading_begin(const struct invocation *invocation, struct ilmap_open_options *ret);
enum exit_status reading_end(const struct invocation *invocation, struct ilmap_error *err,
			     const struct ilmap *map);
