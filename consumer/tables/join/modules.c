#include "consumer/tables/join/modules.h"

#include <strings.h>

#include "base/text.h"
#include "base/writer.h"
#include "consumer/tables/join/bodies.h"

static bool is_described(const struct module_record *record)
{
	return record->module.index != ILMAP_NONE;
}

static bool is_closed(const struct module_record *record)
{
	return record->module.unload_ns != ILMAP_NO_TIME;
}

static struct module_record *begin_module(struct join *join, const struct event *event,
					  struct module_entry *entry)
{
	struct module_record *record = ARENA_NEW(&join->map->code, struct module_record, 1);
	if (!record)
		return NULL;
	*record = (struct module_record){.module = module_stand_in(&event->process->process, entry->key.id),
					 .seen_ns = event->record->time};
	record->module.runtime_instance = entry->key.instance;
	join->module_ids_reused |= entry->record && is_described(entry->record);
	return entry->record = record;
}

static inline struct module_entry *find_entry(struct join *join, const struct event *event, uint32_t instance,
					      uint64_t id)
{
	struct scoped_id key = scoped_id(event->process, instance, id);
	const struct module_entry *recent = join->recent_module;
	if (!recent || recent->key.id != id || recent->key.process != key.process ||
	    recent->key.instance != instance)
		join->recent_module = HASH_GET_OR_ADD(join->modules, key);
	struct module_entry *entry = join->recent_module;
	return entry && (entry->record || begin_module(join, event, entry)) ? entry : NULL;
}

struct module_record *module_for(struct join *join, const struct event *event, uint32_t instance, uint64_t id)
{
	struct module_entry *entry = find_entry(join, event, instance, id);
	if (!entry || !is_closed(entry->record) || event->occasion == CLR_UNLOAD)
		return entry ? entry->record : NULL;
	struct ilmap_module *module = &entry->record->module;
	bool closed_by_exit = event->process->exiting && module->unload_ns >= event->process->process.exit_ns;
	// An exit unloads every module before the rundown lists it again. Otherwise the id may have a new
	// owner.
	if (is_rundown(event->occasion) && (closed_by_exit || !lost_since(join, module->unload_ns)))
		module->unload_ns = ILMAP_NO_TIME;
	else if (!closed_by_exit)
		return begin_module(join, event, entry);
	return entry->record;
}

struct module_record *module_beside(struct join *join, const struct event *event,
				    const struct ilmap_module *neighbour, uint64_t id)
{
	struct module_entry *entry = find_entry(join, event, neighbour->runtime_instance, id);
	return entry ? entry->record : NULL;
}

// A symbol store writes the GUID's first three fields as numbers, and the rest as bytes.
static void format_pdb_id(const uint8_t *guid, char *id)
{
	uint64_t numbers =
		(uint64_t)load_u32(guid) << 32 | (uint32_t)load_u16(guid + 4) << 16 | load_u16(guid + 6);
	uint64_t bytes = __builtin_bswap64(load_u64(guid + 8));
	if (numbers || bytes)
		*format_hex(format_hex(id, numbers, 16), bytes, 16) = '\0';
}

static struct ilmap_error *describe(struct join *join, const struct clr_module *event, struct ilmap_module *ret)
{
	*ret = (struct ilmap_module){.flags = event->flags, .path = join_shared_text(join, event->path)};
	if (event->pdb_guid)
		format_pdb_id(event->pdb_guid, ret->pdb_id);
	ret->pdb_age = *ret->pdb_id ? event->pdb_age : 0;
	if (!ret->path ||
	    (event->pdb_path.length && !(ret->pdb_path = join_shared_text(join, event->pdb_path))))
		return error_no_memory();
	return NULL;
}

static bool is_other_file(const struct ilmap_module *a, const struct ilmap_module *b)
{
	return strcmp(a->path, b->path) != 0 || (*a->pdb_id && *b->pdb_id && strcmp(a->pdb_id, b->pdb_id) != 0);
}

