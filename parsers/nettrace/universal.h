// The Universal providers of machine-wide traces (UniversalProviders.md), as events of PROVIDER_SYSTEM.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "parsers/records.h"

// A zeroed one is empty.
struct universal {
	struct held_symbols *processes;
	struct bytes payload;
};

// Gives the enum system_event that a row of metadata describes, or EVENT_ID_LIMIT.
uint32_t universal_event_id(struct cursor provider, struct cursor event_name);
// Takes each of the runtime's events, once `processes` is set.
struct ilmap_error *universal_observe(struct universal *universal, const struct record *record);
// Pushes what becomes of an event whose payload is still the provider's own.
struct ilmap_error *universal_push(struct universal *universal, struct record_sink *sink,
				   const struct record *record);
// Follows the last event.
struct ilmap_error *universal_finish(struct universal *universal, struct record_sink *sink);
void universal_deinit(struct universal *universal);
