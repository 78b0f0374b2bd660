// Sorts what a trace says of precompiled code by process and module, and words the reasons.
#include "consumer/symbols/precompiled/images.h"

#include "base/text.h"

static const struct {
	const char *name, *sentence;
} reasons[] = {
	[NO_IMAGE_NO_MODULE_EVENT] = {"no_module_event", "has no module event"},
	[NO_IMAGE_BASE_UNKNOWN] = {"base_unknown",
				   "has no precompiled code that an event lists, so its base is unknown"},
	[NO_IMAGE_NOT_FOUND] = {"image_not_found", "was not found"},
	[NO_IMAGE_OTHER_BUILD] = {"other_build", "is of another build"},
	[NO_IMAGE_NOT_READY_TO_RUN] = {"not_ready_to_run", "has no ReadyToRun code"},
	[NO_IMAGE_OTHER_PLATFORM] = {"other_platform", "was compiled for another processor or system"},
	[NO_IMAGE_COMPOSITE_NOT_FOUND] = {"composite_not_found",
					  "has its code in a composite image that is not beside it"},
	[NO_IMAGE_UNSUPPORTED_VERSION] = {"unsupported_version",
					  "has a version of the ReadyToRun format that is not read"},
	[NO_IMAGE_UNSUPPORTED_MACHINE] = {"unsupported_machine",
					  "is for a processor other than x64 and arm64, which is not read"},
	[NO_IMAGE_HOT_COLD] = {"hot_cold_split", "splits methods into hot and cold parts, which is not read"},
	[NO_IMAGE_DAMAGED] = {"damaged_image", "is damaged"},
	[NO_IMAGE_MISMATCH] = {"image_mismatch",
			       "does not have its methods at the places and sizes that the trace gives"},
	[NO_IMAGE_NO_IDENTITY] =
		{"no_identity",
		 "cannot be verified: the trace has no PDB id for it, and lists too few of its methods"},
	[NO_IMAGE_AMBIGUOUS] = {"ambiguous_image",
				"fits the trace, but so does another file that differs from it"},
	[NO_IMAGE_NO_BOUNDS] = {"no_bounds", NULL},
};

const char *no_image_name(enum no_image problem)
{
	return reasons[problem].name;
}

struct ilmap_error *module_images_describe(struct precompiled *p, struct module_images *module)
{
	struct ilmap_image *status = &module->status;
	if (status->detail)
		return NULL;
	const char *path = module->path;
	if (!path)
		path = module->module && module->module->path ? module->module->path : "the module";
	path = text_from_bytes(&p->arena, path, strlen(path));
	if (!path)
		return error_no_memory();
	if (module->image) {
		*status = (struct ilmap_image){.detail = path,
					       .base = module->image->base,
					       .size = module->image->file->key->pe.image_size};
		return NULL;
	}
	status->no_image = reasons[module->problem].name;
	status->detail = arena_printf(&p->arena, "%s %s", path, reasons[module->problem].sentence);
	return status->detail ? NULL : error_no_memory();
}

struct ilmap_error *images_assume_module(struct precompiled *p, const struct ilmap_process *process,
					 const char *path, struct ilmap_module **ret)
{
	struct ilmap_module *module = ARENA_NEW(&p->arena, struct ilmap_module, 1);
	const char *text = text_from_bytes(&p->arena, path, strlen(path));
	if (!module || !text)
		return error_no_memory();
	*module = (struct ilmap_module){
		.index = ILMAP_NONE,
		.flags = ILMAP_MODULE_READY_TO_RUN,
		.process = process,
		.path = text,
		.load_ns = ILMAP_NO_TIME,
		.unload_ns = ILMAP_NO_TIME,
	};
	*ret = module;
	return NULL;
}

