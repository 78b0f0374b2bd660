// The parts of `show`: finding methods by name, and printing their code.
#pragma once

#include "cli/session.h"

// A name or a glob, as in ilmap_version_matches. A generic type also answers to its name without arguments.
struct pattern {
	const char *text;
	// The latest test, since the frames of a body repeat their names.
	const char *type, *name;
	bool matched;
};

enum exit_status pattern_test(struct pattern *pattern, const char *type, const char *name, bool *ret);

// Says that nothing matches, and which names are near. Gives STATUS_FAILED.
enum exit_status fail_with_near_names(const struct ilmap *map, const char *pattern);

// Each prints whole lines.
enum exit_status print_method_heading(const struct ilmap_version *version, size_t version_count);
void print_version_heading(const struct ilmap_code *code);
enum exit_status print_table(const struct ilmap_code *code);
// Prints the frames from `innermost`, an index, outwards.
enum exit_status print_span(const struct ilmap_code *code, const struct ilmap_span *span, uint32_t innermost);
void print_row(const struct ilmap_code *code, struct ilmap_row row);
