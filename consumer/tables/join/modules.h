// Modules: the lifetimes of a module id, and the assembly of each.
#pragma once

#include "consumer/tables/join/state.h"

// Gives the module that has the id now. A rundown names a module only after its methods, so until an event
// describes it this is a stand-in. NULL means no memory.
struct module_record *module_for(struct join *join, const struct event *event, uint32_t instance, uint64_t id);
// The same, for an id whose runtime instance is that of `neighbour`; it does not bring a module back to life.
struct module_record *module_beside(struct join *join, const struct event *event,
				    const struct ilmap_module *neighbour, uint64_t id);

struct ilmap_error *module_event(struct join *join, const struct event *event);
struct ilmap_error *assembly_event(struct join *join, const struct event *event);
