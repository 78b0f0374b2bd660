// Decides which images an answer needs, so that no others are opened.
#include <inttypes.h>

#include "consumer/symbols/lock.h"
#include "consumer/symbols/precompiled/images.h"

// Holds the lock to the end of the block, and makes sure of the index.
#define ENTER(p)                                                                                               \
	HOLD_LOCK(p);                                                                                          \
	TRY(images_index(p))

struct ilmap_error *precompiled_create(const struct ilmap *map, struct ilmap_symbols *symbols,
				       struct precompiled **ret)
{
	if (!(*ret = malloc(sizeof(**ret))))
		return error_no_memory();
	**ret = (struct precompiled){.map = map, .symbols = symbols, .lock = PTHREAD_MUTEX_INITIALIZER};
	return NULL;
}

void precompiled_destroy(struct precompiled *p)
{
	if (!p)
		return;
	images_deinit(p);
	arena_deinit(&p->arena);
	writer_deinit(&p->scratch);
	pthread_mutex_destroy(&p->lock);
	free(p);
}

static struct image_method *method_of(const struct ilmap_version *version)
{
	return CONTAINER_OF(version, struct image_method, version);
}

_Atomic(const struct ilmap_code *) *precompiled_slot(const struct ilmap_version *version)
{
	return &method_of(version)->slot;
}

// Tries further modules until an image has the address, or none is left.
static struct ilmap_error *search_modules(struct precompiled *p, struct process_images *process,
					  uint64_t address, struct image **ret)
{
	while (!(*ret = accepted_image_at(process, address)) &&
	       process->modules_tried < process->modules.count) {
		TRY(module_images_try(p, process, process->modules.items[process->modules_tried]));
		process->modules_tried++;
	}
	return NULL;
}

// Its own module's image comes first. With `anywhere`, the others follow.
static struct ilmap_error *image_of_listed(struct precompiled *p, const struct ilmap_version *version,
					   bool anywhere, struct image **ret)
{
	struct process_images *process = &p->processes[version->module->process->index];
	if (version->module->index != ILMAP_NONE) {
		struct module_images *module = &p->modules[version->module->index];
		TRY(module_images_try(p, process, module));
		*ret = module->image;
		if (!anywhere || (*ret && image_has(*ret, version->start)))
			return NULL;
	}
	return search_modules(p, process, version->start, ret);
}

// Sets `*ret` to NULL if no accepted image has the version.
static struct ilmap_error *locate(struct precompiled *p, const struct ilmap_version *version,
				  struct image **ret, struct r2r_method *method)
{
	if (version->index == ILMAP_NONE)
		*ret = method_of(version)->image;
	else
		TRY(image_of_listed(p, version, version->flags & GENERIC_CODE, ret));
	if (*ret && !image_method_at(*ret, version->start, method))
		*ret = NULL;
	return NULL;
}

static enum no_image why_no_image(const struct precompiled *p, const struct ilmap_version *version)
{
	if (version->module->index == ILMAP_NONE)
		return version->flags & ILMAP_VERSION_ENTRY_ONLY ? NO_IMAGE_NOT_FOUND
								 : NO_IMAGE_NO_MODULE_EVENT;
	enum no_image problem = p->modules[version->module->index].problem;
	return problem ? problem : NO_IMAGE_NOT_FOUND;
}

struct ilmap_error *precompiled_describe(struct precompiled *p, const struct ilmap_version *version,
					 struct ilmap_code *code)
{
	code->version = version;
	if ((code->table = version->table)) // A dump has brought it along.
		return NULL;
	ENTER(p);
	struct image *image;
	struct r2r_method method;
	TRY(locate(p, version, &image, &method));
	if (!image) {
		code->no_table = no_image_name(why_no_image(p, version));
		return NULL;
	}
	struct image_method *whole = NULL;
	if (version->flags & ILMAP_VERSION_ENTRY_ONLY)
		TRY(image_version(p, image, method.function, &whole));
	if (whole)
		code->version = &whole->version;
	return image_table(p, image, &method, code);
}

struct ilmap_error *precompiled_code(struct precompiled *p, const struct ilmap_version *version,
				     struct view *ret)
{
	ENTER(p);
	struct image *image;
	struct r2r_method method;
	TRY(locate(p, version, &image, &method));
	*ret = image ? pe_view(&image->file->key->pe, method.rva, method.size) : (struct view){0};
	return NULL;
}

static struct ilmap_error *seek_neighbour(struct precompiled *p, struct process_images *process, size_t index)
{
	ENTER(p);
	struct image *image;
	TRY(image_of_listed(p, process->listed.items[index], true, &image));
	process->neighbours[index].image = image ? image : &p->nowhere;
	return NULL;
}

