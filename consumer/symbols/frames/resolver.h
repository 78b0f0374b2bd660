// What lies behind struct ilmap_resolver.
#pragma once

#include <ilmap/resolve.h>

#include "consumer/symbols/frames/method_source.h"
#include "consumer/symbols/precompiled/precompiled.h"

// One allocation holds this, its spans and their frames.
struct code {
	struct ilmap_code code;
	struct ilmap_resolver *resolver;
	struct method_source root;
	struct code *next; // Among those that the resolver keeps.
	uint32_t starts[]; // Of the spans, close together for the search.
};

struct ilmap_resolver {
	const struct ilmap *map;
	struct ilmap_symbols *symbols; // Or NULL.
	struct precompiled *precompiled;
	_Atomic(const struct ilmap_code *) *codes; // By version.
	size_t code_count;
	_Atomic(struct code *) kept;
	struct memo siblings; // Its one value is the versions, grouped by the IL that they were compiled from.
};

// The result is freed with free.
struct ilmap_error *code_build(struct ilmap_resolver *resolver, const struct ilmap_version *version,
			       struct code **ret);
