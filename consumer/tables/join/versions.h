// Fills a code version from the events that tell of it.
#pragma once

#include "consumer/tables/join/state.h"

static inline bool version_is_dynamic(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_DYNAMIC || version->kind == ILMAP_KIND_STUB;
}

// By the flags alone, so an IL stub counts as dynamic.
static inline enum ilmap_kind method_kind(const struct clr_method *method)
{
	if (method->flags & CLR_METHOD_DYNAMIC)
		return ILMAP_KIND_DYNAMIC;
	if (method->flags & CLR_METHOD_HELPER)
		return ILMAP_KIND_HELPER;
	return method->flags & CLR_METHOD_JITTED ? ILMAP_KIND_JIT : ILMAP_KIND_PRECOMPILED;
}

// Adds a version to the map. Precompiled code of size 0 is an entry point.
struct ilmap_error *version_create(struct join *join, const struct event *event,
				   const struct clr_method *method, const struct module_record *module,
				   struct ilmap_version **ret);
// Takes from a further event what the earlier ones lacked.
struct ilmap_error *version_learn(struct join *join, struct ilmap_version *version,
				  const struct clr_method *method);
// Puts what a method event says in place of what an entry point or a symbol said.
void version_complete(struct ilmap_version *version, const struct event *event, const struct clr_method *method,
		      const struct module_record *module);
// `live` tells a map of a load from one of a rundown.
struct ilmap_error *version_take_map(struct join *join, struct ilmap_version *version,
				     const struct clr_map *map, bool live);
// NULL means no memory.
struct ilmap_details *version_details(struct join *join, struct ilmap_version *version);

// ILStubGenerated, which comes before the stub's load.
struct ilmap_error *stub_event(struct join *join, const struct event *event);