// CoreLib is often loaded before events begin, and without a rundown only its neighbours then say where it is.
static struct ilmap_error *assume_core_library(struct precompiled *p, struct process_images *process)
{
	const char *path = CORE_LIBRARY ".dll";
	ARRAY_FOREACH (module, &process->modules) {
		const char *other = (*module)->module->path, *name = other ? path_base_name(other) : "";
		if (strcmp(name, CORE_LIBRARY ".dll") == 0)
			return NULL;
		if (strcmp(name, "System.Runtime.dll") == 0 &&
		    !(path = arena_printf(&p->arena, "%.*s" CORE_LIBRARY ".dll", (int)(name - other), other)))
			return error_no_memory();
	}
	struct module_images *core = ARENA_NEW(&p->arena, struct module_images, 1);
	if (!core || !ARRAY_PUSH(&process->modules, core))
		return error_no_memory();
	*core = (struct module_images){0};
	// First, since it has most of the code.
	memmove(process->modules.items + 1, process->modules.items,
		(process->modules.count - 1) * sizeof(void *));
	process->modules.items[0] = core;
	TRY(images_assume_module(p, process->process, path, &core->assumed));
	core->module = core->assumed;
	return NULL;
}

// Versions come in order of their start.
static void add_to_module(struct module_images *module, const struct ilmap_version *version)
{
	module->has_code = true;
	if (version->flags & GENERIC_CODE)
		return;
	if (!module->plain_end)
		module->plain_start = version->start;
	module->plain_end = version->start + version->size;
}

static struct ilmap_error *index_versions(struct precompiled *p)
{
	CLEANUP(array_deinit) ARRAY(struct sort_item) sorted = {0};
	for (size_t i = 0, count = ilmap_version_count(p->map); i < count; i++) {
		const struct ilmap_version *version = ilmap_version_at(p->map, i);
		if (version->kind == ILMAP_KIND_PRECOMPILED &&
		    !ARRAY_PUSH(&sorted, (struct sort_item){.key = version->start, .value = i}))
			return error_no_memory();
	}
	if (!sort_by_key(sorted.items, sorted.count))
		return error_no_memory();
	ARRAY_FOREACH (item, &sorted) {
		const struct ilmap_version *version = ilmap_version_at(p->map, (size_t)item->value);
		struct process_images *process = &p->processes[version->module->process->index];
		if (!ARRAY_PUSH(&process->listed, version))
			return error_no_memory();
		if (version->module->index == ILMAP_NONE)
			process->has_nameless_modules = true;
		else
			add_to_module(&p->modules[version->module->index], version);
	}
	return NULL;
}

// A process that crashed has not told its command line. The SDK names a bundle after the application's dll,
// which is the first to be loaded after CoreLib.
static struct ilmap_error *name_bundle(struct precompiled *p, struct process_images *process)
{
	const char *path = NULL;
	ARRAY_FOREACH (module, &process->modules)
		if (!path || text_ends_with(path, CORE_LIBRARY ".dll"))
			path = (*module)->module->path;
	if (process->process->command_line || !path || !text_ends_with(path, ".dll"))
		return NULL;
	process->bundle = arena_strndup(&p->arena, path, strlen(path) - strlen(".dll"));
	return process->bundle ? NULL : error_no_memory();
}

static struct ilmap_error *index_neighbours(struct process_images *process)
{
	if (!(process->neighbours = calloc(process->listed.count + 1, sizeof(*process->neighbours))))
		return error_no_memory();
	for (size_t i = 0; i < process->listed.count; i++)
		process->neighbours[i].start = process->listed.items[i]->start;
	return NULL;
}

static struct ilmap_error *index_nearby(struct precompiled *p, struct process_images *process)
{
	uint64_t next = 0; // Of the high halves, the first that may be new.
	ARRAY_FOREACH (listed, &process->listed) {
		uint64_t half = (*listed)->start >> 32;
		for (next = MAX_OF(next, half - !!half); next <= MIN_OF(half + 1, UINT32_MAX); next++) {
			struct sort_item item = {.key = nearby_key(next << 32, process->process->pid),
						 .pointer = process};
			if (!ARRAY_PUSH(&p->nearby, item))
				return error_no_memory();
		}
	}
	return NULL;
}

