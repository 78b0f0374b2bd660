#include "consumer/tables/join/owners.h"

#include "consumer/tables/index.h"

// Code lives as long as its module, so what a whole rundown leaves out was in an earlier one.
static bool is_missing_from_rundown(const struct ilmap_version *version, const struct module_record *record)
{
	const struct ilmap_module *module = &record->module;
	return module->process->rundown == ILMAP_RUNDOWN_COMPLETE && module->load_ns == ILMAP_NO_TIME &&
	       module->unload_ns == ILMAP_NO_TIME && version->seen_ns < record->seen_ns;
}

// A loss starts and ends at events that are there.
static bool has_loss_between(const struct ilmap *map, int64_t from, int64_t to)
{
	return index_has_loss(map->index, (struct time_range){.from = from + 1, .to = to - 1});
}

// One unbroken stretch of events from the version to an event of its module is proof.
static bool is_parted_by_losses(const struct ilmap *map, const struct ilmap_version *version,
				const struct module_record *record)
{
	return has_loss_between(map, record->module.load_ns, version->seen_ns) &&
	       (record->seen_ns < version->seen_ns || has_loss_between(map, version->seen_ns, record->seen_ns));
}

static bool may_be_astray(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_JIT && version->module->collectible == ILMAP_YES &&
	       !(version->flags & ILMAP_VERSION_IN_RUNDOWN);
}

static bool disown(struct join *join, struct ilmap_version *version)
{
	const struct ilmap_module *module = version->module;
	struct module_record *stand_in = ARENA_NEW(&join->map->code, struct module_record, 1);
	if (!stand_in)
		return false;
	*stand_in = (struct module_record){.module = module_stand_in(module->process, module->id)};
	version->module = &stand_in->module;
	return true;
}

struct ilmap_error *owners_check(struct join *join)
{
	// A runtime hands out an id again only after thousands of unloads, and from then on all the time.
	bool losses_matter = join->module_ids_reused && join->map->losses.count;
	if (losses_matter)
		TRY(index_update(join->map));
	bool any_collectible = false;
	ARRAY_FOREACH (module, &join->map->modules)
		any_collectible |= (*module)->collectible == ILMAP_YES;
	if (!any_collectible)
		return NULL;
	ARRAY_FOREACH (item, &join->map->versions) {
		struct ilmap_version *version = *item;
		const struct module_record *record = module_record_of(version->module);
		if (may_be_astray(version) &&
		    (is_missing_from_rundown(version, record) ||
		     (losses_matter && is_parted_by_losses(join->map, version, record))) &&
		    !disown(join, version))
			return error_no_memory();
	}
	return NULL;
}
