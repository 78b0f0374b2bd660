// Joins each map to its body. A map has no address, and no set of ids picks out a body on every runtime, so
// the join goes by order on one thread: a map directly follows its load or start rundown record, and directly
// precedes its end rundown record. A map whose owner is not proven by that is an orphan.
#pragma once

#include "consumer/tables/join/state.h"

struct ilmap_error *method_event(struct join *join, const struct event *event);
struct ilmap_error *map_event(struct join *join, const struct event *event);
struct ilmap_error *jitting_started_event(struct join *join, const struct event *event);

// Gives the slot of an event about a method. NULL means no memory.
struct slot *slot_for(struct join *join, const struct event *event, uint64_t method_id);
// Nothing before a gap in a thread can be paired with anything after it.
void pairing_gap(struct join *join, uint32_t pid, uint64_t thread);
// Frees the slots for which `is_stale` holds, or all if that is NULL. Their held maps are orphans.
void pairing_drop_slots(struct join *join, bool (*is_stale)(const struct slot *slot, int64_t before),
			int64_t before);
