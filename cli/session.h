// Opens the trace and the symbols that the shared options name.
#pragma once

#include "cli/command.h"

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
void session_deinit(struct session *session);

// The halves of session_open_trace, for a command that has the library read the trace in its own way. Between
// them, Ctrl-C cancels the reading instead of ending the process. `err` is the reading's, and is consumed.
enum exit_status reading_begin(const struct invocation *invocation, struct ilmap_open_options *ret);
enum exit_status reading_end(const struct invocation *invocation, struct ilmap_error *err,
			     const struct ilmap *map);

// Shows a progress bar once a run is long, if standard error is a terminal. End it before printing anything.
struct ilmap_monitor progress_begin(const struct invocation *invocation, const char *activity);
void progress_end(void);
