#include "consumer/tables/join/pairing.h"

#include "consumer/tables/join/bodies.h"
#include "consumer/tables/join/processes.h"
#include "consumer/tables/join/versions.h"

static bool has_key(const struct slot *slot, struct slot_key key)
{
	return slot && slot->key.thread_or_method == key.thread_or_method && slot->key.pid == key.pid &&
	       slot->key.by_method == key.by_method;
}

struct slot *slot_for(struct join *join, const struct event *event, uint64_t method_id)
{
	const struct record *record = event->record;
	bool by_method = record->thread == RECORD_NO_THREAD;
	struct slot_key key = {by_method ? method_id : record->thread, record->pid, by_method};
	struct slot **recent = join->recent_slots;
	if (!has_key(recent[0], key)) {
		struct slot *slot = has_key(recent[1], key) ? recent[1] : HASH_GET_OR_ADD(join->slots, key);
		recent[1] = recent[0];
		recent[0] = slot;
	}
	return recent[0];
}

static void drop_held_map(struct join *join, struct slot *slot)
{
	join->map->trace.orphan_maps += slot->held_map.count != 0;
	slot->held_map.count = 0;
}

static void free_slot(struct join *join, struct slot *slot)
{
	drop_held_map(join, slot);
	array_deinit(&slot->held_map);
	array_deinit(&slot->rich_chunks);
	HASH_DEL(join->slots, slot);
	free(slot);
	memset((void *)join->recent_slots, 0, sizeof(join->recent_slots));
}

void pairing_gap(struct join *join, uint32_t pid, uint64_t thread)
{
	struct slot *slot = HASH_GET(join->slots, ((struct slot_key){.thread_or_method = thread, .pid = pid}));
	if (slot)
		free_slot(join, slot);
}

void pairing_drop_slots(struct join *join, bool (*is_stale)(const struct slot *slot, int64_t before),
			int64_t before)
{
	for (struct slot *slot = join->slots, *next; slot; slot = next) {
		next = slot->hh.next;
		if (!is_stale || is_stale(slot, before))
			free_slot(join, slot);
	}
}

// There can be as many of these as methods, so none stays without a reason.
static void release_method_slot(struct join *join, struct slot *slot)
{
	if (slot->key.by_method && !slot->maps_due && !slot->held_map.count && !slot->compiling_count)
		free_slot(join, slot);
}

// Only a profiler gives an untiered method a second body, and that has another id.
static bool is_only_body(const struct ilmap_version *version, const struct clr_map *map)
{
	return version->tier <= ILMAP_TIER_OPTIMIZED && !version->native_version && !map->rejit_id;
}

// For a map and a method event that are neighbours in a slot. From .NET 7 on their ids settle the question.
static bool is_pair(const struct join *join, const struct slot *slot, const struct clr_map *map,
		    const struct ilmap_version *version, int64_t since, int64_t now)
{
	if (map->method_id != version->method_id)
		return false;
	if (map->has_il_version && MIN_OF(map->rejit_id, ILMAP_NONE) != version->native_version)
		return false;
	// Ids prove nothing where they are reused, as those of dynamic and collectible code are.
	bool ids_last = !version_is_dynamic(version) && version->module->collectible != ILMAP_YES;
	if (map->has_il_version && ids_last)
		return true;
	if (slot->crowded || join->all_lost_until >= since)
		return false;
	return join->unplaced_until < since || now - since <= BACK_TO_BACK_NS ||
	       (ids_last && is_only_body(version, map));
}

static struct ilmap_error *take_held_map(struct join *join, struct slot *slot, struct ilmap_version *version,
					 int64_t now)
{
	struct clr_map map;
	if (!slot->held_map.count ||
	    !clr_map_decode(cursor_over(slot->held_map.items, slot->held_map.count), &map) ||
	    !is_pair(join, slot, &map, version, slot->held_ns, now))
		return NULL;
	slot->held_map.count = 0;
	return version_take_map(join, version, &map, false);
}

// A class constructor that runs during a compilation starts others inside it.
static void take_il_size(const struct join *join, struct slot *slot, struct ilmap_version *version)
{
	for (size_t i = slot->compiling_count; i--;) {
		if (slot->compiling[i].method_id != version->method_id)
			continue;
		// Dynamic methods say 0.
		if (slot->compiling[i].il_size && !slot->crowded && join->all_lost_until < slot->compiling_ns)
			version->il_size = slot->compiling[i].il_size;
		slot->compiling_count = i;
		return;
	}
}