static struct ilmap_error *index_pids(struct precompiled *p)
{
	CLEANUP(array_deinit) ARRAY(struct sort_item) by_pid = {0};
	for (struct process_images *process = p->processes; process < p->processes + p->process_count;
	     process++) {
		process->replaced_ns = INT64_MAX;
		TRY(index_nearby(p, process));
		if (!ARRAY_PUSH(&by_pid, (struct sort_item){.key = process->process->pid, .pointer = process}))
			return error_no_memory();
	}
	if (!sort_by_key(by_pid.items, by_pid.count) || !sort_by_key(p->nearby.items, p->nearby.count))
		return error_no_memory();
	for (size_t i = 1; i < by_pid.count; i++) {
		struct process_images *earlier = by_pid.items[i - 1].pointer, *later = by_pid.items[i].pointer;
		if (earlier->process->pid == later->process->pid)
			earlier->replaced_ns = later->process->start_ns;
	}
	return NULL;
}

static struct ilmap_error *index_all(struct precompiled *p)
{
	size_t process_count = p->process_count = ilmap_process_count(p->map),
	       module_count = ilmap_module_count(p->map);
	p->processes = calloc(process_count + 1, sizeof(*p->processes));
	p->modules = calloc(module_count + 1, sizeof(*p->modules));
	if (!p->processes || !p->modules)
		return error_no_memory();
	for (size_t i = 0; i < module_count; i++) {
		const struct ilmap_module *module = p->modules[i].module = ilmap_module_at(p->map, i);
		if (!ARRAY_PUSH(&p->processes[module->process->index].modules, &p->modules[i]))
			return error_no_memory();
	}
	p->stand_in = (struct module_images){.tried = true, .problem = NO_IMAGE_NO_MODULE_EVENT};
	TRY(index_versions(p));
	for (size_t i = 0; i < process_count; i++) {
		p->processes[i].process = ilmap_process_at(p->map, i);
		TRY(index_neighbours(&p->processes[i]));
		TRY(name_bundle(p, &p->processes[i]));
		if (p->processes[i].has_nameless_modules)
			TRY(assume_core_library(p, &p->processes[i]));
	}
	return index_pids(p);
}

static void free_index(struct precompiled *p)
{
	for (size_t i = 0; p->processes && i < p->process_count; i++) {
		struct process_images *process = &p->processes[i];
		free(process->neighbours);
		array_deinit(&process->listed);
		array_deinit(&process->witnesses);
		array_deinit(&process->modules);
		array_deinit(&process->images);
	}
	array_deinit(&p->nearby);
	free(TAKE(p->processes));
	free(TAKE(p->modules));
}

struct ilmap_error *images_index(struct precompiled *p)
{
	struct ilmap_error *err = p->indexed ? NULL : index_all(p);
	if (err)
		free_index(p);
	else
		p->indexed = true;
	return err;
}

static void native_file_destroy(struct native_file *file)
{
	r2r_deinit(&file->r2r);
	free(file);
}

void images_deinit(struct precompiled *p)
{
	ARRAY_FOREACH (image, &p->images) {
		HASH_DESTROY((*image)->assemblies, free);
		free((*image)->methods);
	}
	array_deinit(&p->images);
	HASH_DESTROY(p->files, native_file_destroy);
	free_index(p);
}

size_t listed_below(const struct process_images *process, uint64_t address)
{
	return PARTITION_POINT(i, process->listed.count, process->neighbours[i].start < address);
}

const struct ilmap_version *listed_at(const struct process_images *process, uint64_t start)
{
	size_t below = listed_below(process, start);
	return below < process->listed.count && process->listed.items[below]->start == start
		       ? process->listed.items[below]
		       : NULL;
}

struct image *accepted_image_at(const struct process_images *process, uint64_t address)
{
	size_t below =
		PARTITION_POINT(i, process->images.count, process->images.items[i]->code_start <= address);
	struct image *image = below ? process->images.items[below - 1] : NULL;
	return image && image_has(image, address) ? image : NULL;
}
