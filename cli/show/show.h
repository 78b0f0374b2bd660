// The parts of `show`: finding methods by name, choosing the ranges of their code, and printing those.
#pragma once

#include "cli/session.h"

// A name or a glob, as in ilmap_version_matches. A generic type also answers to its name without arguments.
struct pattern {
	const char *text;
	bool with_generated; // A lambda, local function or state machine also answers to the method that holds
			     // it.
	// The latest test, since the frames of a body repeat their names.
	const char *type, *name;
	bool matched;
};

enum exit_status pattern_test(struct pattern *pattern, const char *type, const char *name, bool *ret);

// Says that nothing matches, and which names are near. Gives STATUS_FAILED.
enum exit_status fail_with_near_names(const struct ilmap *map, const char *pattern);

enum wanted {
	WANT_TABLES,
	WANT_IL,
	WANT_LINE,
};

struct question {
	struct pattern pattern;
	enum wanted wanted;
	uint32_t il_offset;
	char *file;
	uint32_t line;
	bool within_statement; // No statement starts on the line, so those that span it count.
};

// What answers a question in one version.
struct listing {
	struct ilmap_code *code;
	bool has_copy; // The version is listed for a method that it inlined, not for its own.
	// Frames start at the one that was asked for. A row without code has none.
	struct ilmap_span *ranges;
	size_t count;
};

// For a version of a method that matches.
enum exit_status list_own_code(struct listing *listing, struct ilmap_resolver *resolver,
			       const struct ilmap_version *version, const struct question *question);
// For any version with inline data. `has_copy` stays false if it inlined no method that matches.
enum exit_status list_inlined_code(struct listing *listing, struct ilmap_resolver *resolver,
				   const struct ilmap_version *version, struct question *question);
void listing_deinit(struct listing *listing);

// The frame of the version's own method, which has a name from the dll where the trace has none.
static inline const struct ilmap_frame *own_frame(const struct ilmap_span *span)
{
	return &span->frames[span->frame_count - 1];
}

// Where a listing stands in the output.
struct position {
	bool first;
	size_t versions_of_method; // 0 unless the listing is its method's first.
};

enum exit_status print_listing_text(const struct listing *listing, enum wanted wanted,
				    struct position position);
enum exit_status print_listing_json(const struct listing *listing);
