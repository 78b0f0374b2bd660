#include "parsers/nettrace/metadata.h"

#include "base/text.h"
#include "parsers/nettrace/event_header.h"

enum provider provider_from_name(struct utf16 name)
{
	static const char *const names[] = {
		[PROVIDER_RUNTIME] = "Microsoft-Windows-DotNETRuntime",
		[PROVIDER_RUNDOWN] = "Microsoft-Windows-DotNETRuntimeRundown",
		[PROVIDER_PRIVATE] = "Microsoft-Windows-DotNETRuntimePrivate",
		[PROVIDER_SAMPLER] = "Microsoft-DotNETCore-SampleProfiler",
		[PROVIDER_EVENTPIPE] = "Microsoft-DotNETCore-EventPipe",
	};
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
	table->types.items[metadata_id] = (struct event_type){
		.use = event_filter_has(wanted, provider, event_id) ? METADATA_WANTED : METADATA_SKIPPED,
		.provider = (uint8_t)provider,
		.id = (uint16_t)event_id,
	};
	table->revision++;
	return NULL;
}

struct ilmap_error *metadata_read_block(struct metadata_table *table, const struct event_filter *wanted,
					struct cursor body, bool *sound)
{
	struct event_block block = event_block_open(body);
	for (struct event_header event = {0}; event_block_next(&block, &event);) {
		struct cursor c = cursor_over(event.payload, event.size);
		uint32_t metadata_id = cursor_u32(&c);
		struct utf16 provider = cursor_utf16(&c);
		uint32_t event_id = cursor_u32(&c);
		if (c.overrun || metadata_id >= METADATA_ID_LIMIT)
			*sound = false;
		else
			TRY(metadata_define(table, wanted, metadata_id, provider_from_name(provider),
					    event_id));
	}
	*sound &= !block.events.overrun;
	return NULL;
}

struct ilmap_error *metadata_copy(struct metadata_table *to, const struct metadata_table *from)
{
	if (to->revision == from->revision)
		return NULL;
	to->types.count = 0;
	to->revision = from->revision;
	return ARRAY_APPEND(&to->types, from->types.items, from->types.count) ? NULL : error_no_memory();
}
