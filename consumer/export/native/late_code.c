#include "consumer/export/native/late_code.h"

#include "base/sort.h"
#include "parsers/core/code_header.h"
#include "parsers/core/method_desc.h"

struct namer {
	const struct core *core;
	bool fits[METHOD_DESC_LAYOUTS];
	ARRAY(struct sort_item) modules; // Those that were still loaded, by id.
	struct placements rests;	 // What the named bodies leave of their placements.
};

static void namer_deinit(struct namer *namer)
{
	array_deinit(&namer->modules);
	array_deinit(&namer->rests);
}

// A layout fits if it gives the trace's own answer for some of the compiled code, and another for none.
static bool layout_fits(const struct core *core, unsigned layout, const struct placements *code)
{
	bool confirmed = false;
	ARRAY_FOREACH (placement, code) {
		const struct ilmap_version *version = placement->version;
		struct method_identity identity;
		if (!version || version->kind != ILMAP_KIND_JIT ||
		    !method_desc_read(core, layout, version->method_id, &identity))
			continue;
		if (identity.token != version->token || identity.module_id != version->module->id)
			return false;
		confirmed = true;
	}
	return confirmed;
}

static bool namer_init(struct namer *namer, const struct subject *subject, const struct core *core)
{
	namer->core = core;
	for (unsigned layout = 0; layout < METHOD_DESC_LAYOUTS; layout++)
		namer->fits[layout] = layout_fits(core, layout, &subject->code);
	const struct ilmap_module *module;
	for (size_t i = 0; (module = ilmap_module_at(subject->map, i)); i++) {
		// The id of a module that can be unloaded may have passed to another in the time that the trace
		// lacks.
		if (module->process == subject->process && module->unload_ns == ILMAP_NO_TIME &&
		    module->collectible != ILMAP_YES &&
		    !ARRAY_PUSH(&namer->modules,
				(struct sort_item){.key = module->id, .pointer = (void *)module}))
			return false;
	}
	return sort_by_key(namer->modules.items, namer->modules.count);
}

// Sets the module and the token, if all the layouts that fit agree on them.
static bool identify(const struct namer *namer, struct ilmap_version *version)
{
	struct method_identity agreed = {0}, next;
	for (unsigned layout = 0; layout < METHOD_DESC_LAYOUTS; layout++) {
		if (!namer->fits[layout])
			continue;
		if (!method_desc_read(namer->core, layout, version->method_id, &next) ||
		    (agreed.token && agreed.token != next.token))
			return false;
		agreed = next;
	}
	const struct sort_item *modules = namer->modules.items;
	size_t first = PARTITION_POINT(i, namer->modules.count, modules[i].key < agreed.module_id);
	if (!agreed.token || first == namer->modules.count || modules[first].key != agreed.module_id)
		return false;
	version->module = modules[first].pointer;
	version->token = agreed.token;
	return true;
}

static struct ilmap_error *name_placement(struct subject *subject, struct namer *namer,
					  struct placement *placement)
{
	struct code_header header;
	if (placement->version || !code_header_read(namer->core, placement->address, &header))
		return NULL;
	// The placement goes on to the next known code, and what follows the body may be stubs.
	uint32_t size = code_header_size(namer->core, placement->address, &header);
	if (!size || size > placement->size)
		return NULL;
	struct ilmap_version version = {
		.start = placement->address,
		.size = size,
		.method_id = header.method_id,
		.kind = ILMAP_KIND_JIT,
		.unload_ns = ILMAP_NO_TIME,
		.index = ILMAP_NONE,
		.native_version = ILMAP_NONE,
		.il_version = ILMAP_NONE,
		.il_size = ILMAP_NONE,
	};
	if (!identify(namer, &version))
		return NULL;
	// The resolver takes the names from the dll.
	struct ilmap_code *code;
	TRY(ilmap_code_create(subject->resolver, &version, &code));
	version.type = code->spans->frames->type;
	version.name = code->spans->frames->name;
	ilmap_code_destroy(code);
	struct ilmap_version *kept = ARENA_NEW(&subject->arena, struct ilmap_version, 1);
	if (!kept)
		return error_no_memory();
	*kept = version;
	struct placement rest = {.address = placement->address + size, .size = placement->size - size};
	*placement = (struct placement){.address = placement->address, .size = size, .version = kept};
	return !rest.size || ARRAY_PUSH(&namer->rests, rest) ? NULL : error_no_memory();
}

struct ilmap_error *late_code_name(struct subject *subject, const struct core *core)
{
	CLEANUP(namer_deinit) struct namer namer = {0};
	if (!namer_init(&namer, subject, core))
		return error_no_memory();
	ARRAY_FOREACH (placement, &subject->code)
		TRY(name_placement(subject, &namer, placement));
	if (!ARRAY_APPEND(&subject->code, namer.rests.items, namer.rests.count) ||
	    !placements_sort(&subject->code))
		return error_no_memory();
	return NULL;
}
