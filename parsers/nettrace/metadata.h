// From a metadata id to the provider and id of its events, as far as they are wanted.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "parsers/records.h"

// The runtime counts ids from 1, one for each kind of event that it has written.
#define METADATA_ID_LIMIT (UINT32_C(1) << 20)

enum metadata_use {
	METADATA_UNDEFINED,
	METADATA_SKIPPED,
	METADATA_WANTED,
};

struct event_type {
	uint8_t use; // enum metadata_use
	uint8_t provider;
	uint16_t id;
};

struct metadata_table {
	ARRAY(struct event_type) types;
	uint64_t revision; // Counts changes, so that a copy knows whether it is current.
};

static inline struct event_type metadata_find(const struct metadata_table *table, uint32_t metadata_id)
{
	return metadata_id < table->types.count ? table->types.items[metadata_id] : (struct event_type){0};
}

enum provider provider_from_name(struct utf16 name);

// The id is below METADATA_ID_LIMIT.
struct ilmap_error *metadata_define(struct metadata_table *table, const struct event_filter *wanted,
				    uint32_t metadata_id, enum provider provider, uint32_t event_id);
// Defines all that a metadata block's body holds, and clears `*sound` if any of it cannot be read.
struct ilmap_error *metadata_read_block(struct metadata_table *table, const struct event_filter *wanted,
					struct cursor body, bool *sound);
struct ilmap_error *metadata_copy(struct metadata_table *to, const struct metadata_table *from);
