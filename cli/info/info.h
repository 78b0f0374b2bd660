// What `info` learns of a trace, and the two forms in which it says so.
#pragma once

#include <ilmap/precompiled.h>

#include "cli/session.h"

enum {
	KIND_COUNT = ILMAP_KIND_HELPER + 1,
	TIER_COUNT = ILMAP_TIER_PRECOMPILED + 1,
	BUSIEST_METHODS = 3,
};

// Of code versions. All but the first two count jitted ones only, since no other kind has a map event.
struct code_counts {
	size_t all, kinds[KIND_COUNT];
	size_t tiers[TIER_COUNT];
	size_t mapped, capped, with_inlines, rejitted, without_module;
};

struct busy_method {
	const struct ilmap_version *version;
	size_t version_count;
};

// What dlls and PDBs add to a module.
struct module_status {
	const struct ilmap_module *module;
	enum ilmap_no_line no_line;
	const char *detail;
	const struct ilmap_image *image; // NULL unless the module is ReadyToRun.
};

struct summary {
	const struct ilmap *map;
	const struct ilmap_trace *trace;
	struct code_counts total;
	struct code_counts *processes;	     // By index.
	const struct ilmap_version **bodies; // Those of methods that have metadata, by method.
	size_t multi_version_methods;
	struct busy_method busiest[BUSIEST_METHODS]; // Most versions first; unused ones are zero.
	struct module_status *modules;		     // NULL unless the session has symbols.
	size_t module_count;
};

// Counts only the code that matches `method`, unless that is NULL.
enum exit_status summary_init(struct summary *summary, const struct session *session, const char *method);
void summary_deinit(struct summary *summary);

// Something that a trace can lack.
struct gap {
	const char *code;
	// One of the two is set.
	bool (*in_trace)(const struct summary *summary);
	bool (*in_process)(const struct summary *summary, const struct ilmap_process *process);
	const char *why;
	// How to record it. The first serves where one of the others is NULL.
	const char *fix, *fix_etw, *fix_lttng;
};

// Each gap that the trace has, then NULL. Start with `*position` 0.
const struct gap *gap_next(const struct summary *summary, size_t *position);
// False for a gap of the whole trace.
bool gap_affects(const struct gap *gap, const struct summary *summary, const struct ilmap_process *process);
const char *gap_fix(const struct gap *gap, const struct summary *summary);

enum exit_status print_summary_text(const struct summary *summary);
enum exit_status print_summary_json(const struct summary *summary);
