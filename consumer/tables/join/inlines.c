#include "consumer/tables/join/inlines.h"

#include <inttypes.h>

#include "consumer/tables/join/modules.h"
#include "consumer/tables/join/pairing.h"
#include "consumer/tables/join/versions.h"
#include "parsers/clr/inlining.h"

enum {
	// From this release on, the call offset of every node is garbage.
	FIRST_CORE_WITHOUT_CALL_OFFSETS = 10,
	// MethodDetails events come in the order of the nodes, but none comes for a dynamic method.
	NODES_TO_SKIP = 64,
	// An id that more versions have had is being reused.
	VERSIONS_OF_A_METHOD = 64,
};

static bool trusts_call_offsets(const struct process_record *process)
{
	return process->core_major && process->core_major < FIRST_CORE_WITHOUT_CALL_OFFSETS;
}

// Nodes are in pre-order, so a child follows its parent, and has only one. False if the links say otherwise.
static bool derive_parents(struct ilmap_inline_node *nodes, const struct clr_rich_node *links, uint32_t count)
{
	for (uint32_t parent = 0; parent < count; parent++) {
		for (uint32_t child = links[parent].child; child; child = links[child].sibling) {
			if (child <= parent || child >= count || nodes[child].parent != ILMAP_NONE)
				return false;
			nodes[child].parent = parent;
		}
	}
	return true;
}

// This and build_rows give NULL for what cannot be a tree.
static struct ilmap_error *build_nodes(struct join *join, const struct process_record *process,
				       struct clr_rich_info *info, struct ilmap_inline_node **ret)
{
	uint32_t count = info->node_count;
	bool undecided = !process->core_major && count > 1;
	CLEANUP(freep) struct clr_rich_node *links = reallocarray(NULL, count, sizeof(*links));
	struct ilmap_inline_node *nodes = ARENA_NEW(&join->map->code, struct ilmap_inline_node, count);
	uint32_t *offsets = undecided ? ARENA_NEW(&join->map->code, uint32_t, count) : NULL;
	struct held_calls held = {.process = process, .nodes = nodes, .offsets = offsets, .count = count};
	if (!links || !nodes || (undecided && (!offsets || !ARRAY_PUSH(&join->held_calls, held))))
		return error_no_memory();
	for (uint32_t i = 0; i < count; i++) {
		links[i] = clr_rich_next_node(info);
		nodes[i] = (struct ilmap_inline_node){
			.method_id = links[i].method_id,
			.parent = ILMAP_NONE,
			.call_il = i && trusts_call_offsets(process) ? links[i].call_il : ILMAP_NONE,
		};
		if (offsets)
			offsets[i] = links[i].call_il;
	}
	*ret = derive_parents(nodes, links, count) ? nodes : NULL;
	return NULL;
}

static struct ilmap_error *build_rows(struct join *join, struct clr_rich_info *info,
				      struct ilmap_inlines *inlines)
{
	struct ilmap_inline_row *rows = ARENA_NEW(&join->map->code, struct ilmap_inline_row, info->row_count);
	if (!rows || !ARRAY_RESERVE(&join->sort_space, info->row_count))
		return error_no_memory();
	struct sort_item *items = join->sort_space.items;
	for (uint32_t i = 0; i < info->row_count; i++) {
		struct clr_rich_row row = clr_rich_next_row(info);
		if (row.node >= info->node_count)
			return NULL;
		items[i] = (struct sort_item){.key = row.native,
					      .value = (uint64_t)row.node << 32 | (uint32_t)row.il};
	}
	if (!sort_by_key(items, info->row_count))
		return error_no_memory();
	for (uint32_t i = 0; i < info->row_count; i++) {
		rows[i] = (struct ilmap_inline_row){
			.native = (uint32_t)items[i].key,
			.il = (int32_t)items[i].value,
			.node = (uint32_t)(items[i].value >> 32),
		};
	}
	inlines->rows = rows;
	inlines->row_count = info->row_count;
	return NULL;
}

static void name_after(struct ilmap_inline_node *node, const struct ilmap_version *version)
{
	node->module = version->module;
	node->token = version->token;
	node->type = version->type;
	node->name = version->name;
}

static struct ilmap_error *attach_tree(struct join *join, const struct event *event, struct slot *slot)
{
	struct clr_rich_info info;
	if (!clr_rich_info_decode(cursor_over(slot->rich_chunks.items, slot->rich_chunks.count), &info))
		return join_bad_payload(join, event);
	struct ilmap_details *details = version_details(join, slot->loaded);
	struct ilmap_inlines *inlines = ARENA_NEW(&join->map->code, struct ilmap_inlines, 1);
	if (!details || !inlines)
		return error_no_memory();
	struct ilmap_inline_node *nodes = NULL;
	TRY(build_nodes(join, event->process, &info, &nodes));
	*inlines = (struct ilmap_inlines){.nodes = nodes, .node_count = info.node_count};
	TRY(build_rows(join, &info, inlines));
	if (!nodes || !inlines->rows)
		return join->sink.warn(&join->sink, "bad_inline_tree",
				       "the inline tree of the code at 0x%" PRIx64
				       " has a cycle or a stray link, and was dropped",
				       slot->loaded->start);
	name_after(nodes, slot->loaded);
	details->inlines = inlines;
	slot->undescribed = nodes + 1;
	slot->undescribed_count = info.node_count - 1;
	join->has_inlines = true;
	return NULL;
}

