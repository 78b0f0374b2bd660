// A method event names its module by id, and a collectible module's id goes to others. Where the events that
// told of that are missing, a version may have been given a module that was not its own.
#pragma once

#include "consumer/tables/join/state.h"

// Once all records are applied: gives each such version a stand-in for its module.
struct ilmap_error *owners_check(struct join *join);