// An accepted image holds a listed version, and so one of the two that are next to any address in it.
static struct ilmap_error *image_at(struct precompiled *p, struct process_images *process, uint64_t address,
				    struct image **ret)
{
	size_t below = listed_below(process, address);
	*ret = NULL;
	for (size_t i = below ? below - 1 : 0; i <= below && i < process->listed.count && !*ret; i++) {
		const struct neighbour *neighbour = &process->neighbours[i];
		if (MAX_OF(address, neighbour->start) - MIN_OF(address, neighbour->start) > UINT32_MAX)
			continue;
		if (!neighbour->image)
			TRY(seek_neighbour(p, process, i));
		struct image *image = neighbour->image;
		*ret = image && image_has(image, address) ? image : NULL;
	}
	return NULL;
}

static struct ilmap_error *make_version(struct precompiled *p, struct image *image, uint32_t function,
					struct image_method **ret)
{
	ENTER(p);
	return image_version(p, image, function, ret);
}

struct ilmap_error *precompiled_method_in(struct precompiled *p, struct image *image, uint64_t address,
					  const struct ilmap_version **ret)
{
	*ret = NULL;
	if (!image || !image_has(image, address))
		return NULL;
	uint32_t function = r2r_method_before(&image->file->r2r, (uint32_t)(address - image->base));
	if (function == R2R_NONE)
		return NULL;
	struct image_method *method = image->methods ? image->methods[function] : NULL;
	if (!method)
		TRY(make_version(p, image, function, &method));
	if (method && address - method->version.start < method->version.size)
		*ret = &method->version;
	return NULL;
}

static struct ilmap_error *version_at(struct precompiled *p, struct process_images *process, uint64_t address,
				      const struct ilmap_version **ret)
{
	struct image *image;
	TRY(image_at(p, process, address, &image));
	return precompiled_method_in(p, image, address, ret);
}

// The places in `nearby` of the processes that may have an address. A pid of 0 is any.
struct nearby_range {
	size_t first, end;
};

static struct nearby_range processes_near(const struct precompiled *p, uint64_t address, uint32_t pid)
{
	const struct sort_item *items = p->nearby.items;
	uint64_t lowest = nearby_key(address, pid), highest = nearby_key(address, pid ?: UINT32_MAX);
	return (struct nearby_range){.first = PARTITION_POINT(i, p->nearby.count, items[i].key < lowest),
				     .end = PARTITION_POINT(i, p->nearby.count, items[i].key <= highest)};
}

// Of the lifetimes of a pid, only the latest that has started counts.
static bool was_running(const struct process_images *process, int64_t time_ns)
{
	return process->process->start_ns <= time_ns &&
	       (time_ns < process->replaced_ns || process->replaced_ns == INT64_MAX);
}

struct ilmap_error *precompiled_find(struct precompiled *p, const struct ilmap_query *query,
				     struct ilmap_answer *answer)
{
	if (!p->symbols)
		return NULL;
	if (!p->indexed) {
		ENTER(p);
	}
	uint64_t address = query->address - !!(query->flags & ILMAP_QUERY_RETURN_ADDRESS);
	size_t count = 0;
	bool timed = query->flags & ILMAP_QUERY_TIME;
	struct nearby_range near = processes_near(p, address, query->pid);
	for (size_t i = near.end; i-- > near.first;) { // The latest owner of a reused pid answers.
		struct process_images *process = p->nearby.items[i].pointer;
		const struct ilmap_version *version = NULL;
		if (!timed || was_running(process, query->time_ns))
			TRY(version_at(p, process, address, &version));
		if (!version || (timed && !ilmap_version_alive(version, query->time_ns)))
			continue;
		if (count && answer->version->module->process->pid != process->process->pid)
			return error_new(ERROR_AMBIGUOUS,
					 "processes %" PRIu32 " and %" PRIu32 " both have code at 0x%" PRIx64,
					 process->process->pid, answer->version->module->process->pid,
					 query->address);
		if (count < ILMAP_MAX_CANDIDATES)
			answer->candidates[count] = version;
		answer->version = answer->candidates[0];
		answer->native_offset = query->address - answer->version->start;
		answer->candidate_count = count++ ? count : 0;
		answer->doubt = answer->candidate_count ? ILMAP_DOUBT_REUSED : ILMAP_CERTAIN;
	}
	return NULL;
}

