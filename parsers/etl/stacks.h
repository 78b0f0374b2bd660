// Joins CPU samples and CLR events to their stacks, and samples to their processes.
//
// A stack comes after its event, in parts, and a part may be a key that only the end of the trace defines. So
// such events are held here until then, with each distinct part stored once, and the sink gets no watermark.
#pragma once

#include "parsers/etl/sift.h"

struct etl_stacks;

// NULL means no memory.
struct etl_stacks *etl_stacks_create(struct record_sink *sink);
void etl_stacks_destroy(struct etl_stacks *stacks);

// Both take events in time order. This one holds a copy of the record, or pushes it if it needs no stack,
struct ilmap_error *etl_stacks_pass(struct etl_stacks *stacks, const struct record *record, uint64_t ticks);
// and this one takes the kinds of event that exist only for the join.
struct ilmap_error *etl_stacks_note(struct etl_stacks *stacks, const struct etl_event *event);

// Gives the held records to the sink.
struct ilmap_error *etl_stacks_finish(struct etl_stacks *stacks);