struct ilmap_error *rich_debug_info_event(struct join *join, const struct event *event)
{
	struct clr_rich_chunk chunk;
	if (!clr_rich_chunk_decode(event->payload, &chunk))
		return join_bad_payload(join, event);
	// In an ETW rundown the event follows a DCEnd, which is why a slot remembers every method event.
	struct slot *slot = slot_for(join, event, chunk.method_id);
	if (!slot)
		return error_no_memory();
	struct ilmap_version *version = slot->loaded;
	if (!version || version->method_id != chunk.method_id ||
	    version->native_version != chunk.native_version || chunk.index != slot->rich_chunk_count ||
	    (version->details && version->details->inlines))
		return NULL;
	if (version->il_version == ILMAP_NONE)
		version->il_version = (uint32_t)MIN_OF(chunk.il_version, ILMAP_NONE);
	size_t size = cursor_left(&chunk.data);
	if (!ARRAY_APPEND(&slot->rich_chunks, chunk.data.pos, size))
		return error_no_memory();
	slot->rich_chunk_count++;
	return chunk.last ? attach_tree(join, event, slot) : NULL;
}

struct ilmap_error *method_details_event(struct join *join, const struct event *event)
{
	struct clr_method_details details;
	if (!clr_method_details_decode(event->payload, &details))
		return join_bad_payload(join, event);
	if (!join->has_inlines || event->record->thread == RECORD_NO_THREAD)
		return NULL;
	struct slot *slot = slot_for(join, event, details.method_id);
	if (!slot)
		return error_no_memory();
	size_t skipped = 0, reach = MIN_OF(slot->undescribed_count, (size_t)NODES_TO_SKIP);
	while (skipped < reach && slot->undescribed[skipped].method_id != details.method_id)
		skipped++;
	if (skipped == reach)
		return NULL;
	struct ilmap_inline_node *node = &slot->undescribed[skipped];
	slot->undescribed = node + 1;
	slot->undescribed_count -= skipped + 1;

	// The token belongs to the module of the method's type. That of a generic need not be the loader
	// module.
	const struct name_entry *type = HASH_GET(join->types, scoped_id(event->process, 0, details.type_id));
	uint64_t module_id = type ? type->module_id : details.loader_module_id;
	struct module_record *module = module_beside(join, event, slot->loaded->module, module_id);
	if (!module)
		return error_no_memory();
	node->module = &module->module;
	node->token = details.token;
	node->type = type ? type->name : NULL;
	return NULL;
}

struct ilmap_error *bulk_type_event(struct join *join, const struct event *event)
{
	struct cursor c = event->payload;
	struct clr_type type;
	for (uint32_t left = clr_bulk_type_begin(&c); left && clr_bulk_type_next(&c, &type); left--) {
		struct name_entry *entry =
			HASH_GET_OR_ADD(join->types, scoped_id(event->process, 0, type.type_id));
		if (!entry)
			return error_no_memory();
		entry->module_id = type.module_id;
		entry->name = NULL;
		if (type.name.length && !(entry->name = join_shared_text(join, type.name)))
			return error_no_memory();
	}
	return NULL;
}

// Gives a version of the node's method, unless the id may have stood for another.
static const struct ilmap_version *own_code(const struct sort_item *by_id, size_t count,
					    const struct ilmap_version *host,
					    const struct ilmap_inline_node *node)
{
	size_t first = PARTITION_POINT(i, count, by_id[i].key < node->method_id);
	for (size_t i = first;
	     i < MIN_OF(count, first + VERSIONS_OF_A_METHOD) && by_id[i].key == node->method_id; i++) {
		const struct ilmap_version *version = by_id[i].pointer;
		const struct ilmap_module *module = version->module;
		if (module->process != host->module->process || !version->name || !version->token)
			continue;
		bool loaded_then = module->load_ns <= host->seen_ns &&
				   (module->unload_ns == ILMAP_NO_TIME || module->unload_ns >= host->seen_ns);
		if (node->token ? node->token == version->token && node->module == module : loaded_then)
			return version;
	}
	return NULL;
}

static struct ilmap_error *name_inlinees(const struct ilmap *map)
{
	size_t count = map->versions.count;
	CLEANUP(freep) struct sort_item *by_id = alloc_large(count * sizeof(*by_id));
	if (!by_id)
		return error_no_memory();
	for (size_t i = 0; i < count; i++)
		by_id[i] = (struct sort_item){.key = map->versions.items[i]->method_id,
					      .pointer = map->versions.items[i]};
	if (!sort_by_key(by_id, count))
		return error_no_memory();
	ARRAY_FOREACH (host, &map->versions) {
		const struct ilmap_inlines *inlines = (*host)->details ? (*host)->details->inlines : NULL;
		for (uint32_t i = 0; inlines && i < inlines->node_count; i++) {
			struct ilmap_inline_node *node = (struct ilmap_inline_node *)&inlines->nodes[i];
			const struct ilmap_version *version = i ? own_code(by_id, count, *host, node) : *host;
			if (version)
				name_after(node, version);
		}
	}
	return NULL;
}

struct ilmap_error *inlines_finish(struct join *join)
{
	ARRAY_FOREACH (held, &join->held_calls) {
		for (uint32_t i = 1; i < held->count && trusts_call_offsets(held->process); i++)
			held->nodes[i].call_il = held->offsets[i];
	}
	return join->has_inlines ? name_inlinees(join->map) : NULL;
}
