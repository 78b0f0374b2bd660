// Keeps an endless stream in flat memory: what still matters is copied to a new arena, and the old one is
// freed.
#include "consumer/tables/index.h"
#include "consumer/tables/join/bodies.h"
#include "consumer/tables/join/pairing.h"

// Below this much growth, copying would cost more than it saves.
#define GROWTH_WORTH_COPYING (2 * MIB)

struct move {
	struct arena *arena;
	bool failed; // No memory. What was not copied is NULL.
};

static void *move_bytes(struct move *move, const void *bytes, size_t size)
{
	void *copy = bytes ? arena_copy(move->arena, bytes, size) : NULL;
	move->failed |= bytes && !copy;
	return copy;
}

static void move_text(struct move *move, const char **text)
{
	*text = move_bytes(move, *text, *text ? strlen(*text) + 1 : 0);
}

static struct module_record *move_module(struct move *move, struct module_record *old)
{
	if (!old || old->moved)
		return old ? old->moved : NULL;
	struct module_record *record = move_bytes(move, old, sizeof(*old));
	if (record) {
		record->open_bodies = NULL;
		move_text(move, &record->module.path);
		move_text(move, &record->module.assembly);
		move_text(move, &record->module.pdb_path);
	}
	return old->moved = record;
}

static void move_public_module(struct move *move, const struct ilmap_module **module)
{
	struct module_record *record = *module ? move_module(move, module_record_of(*module)) : NULL;
	*module = record ? &record->module : NULL;
}

static const struct ilmap_inlines *move_inlines(struct move *move, const struct ilmap_inlines *old)
{
	struct ilmap_inlines *inlines = move_bytes(move, old, sizeof(*old));
	if (!inlines)
		return NULL;
	struct ilmap_inline_node *nodes = move_bytes(move, old->nodes, old->node_count * sizeof(*nodes));
	for (uint32_t i = 0; nodes && i < old->node_count; i++) {
		move_public_module(move, &nodes[i].module);
		move_text(move, &nodes[i].type);
		move_text(move, &nodes[i].name);
	}
	inlines->nodes = nodes;
	inlines->rows = move_bytes(move, old->rows, old->row_count * sizeof(*old->rows));
	return inlines;
}

static struct ilmap_version *move_version(struct move *move, const struct ilmap_version *old)
{
	struct ilmap_version *version = move_bytes(move, old, sizeof(*old));
	if (!version)
		return NULL;
	move_public_module(move, &version->module);
	move_text(move, &version->type);
	move_text(move, &version->name);
	move_text(move, &version->signature);
	struct ilmap_table *table = move_bytes(move, old->table, sizeof(*table));
	if (table)
		table->entries = move_bytes(move, table->entries, table->count * sizeof(*table->entries));
	struct ilmap_details *details = move_bytes(move, old->details, sizeof(*details));
	if (details) {
		details->inlines = move_inlines(move, details->inlines);
		move_text(move, &details->stub_target);
	}
	version->table = table;
	version->details = details;
	return version;
}

static bool died_before(int64_t unload_ns, int64_t before)
{
	return unload_ns != ILMAP_NO_TIME && unload_ns < before;
}

static bool is_idle(const struct slot *slot, int64_t before)
{
	return MAX_OF(slot->loaded_ns, MAX_OF(slot->held_ns, slot->compiling_ns)) < before;
}

static void move_slots(struct join *join, struct ilmap_version *const *moved, int64_t before)
{
	pairing_drop_slots(join, is_idle, before);
	for (struct slot *slot = join->slots; slot; slot = slot->hh.next) {
		const struct ilmap_version *old = slot->loaded;
		slot->loaded = old ? moved[old->index] : NULL;
		if (!slot->loaded)
			slot->undescribed_count = slot->maps_due = 0;
		if (slot->undescribed_count) {
			const struct ilmap_inlines *inlines = slot->loaded->details->inlines;
			slot->undescribed = (struct ilmap_inline_node *)inlines->nodes + inlines->node_count -
					    slot->undescribed_count;
		}
	}
}

static bool is_of_dead_module(const struct join *join, const struct name_entry *type)
{
	const struct process_record *process =
		CONTAINER_OF(join->map->processes.items[type->key.process], struct process_record, process);
	struct scoped_id key = {
		.id = type->module_id, .process = type->key.process, .instance = process->runtimes[0].instance};
	return process->runtime_count && !HASH_GET(join->modules, key);
}