static bool is_core_library(const char *path)
{
	const char *name = path_base_name(path);
	return strcasecmp(name, "System.Private.CoreLib.dll") == 0 || strcasecmp(name, "mscorlib.dll") == 0;
}

// Whether an event tells of a later module than the one that has the id.
static bool is_successor(const struct join *join, const struct event *event, const struct module_record *record,
			 const struct ilmap_module *described)
{
	if (is_described(record) && is_other_file(&record->module, described))
		return true;
	if (event->occasion != CLR_LOAD)
		return false;
	// The core library is the first owner of its id, and some of its code is compiled before its load
	// event.
	return is_closed(record) || record->module.load_ns != ILMAP_NO_TIME ||
	       (lost_since(join, record->seen_ns) && !is_core_library(described->path));
}

static struct ilmap_error *adopt(struct join *join, struct ilmap_module *module,
				 const struct ilmap_module *described)
{
	if (module->index == ILMAP_NONE) {
		module->index = (uint32_t)join->map->modules.count;
		module->flags = described->flags;
		module->path = described->path;
		if (!ARRAY_PUSH(&join->map->modules, module))
			return error_no_memory();
	}
	if (!*module->pdb_id) {
		memcpy(module->pdb_id, described->pdb_id, sizeof(module->pdb_id));
		module->pdb_age = described->pdb_age;
		module->pdb_path = described->pdb_path;
	}
	return NULL;
}

// Completes the pair if both halves are there. A half from before a loss may be another assembly's.
static struct ilmap_error *meet(struct join *join, const struct event *event, struct assembly_entry half)
{
	struct assembly_entry *entry = HASH_GET_OR_ADD(join->assemblies, half.key);
	if (!entry)
		return error_no_memory();
	if (lost_since(join, entry->time) && event->record->time - entry->time > BACK_TO_BACK_NS) {
		entry->module = NULL;
		entry->name = NULL;
	}
	entry->time = event->record->time;
	if (half.module) {
		entry->module = half.module;
	} else {
		entry->name = half.name;
		entry->collectible = half.collectible;
	}
	bool met = entry->module && entry->name;
	if (met) {
		entry->module->module.assembly = entry->name;
		entry->module->module.collectible = entry->collectible ? ILMAP_YES : ILMAP_NO;
	}
	if (met || (event->occasion == CLR_UNLOAD && entry->name)) {
		HASH_DEL(join->assemblies, entry);
		free(entry);
	}
	return NULL;
}

struct ilmap_error *module_event(struct join *join, const struct event *event)
{
	struct clr_module payload;
	if (!clr_module_decode(event->payload, &payload))
		return join_bad_payload(join, event);
	struct ilmap_module described;
	TRY(describe(join, &payload, &described));
	struct module_record *record = module_for(join, event, payload.instance, payload.module_id);
	if (record && is_successor(join, event, record, &described)) {
		struct module_record *former = record;
		if ((record = begin_module(join, event, join->recent_module)))
			bodies_change_module(join, event, former, record);
	}
	if (!record)
		return error_no_memory();
	record->seen_ns = event->record->time;
	TRY(adopt(join, &record->module, &described));
	if (event->occasion == CLR_LOAD)
		record->module.load_ns = event->record->time;
	if (event->occasion == CLR_UNLOAD && !is_closed(record)) {
		record->module.unload_ns = event->record->time;
		TRY(bodies_unload_module(join, event, record, is_core_library(described.path)));
	}
	struct scoped_id assembly = scoped_id(event->process, payload.instance, payload.assembly_id);
	return meet(join, event, (struct assembly_entry){.key = assembly, .module = record});
}

struct ilmap_error *assembly_event(struct join *join, const struct event *event)
{
	struct clr_assembly payload;
	if (!clr_assembly_decode(event->payload, &payload))
		return join_bad_payload(join, event);
	struct assembly_entry half = {
		.key = scoped_id(event->process, payload.instance, payload.assembly_id),
		.name = join_shared_text(join, payload.name),
		.collectible = payload.flags & CLR_ASSEMBLY_COLLECTIBLE,
	};
	return half.name ? meet(join, event, half) : error_no_memory();
}
