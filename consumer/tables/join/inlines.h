// Inline trees. Rich debug info follows a body's load and map on the compiling thread, and a MethodDetails
// event for each inlinee follows that.
#pragma once

#include "consumer/tables/join/state.h"

struct ilmap_error *rich_debug_info_event(struct join *join, const struct event *event);
struct ilmap_error *method_details_event(struct join *join, const struct event *event);
struct ilmap_error *bulk_type_event(struct join *join, const struct event *event);

// Adds what only the whole trace tells: the names of inlinees that have code of their own, and call offsets.
struct ilmap_error *inlines_finish(struct join *join);
