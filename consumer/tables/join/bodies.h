// Lifetimes of code. Addresses, method ids and module ids are all reused, so each method event is matched with
// the last owner of its range: it either tells of that body again, or of a new one that displaces it.
#pragma once

#include "consumer/tables/join/state.h"

// Applies a load, an unload or a rundown record. Gives the version that it tells of.
struct ilmap_error *bodies_apply(struct join *join, const struct event *event, const struct clr_method *method,
				 struct ilmap_version **ret);

// Whether a body, open or not, has exactly the range of a method.
bool bodies_has_code_at(struct join *join, struct process_record *process, const struct clr_method *method);

// `exits` says that this module's unload shows the process to be exiting.
struct ilmap_error *bodies_unload_module(struct join *join, const struct event *event,
					 struct module_record *module, bool exits);
// For a module id that turns out to have a new owner although no unload said so.
void bodies_change_module(struct join *join, const struct event *event, struct module_record *former,
			  struct module_record *successor);
void bodies_end_process(struct join *join, struct process_record *process, int64_t time);

// Rebuilds a process's bodies in the current arena. `moved` gives each version's new place by its old index, or
// NULL for one that is forgotten.
struct ilmap_error *bodies_move(struct join *join, struct process_record *process,
				struct ilmap_version *const *moved);
