// Joins CPU samples and CLR events to their stacks, and samples to their processes.
//
// A stack comes after its event, in parts, and a part may be a key that only the end of the trace defines. So
// every record is held here until then, with each distinct part stored once.
#pragma once

#include "parsers/etl/sift.h"

struct etl_stacks;

// NULL means no memory.
struct etl_stacks *etl_stacks_create(struct record_sink *sink);
void etl_stacks_destroy(struct etl_stacks *stacks);

// Both take events in time order. This one copies the record, which is on its way to the sink,
struct ilmap_error *etl_stacks_hold(struct etl_stacks *stacks, const struct record *record, uint64_t ticks);
// and this one takes the kinds of event that exist only for the join.
struct ilmap_error *etl_stacks_note(struct etl_stacks *stacks, const struct etl_event *event);

// Gives all the records to the sink.
struct ilmap_error *etl_stacks_finish(struct etl_stacks *stacks);
