// Code that an event names without being a method event: a precompiled entry point, or a symbol of the system.
#pragma once

#include "consumer/tables/join/state.h"

struct ilmap_error *entry_point_event(struct join *join, const struct event *event);
struct ilmap_error *code_symbol_event(struct join *join, const struct event *event);