static void move_by_id(struct join *join, struct move *move, int64_t before)
{
	HASH_REMOVE_IF(join->modules, entry,
		       !entry->record || died_before(entry->record->module.unload_ns, before), free);
	HASH_REMOVE_IF(join->assemblies, entry, entry->time < before, free);
	HASH_REMOVE_IF(join->types, entry, is_of_dead_module(join, entry), free);
	join->recent_module = NULL;
	for (struct module_entry *entry = join->modules; entry; entry = entry->hh.next)
		entry->record = move_module(move, entry->record);
	for (struct assembly_entry *entry = join->assemblies; entry; entry = entry->hh.next) {
		entry->module = move_module(move, entry->module);
		move_text(move, &entry->name);
	}
	for (struct name_entry *entry = join->types; entry; entry = entry->hh.next)
		move_text(move, &entry->name);
	for (struct name_entry *entry = join->stub_targets; entry; entry = entry->hh.next)
		move_text(move, &entry->name);
}

// Comes last, since the other steps find a moved version by its old index.
static void relist(struct ilmap *map, struct ilmap_version *const *moved)
{
	size_t count = map->versions.count;
	ARRAY_KEEP_IF(&map->versions, version, (*version = moved[(*version)->index]));
	map->trace.filtered |= map->versions.count < count;
	for (size_t i = 0; i < map->versions.count; i++)
		map->versions.items[i]->index = (uint32_t)i;
	ARRAY_KEEP_IF(&map->modules, module, module_record_of(*module)->moved);
	for (size_t i = 0; i < map->modules.count; i++) {
		map->modules.items[i] = &module_record_of(map->modules.items[i])->moved->module;
		map->modules.items[i]->index = (uint32_t)i;
	}
}

// Code that still lives may have been loaded during an old loss, so old losses become one, and do not vanish.
static void merge_old_losses(struct ilmap *map, int64_t before)
{
	struct ilmap_loss merged = {
		.from_ns = INT64_MAX, .to_ns = INT64_MIN, .thread = UINT64_MAX, .pid = ILMAP_NONE};
	size_t count = map->losses.count;
	ARRAY_FOREACH (loss, &map->losses) {
		if (loss->to_ns < before) {
			merged.from_ns = MIN_OF(merged.from_ns, loss->from_ns);
			merged.to_ns = MAX_OF(merged.to_ns, loss->to_ns);
			merged.count += loss->count;
		}
	}
	ARRAY_KEEP_IF(&map->losses, loss, loss->to_ns >= before);
	if (map->losses.count < count)
		map->losses.items[map->losses.count++] = merged;
}

static size_t size_of(const struct join *join)
{
	const struct ilmap *map = join->map;
	return map->code.reserved + map->losses.count * sizeof(*map->losses.items) +
	       HASH_COUNT(join->slots) * sizeof(struct slot);
}

bool join_should_forget(const struct join *join)
{
	return size_of(join) >= 2 * join->size_after_forgetting + GROWTH_WORTH_COPYING;
}

struct ilmap_error *join_forget(struct join *join, int64_t age_ns)
{
	struct ilmap *map = join->map;
	int64_t before;
	if (__builtin_sub_overflow(join->watermark, age_ns, &before))
		return NULL;
	CLEANUP(freep)
	struct ilmap_version **moved =
		(struct ilmap_version **)calloc(map->versions.count + 1, sizeof(struct ilmap_version *));
	if (!moved)
		return error_no_memory();
	CLEANUP(arena_deinit) struct arena old_arena UNUSED = map->code;
	map->code = (struct arena){0};
	index_reset(map->index);
	join_drop_shared_texts(join);
	join->body_slab = join->version_slab = (struct slab){0};
	join->spare_bodies = NULL;
	join->held_calls.count = 0;

	struct move move = {.arena = &map->code};
	ARRAY_FOREACH (version, &map->versions) {
		if (!died_before((*version)->unload_ns, before))
			moved[(*version)->index] = move_version(&move, *version);
	}
	move_by_id(join, &move, before);
	if (move.failed)
		return error_no_memory();
	move_slots(join, moved, before);
	ARRAY_FOREACH (process, &map->processes)
		TRY(bodies_move(join, CONTAINER_OF(*process, struct process_record, process), moved));
	relist(map, moved);
	merge_old_losses(map, before);
	join->size_after_forgetting = size_of(join);
	return NULL;
}