static void remember(struct slot *slot, struct ilmap_version *version, int64_t now, bool map_follows)
{
	slot->crowded = map_follows && slot->key.by_method && slot->maps_due;
	slot->maps_due = slot->crowded ? slot->maps_due + 1 : map_follows;
	slot->loaded = version;
	slot->loaded_ns = now;
	slot->rich_chunks.count = slot->rich_chunk_count = 0;
	slot->undescribed_count = 0;
}

struct ilmap_error *method_event(struct join *join, const struct event *event)
{
	struct clr_method method;
	if (!clr_method_decode_measured(event->payload, event->verbose, event->record->prepared, &method))
		return join_bad_payload(join, event);
	struct ilmap_version *version;
	TRY(bodies_apply(join, event, &method, &version));
	if (event->occasion == CLR_LOAD)
		event->process->process.loads_recorded = true;
	if (is_rundown(event->occasion)) {
		version->flags |= ILMAP_VERSION_IN_RUNDOWN;
		process_rundown_event(event, CLR_METHOD);
	}
	// A cold part comes between its body and that body's map.
	if (method.flags & CLR_METHOD_COLD)
		return NULL;

	struct slot *slot = slot_for(join, event, method.method_id);
	if (!slot)
		return error_no_memory();
	int64_t now = event->record->time;
	if (event->occasion == CLR_END_RUNDOWN)
		TRY(take_held_map(join, slot, version, now));
	drop_held_map(join, slot);
	if (event->occasion == CLR_LOAD)
		take_il_size(join, slot, version);
	remember(slot, version, now, event->occasion == CLR_LOAD || event->occasion == CLR_START_RUNDOWN);
	release_method_slot(join, slot);
	return NULL;
}

static struct ilmap_error *hold_map(struct join *join, struct slot *slot, const struct event *event)
{
	slot->crowded = slot->key.by_method && slot->held_map.count;
	drop_held_map(join, slot);
	slot->maps_due = 0;
	slot->held_ns = event->record->time;
	size_t size = cursor_left(&event->payload);
	return ARRAY_APPEND(&slot->held_map, event->payload.pos, size) ? NULL : error_no_memory();
}

struct ilmap_error *map_event(struct join *join, const struct event *event)
{
	struct ilmap_trace *trace = &join->map->trace;
	trace->map_events++;
	struct clr_map map;
	if (!clr_map_decode(event->payload, &map)) {
		trace->orphan_maps++;
		return join_bad_payload(join, event);
	}
	struct slot *slot = slot_for(join, event, map.method_id);
	if (!slot)
		return error_no_memory();
	if (event->occasion == CLR_END_RUNDOWN)
		return hold_map(join, slot, event);

	bool live = event->occasion == CLR_LOAD;
	event->process->process.maps_recorded |= live;
	drop_held_map(join, slot);
	if (slot->maps_due && is_pair(join, slot, &map, slot->loaded, slot->loaded_ns, event->record->time))
		TRY(version_take_map(join, slot->loaded, &map, live));
	else
		trace->orphan_maps++;
	slot->maps_due -= slot->maps_due != 0;
	release_method_slot(join, slot);
	return NULL;
}

struct ilmap_error *jitting_started_event(struct join *join, const struct event *event)
{
	struct clr_jitting_started started;
	if (!clr_jitting_started_decode(event->payload, &started))
		return join_bad_payload(join, event);
	struct slot *slot = slot_for(join, event, started.method_id);
	if (!slot)
		return error_no_memory();
	if (!slot->key.by_method) {
		drop_held_map(join, slot);
		slot->maps_due = 0;
	}
	// A compilation that fails has no load, so the oldest gives way.
	if (slot->compiling_count == MAX_NESTED_COMPILATIONS)
		memmove(slot->compiling, slot->compiling + 1,
			--slot->compiling_count * sizeof(*slot->compiling));
	slot->compiling[slot->compiling_count++] = started;
	slot->compiling_ns = event->record->time;
	return NULL;
}