// The image that has been accepted for an address, in the first process that has one.
static const struct image *known_image_at(const struct precompiled *p, uint64_t address)
{
	for (struct nearby_range near = processes_near(p, address, 0); near.first < near.end; near.first++) {
		const struct process_images *process = p->nearby.items[near.first].pointer;
		size_t below = listed_below(process, address);
		const struct image *image = below ? process->neighbours[below - 1].image : NULL;
		if (image && image->methods && image_has(image, address))
			return image;
	}
	return NULL;
}

size_t precompiled_peek(const struct precompiled *p, const uint64_t *addresses, size_t count,
			const struct ilmap_version **ret)
{
	const struct image *images[MAX_PEEKS];
	_Atomic(struct image_method *) *slots[MAX_PEEKS];
	if (!p->indexed)
		return 0;
	for (size_t i = 0; i < count; i++)
		if ((images[i] = known_image_at(p, addresses[i])))
			r2r_prefetch(&images[i]->file->r2r, (uint32_t)(addresses[i] - images[i]->base));
	for (size_t i = 0; i < count; i++) {
		uint32_t function = images[i] ? r2r_method_before(&images[i]->file->r2r,
								  (uint32_t)(addresses[i] - images[i]->base))
					      : R2R_NONE;
		if ((slots[i] = function == R2R_NONE ? NULL : &images[i]->methods[function]))
			__builtin_prefetch(slots[i]);
	}
	for (size_t i = 0; i < count; i++) {
		struct image_method *method = slots[i] ? *slots[i] : NULL;
		if ((ret[i] = method ? &method->version : NULL))
			__builtin_prefetch(&method->slot);
	}
	return count;
}

struct ilmap_error *ilmap_resolve_image(struct ilmap_resolver *resolver, const struct ilmap_module *module,
					const struct ilmap_image **ret)
{
	struct precompiled *p = resolver_precompiled(resolver);
	ENTER(p);
	struct module_images *state = module->index == ILMAP_NONE ? &p->stand_in : &p->modules[module->index];
	TRY(module_images_try(p, &p->processes[module->process->index], state));
	*ret = &state->status;
	return module_images_describe(p, state);
}

static bool is_listed_whole(const struct process_images *process, uint64_t start)
{
	const struct ilmap_version *listed = listed_at(process, start);
	return listed && !(listed->flags & ILMAP_VERSION_ENTRY_ONLY);
}

static struct ilmap_error *list_methods(struct precompiled *p, struct image *const *images, size_t image_count,
					bool all, struct mapped_image *ret)
{
	CLEANUP(array_deinit) struct version_list list = {0};
	for (size_t i = 0; i < image_count; i++) {
		const struct r2r *r2r = &images[i]->file->r2r;
		for (uint32_t function = 0; function < r2r->function_count; function++) {
			struct image_method *method = NULL;
			if (all || !is_listed_whole(images[i]->process,
						    images[i]->base + r2r_function_rva(r2r, function)))
				TRY(image_version(p, images[i], function, &method));
			if (method && !ARRAY_PUSH(&list, &method->version))
				return error_no_memory();
		}
	}
	if (list.count && !(ret->versions = arena_copy(&p->arena, list.items, list.count * sizeof(void *))))
		return error_no_memory();
	ret->count = list.count;
	return NULL;
}

struct ilmap_error *ilmap_resolve_unlisted(struct ilmap_resolver *resolver, const struct ilmap_process *of,
					   const struct ilmap_version *const **versions, size_t *count)
{
	struct precompiled *p = resolver_precompiled(resolver);
	ENTER(p);
	struct process_images *process = &p->processes[of->index];
	ARRAY_FOREACH (module, &process->modules)
		TRY(module_images_try(p, process, *module));
	if (!process->unlisted.count)
		TRY(list_methods(p, process->images.items, process->images.count, false, &process->unlisted));
	*versions = process->unlisted.versions;
	*count = process->unlisted.count;
	return NULL;
}

struct ilmap_error *precompiled_mapped(struct precompiled *p, const struct ilmap_process *process,
				       const char *path, uint64_t address, uint64_t file_offset,
				       struct mapped_image *ret)
{
	ENTER(p);
	struct image *image;
	*ret = (struct mapped_image){0};
	TRY(image_of_mapping(p, &p->processes[process->index], path, address, file_offset, &image));
	return image ? list_methods(p, &image, 1, true, ret) : NULL;
}

struct ilmap_error *precompiled_place(struct precompiled *p, const struct ilmap_process *process,
				      const char *path, uint64_t address, uint64_t file_offset,
				      struct image **ret)
{
	ENTER(p);
	return image_of_mapping(p, &p->processes[process->index], path, address, file_offset, ret);
}
