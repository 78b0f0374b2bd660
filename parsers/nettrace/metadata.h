// From a metadata id to the provider and id of its events, as far as they are wanted.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "parsers/nettrace/framing.h"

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
	ARRAY(uint32_t) defined; // The ids in use, so that a flush need not visit the others.
	uint64_t revision;	 // Counts changes, so that a copy knows whether it is current.
};

static inline struct event_type metadata_find(const struct metadata_table *table, uint32_t metadata_id)
{
	return metadata_id < table->types.count ? table->types.items[metadata_id] : (struct event_type){0};
}

enum provider provider_from_name(struct utf16 name);

// The id is below METADATA_ID_LIMIT.
struct ilmap_error *metadata_define(struct metadata_table *table, const struct event_filter *wanted,
				    uint32_t metadata_id, enum provider provider, uint32_t event_id);
// Takes the payload of a metadata event, as in netperf 3 and nettrace 4 and 5. Like the next, it clears
// `*sound` if anything cannot be read.
struct ilmap_error *metadata_read_row(struct metadata_table *table, const struct event_filter *wanted,
				      struct cursor row, bool *sound);
// Takes any block of nettrace, and applies what it says of metadata.
struct ilmap_error *metadata_read_block(struct metadata_table *table, const struct event_filter *wanted,
					uint32_t version, const struct block *block, bool *sound);
struct ilmap_error *metadata_copy(struct metadata_table *to, const struct metadata_table *from);
void metadata_deinit(struct metadata_table *table);
