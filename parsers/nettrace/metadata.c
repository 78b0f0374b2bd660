#include "parsers/nettrace/metadata.h"

#include "base/text.h"
#include "parsers/nettrace/event_header.h"
#include "parsers/nettrace/framing_v6.h"
#include "parsers/nettrace/universal.h"

static const char *const names[] = {
	[PROVIDER_RUNTIME] = "Microsoft-Windows-DotNETRuntime",
	[PROVIDER_RUNDOWN] = "Microsoft-Windows-DotNETRuntimeRundown",
	[PROVIDER_PRIVATE] = "Microsoft-Windows-DotNETRuntimePrivate",
	[PROVIDER_SAMPLER] = "Microsoft-DotNETCore-SampleProfiler",
	[PROVIDER_EVENTPIPE] = "Microsoft-DotNETCore-EventPipe",
};

enum provider provider_from_name(struct utf16 name)
{
	for (enum provider provider = PROVIDER_RUNTIME; provider < COUNT_OF(names); provider++) {
		if (utf16_equals(name, names[provider]))
			return provider;
	}
	return PROVIDER_OTHER;
}

struct ilmap_error *metadata_define(struct metadata_table *table, const struct event_filter *wanted,
				    uint32_t metadata_id, enum provider provider, uint32_t event_id)
{
	while (table->types.count <= metadata_id) {
		if (!ARRAY_PUSH(&table->types, (struct event_type){0}))
			return error_no_memory();
	}
	if (table->types.items[metadata_id].use == METADATA_UNDEFINED &&
	    !ARRAY_PUSH(&table->defined, metadata_id))
		return error_no_memory();
	table->types.items[metadata_id] = (struct event_type){
		.use = event_filter_has(wanted, provider, event_id) ? METADATA_WANTED : METADATA_SKIPPED,
		.provider = (uint8_t)provider,
		.id = (uint16_t)event_id,
	};
	table->revision++;
	return NULL;
}

struct ilmap_error *metadata_read_row(struct metadata_table *table, const struct event_filter *wanted,
				      struct cursor row, bool *sound)
{
	uint32_t metadata_id = cursor_u32(&row);
	struct utf16 provider = cursor_utf16(&row);
	uint32_t event_id = cursor_u32(&row);
	if (!row.overrun && metadata_id < METADATA_ID_LIMIT)
		return metadata_define(table, wanted, metadata_id, provider_from_name(provider), event_id);
	*sound = false;
	return NULL;
}

static struct ilmap_error *read_row_v6(struct metadata_table *table, const struct event_filter *wanted,
				       struct cursor row, bool *sound)
{
	uint64_t metadata_id = cursor_varint(&row);
	struct cursor name = nettrace6_string(&row);
	uint32_t event_id = (uint32_t)cursor_varint(&row);
	struct cursor event_name = nettrace6_string(&row);
	if (row.overrun || metadata_id >= METADATA_ID_LIMIT) {
		*sound = false;
		return NULL;
	}
	for (enum provider provider = PROVIDER_RUNTIME; provider < COUNT_OF(names); provider++) {
		if (nettrace6_string_is(name, names[provider]))
			return metadata_define(table, wanted, (uint32_t)metadata_id, provider, event_id);
	}
	return metadata_define(table, wanted, (uint32_t)metadata_id, PROVIDER_SYSTEM,
			       universal_event_id(name, event_name));
}

static void flush(struct metadata_table *table)
{
	ARRAY_FOREACH (id, &table->defined)
		table->types.items[*id].use = METADATA_UNDEFINED;
	table->defined.count = 0;
	table->revision++;
}

static struct ilmap_error *read_block_v6(struct metadata_table *table, const struct event_filter *wanted,
					 const struct block *block, bool *sound)
{
	struct cursor c = block->body;
	if (block->kind == BLOCK_SEQUENCE_POINT) {
		cursor_u64(&c); // The time.
		if (cursor_u32(&c) & POINT_FLUSHES_METADATA)
			flush(table);
	} else if (block->kind == BLOCK_METADATA) {
		cursor_take(&c, cursor_u16(&c)); // Reserved.
		while (cursor_left(&c))
			TRY(read_row_v6(table, wanted, cursor_split(&c, cursor_u16(&c)), sound));
		*sound &= !c.overrun;
	}
	return NULL;
}

struct ilmap_error *metadata_read_block(struct metadata_table *table, const struct event_filter *wanted,
					uint32_t version, const struct block *block, bool *sound)
{
	if (version >= NETTRACE_6)
		return read_block_v6(table, wanted, block, sound);
	if (block->kind != BLOCK_METADATA)
		return NULL;
	struct event_block rows = event_block_open(block->body);
	for (struct event_header row = {0}; event_block_next(&rows, &row);)
		TRY(metadata_read_row(table, wanted, cursor_over(row.payload, row.size), sound));
	*sound &= !rows.events.overrun;
	return NULL;
}

struct ilmap_error *metadata_copy(struct metadata_table *to, const struct metadata_table *from)
{
	if (to->revision == from->revision)
		return NULL;
	to->types.count = to->defined.count = 0;
	to->revision = from->revision;
	return ARRAY_APPEND(&to->types, from->types.items, from->types.count) &&
			       ARRAY_APPEND(&to->defined, from->defined.items, from->defined.count)
		       ? NULL
		       : error_no_memory();
}

void metadata_deinit(struct metadata_table *table)
{
	array_deinit(&table->types);
	array_deinit(&table->defined);
}
