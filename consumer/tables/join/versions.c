#include "consumer/tables/join/versions.h"

#include "base/text.h"

static uint32_t version_number(uint64_t number)
{
	return (uint32_t)MIN_OF(number, ILMAP_NONE);
}

struct ilmap_details *version_details(struct join *join, struct ilmap_version *version)
{
	if (!version->details)
		version->details =
			arena_copy(&join->map->code, &(struct ilmap_details){0}, sizeof(struct ilmap_details));
	return (struct ilmap_details *)version->details;
}

static struct ilmap_error *learn_stub_target(struct join *join, struct ilmap_version *version)
{
	struct scoped_id key = {.id = version->method_id, .process = version->module->process->index};
	struct name_entry *entry = HASH_GET(join->stub_targets, key);
	if (!entry)
		return NULL;
	struct ilmap_details *details = version_details(join, version);
	if (!details)
		return error_no_memory();
	details->stub_target = entry->name;
	HASH_DEL(join->stub_targets, entry);
	free(entry);
	return NULL;
}

static struct ilmap_error *learn_names(struct join *join, struct ilmap_version *version,
				       const struct clr_method *method)
{
	version->type = join_shared_text(join, method->type);
	version->name = text_from_utf16(&join->map->code, method->name);
	version->signature = join_shared_text(join, method->signature);
	if (!version->type || !version->name || !version->signature)
		return error_no_memory();
	if (version->kind != ILMAP_KIND_DYNAMIC || *version->name != 'I' ||
	    !(text_starts_with(version->name, "IL_STUB_") || text_starts_with(version->name, "InvokeStub_")))
		return NULL;
	version->kind = ILMAP_KIND_STUB;
	return learn_stub_target(join, version);
}

struct ilmap_error *version_learn(struct join *join, struct ilmap_version *version,
				  const struct clr_method *method)
{
	// Unload events drop the tier, and may drop the native version.
	if (version->tier == ILMAP_TIER_UNKNOWN)
		version->tier = method->flags >> CLR_METHOD_TIER_SHIFT & CLR_METHOD_TIER_MASK;
	if (!version->native_version && method->native_version) {
		version->native_version = version_number(method->native_version);
		version->il_version = version->table ? version->il_version : ILMAP_NONE;
	}
	return method->name.bytes && !version->name ? learn_names(join, version, method) : NULL;
}

static uint8_t flags_of(const struct clr_method *method)
{
	return (method->flags & CLR_METHOD_GENERIC ? ILMAP_VERSION_GENERIC : 0) |
	       (method->flags & CLR_METHOD_SHARED_GENERIC ? ILMAP_VERSION_SHARED_GENERIC : 0) |
	       (method->flags & CLR_METHOD_COLD ? ILMAP_VERSION_COLD : 0);
}

// The first native version always has the first IL version, so both start as 0.
static void describe(struct ilmap_version *version, const struct event *event, const struct clr_method *method,
		     const struct module_record *module)
{
	*version = (struct ilmap_version){
		.start = method->start,
		.method_id = method->method_id,
		.module = &module->module,
		.seen_ns = event->record->time,
		.unload_ns = ILMAP_NO_TIME,
		.size = method->size,
		.token = method->token,
		.il_size = ILMAP_NONE,
		.kind = (uint8_t)method_kind(method),
		.flags = flags_of(method),
	};
	if (version->kind == ILMAP_KIND_PRECOMPILED) {
		version->tier = ILMAP_TIER_PRECOMPILED;
		version->flags |= method->size ? 0 : ILMAP_VERSION_ENTRY_ONLY;
	}
	// An entry point tells when the runtime first used the code, which has been in its image all along.
	if (event->occasion == CLR_LOAD && !(version->flags & ILMAP_VERSION_ENTRY_ONLY))
		version->flags |= ILMAP_VERSION_LOAD_KNOWN;
}

