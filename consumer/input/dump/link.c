// Follows the indexes and ids by which a dump's records name one another.
#include <inttypes.h>

#include "base/hash.h"
#include "consumer/input/dump/reader.h"

struct stand_in {
	struct stand_in_key {
		uint64_t process, id;
	} key;
	struct ilmap_module *module;
	UT_hash_handle hh;
};

static void stand_ins_destroy(struct stand_in **table)
{
	HASH_DESTROY(*table, free);
}

static struct ilmap_error *find_process(const struct ilmap *map, struct reference reference,
					const struct ilmap_process **ret)
{
	if (reference.process >= map->processes.count)
		return error_new(ERROR_FORMAT, "a record names process %" PRIu32 ", which \"processes\" lacks",
				 reference.process);
	*ret = map->processes.items[reference.process];
	if ((*ret)->pid != reference.pid)
		return error_new(ERROR_FORMAT,
				 "a record of process %" PRIu32 " has another pid than that process",
				 reference.process);
	return NULL;
}

static struct ilmap_error *find_module(const struct ilmap *map, const struct module_link *link,
				       const struct ilmap_process *process)
{
	struct reference reference = link->reference;
	if (reference.module >= map->modules.count)
		return error_new(ERROR_FORMAT, "a record names module %" PRIu32 ", which \"modules\" lacks",
				 reference.module);
	const struct ilmap_module *module = *link->target = map->modules.items[reference.module];
	if (module->id != reference.module_id || module->process != process)
		return error_new(ERROR_FORMAT,
				 "a record names module %" PRIu32 " with another id or process than it has",
				 reference.module);
	return NULL;
}

static struct ilmap_error *find_stand_in(struct ilmap *map, struct stand_in **table,
					 const struct module_link *link, const struct ilmap_process *process)
{
	struct stand_in_key key = {link->reference.process, link->reference.module_id};
	struct stand_in *entry = HASH_GET_OR_ADD(*table, key);
	if (entry && !entry->module) {
		struct ilmap_module module = module_stand_in(process, key.id);
		entry->module = arena_copy(&map->arena, &module, sizeof(module));
	}
	return entry && (*link->target = entry->module) ? NULL : error_no_memory();
}

struct ilmap_error *dump_link(struct dump_reader *reader)
{
	struct ilmap *map = reader->map;
	for (size_t i = 0; i < map->modules.count; i++)
		TRY(find_process(map, reader->module_processes.items[i], &map->modules.items[i]->process));
	CLEANUP(stand_ins_destroy) struct stand_in *stand_ins = NULL;
	ARRAY_FOREACH (link, &reader->links) {
		const struct ilmap_process *process = NULL;
		TRY(find_process(map, link->reference, &process));
		TRY(link->reference.module == ILMAP_NONE ? find_stand_in(map, &stand_ins, link, process)
							 : find_module(map, link, process));
	}
	// Without "seen_ns", code is known to have been there only at its end, or at the trace's.
	ARRAY_FOREACH (item, &map->versions) {
		struct ilmap_version *version = *item;
		if (version->seen_ns == ILMAP_NO_TIME)
			version->seen_ns =
				version->unload_ns == ILMAP_NO_TIME ? map->trace.end_ns : version->unload_ns;
	}
	return NULL;
}