struct ilmap_error *version_create(struct join *join, const struct event *event,
				   const struct clr_method *method, const struct module_record *module,
				   struct ilmap_version **ret)
{
	struct ilmap *map = join->map;
	struct ilmap_version *version = slab_alloc(&join->version_slab, &map->code, sizeof(*version));
	if (!version || map->versions.count == ILMAP_NONE || !ARRAY_PUSH(&map->versions, version))
		return error_no_memory();
	describe(version, event, method, module);
	version->index = (uint32_t)map->versions.count - 1;
	*ret = version;
	return version_learn(join, version, method);
}

void version_complete(struct ilmap_version *version, const struct event *event, const struct clr_method *method,
		      const struct module_record *module)
{
	const struct ilmap_version sketch = *version;
	describe(version, event, method, module);
	version->index = sketch.index;
	version->seen_ns = sketch.seen_ns;
	version->unload_ns = sketch.unload_ns;
	version->end = sketch.end;
	if (!method->name.bytes) {
		version->type = sketch.type;
		version->name = sketch.name;
		version->signature = sketch.signature;
	}
}

// Every other runtime starts a map with its prolog, and Mono has no such markers.
static bool is_from_mono(const struct clr_map *map)
{
	return map->instance == CLR_INSTANCE_MONO && (int32_t)load_u32(map->il_offsets) >= 0;
}

// MonoVM sends this where it has no table.
static bool is_placeholder(const struct clr_map *map, const struct ilmap_version *version)
{
	return is_from_mono(map) && map->count == 1 && load_u32(map->il_offsets) == 0 &&
	       load_u32(map->native_offsets) == version->size;
}

// Maps come sorted by IL offset.
static struct ilmap_error *build_table(struct join *join, const struct clr_map *map,
				       const struct ilmap_table **ret)
{
	struct ilmap_table *table = ARENA_NEW(&join->map->code, struct ilmap_table, 1);
	struct ilmap_entry *entries = ARENA_NEW(&join->map->code, struct ilmap_entry, map->count);
	if (!table || !entries || !ARRAY_RESERVE(&join->sort_space, map->count))
		return error_no_memory();
	struct sort_item *items = join->sort_space.items;
	for (size_t i = 0; i < map->count; i++) {
		items[i].key = load_u32(map->native_offsets + i * sizeof(uint32_t));
		items[i].value = load_u32(map->il_offsets + i * sizeof(uint32_t));
	}
	if (!sort_by_key(items, map->count))
		return error_no_memory();
	for (size_t i = 0; i < map->count; i++)
		entries[i] =
			(struct ilmap_entry){.native = (uint32_t)items[i].key, .il = (int32_t)items[i].value};
	*table = (struct ilmap_table){
		.entries = entries,
		.count = map->count,
		.capped = map->count == CLR_MAP_CAP && !is_from_mono(map),
	};
	*ret = table;
	return NULL;
}

struct ilmap_error *version_take_map(struct join *join, struct ilmap_version *version,
				     const struct clr_map *map, bool live)
{
	if (map->has_il_version || live)
		version->il_version = version_number(map->has_il_version ? map->il_version : map->rejit_id);
	if (version->table || !map->count || is_placeholder(map, version))
		return NULL;
	TRY(build_table(join, map, &version->table));
	announce(join, ILMAP_CHANGE_TABLE, version);
	return NULL;
}

struct ilmap_error *stub_event(struct join *join, const struct event *event)
{
	struct clr_stub stub;
	if (!clr_stub_decode(event->payload, &stub))
		return join_bad_payload(join, event);
	if (!stub.target_name.length)
		return NULL;
	const char *type = join_shared_text(join, stub.target_type),
		   *name = join_shared_text(join, stub.target_name);
	const char *target =
		type && name ? arena_printf(&join->map->code, "%s%s%s", type, *type ? "." : "", name) : NULL;
	struct name_entry *entry =
		target ? HASH_GET_OR_ADD(join->stub_targets, scoped_id(event->process, 0, stub.method_id))
		       : NULL;
	if (!entry)
		return error_no_memory();
	entry->name = target;
	return NULL;
}
