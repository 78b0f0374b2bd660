// Picks, among the files of a module's name, the one image that the process ran, or none.
#include "consumer/symbols/precompiled/images.h"

static bool same_bytes(struct view a, struct view b)
{
	if (a.size != b.size || !a.size)
		return a.size == b.size;
	struct cursor first = view_read(a, 0, a.size), second = view_read(b, 0, b.size);
	return !first.overrun && !second.overrun && memcmp(first.pos, second.pos, a.size) == 0;
}

bool native_files_agree(const struct native_file *a, const struct native_file *b)
{
	return a == b || (same_bytes(a->r2r.functions, b->r2r.functions) &&
			  same_bytes(a->r2r.definitions, b->r2r.definitions) &&
			  same_bytes(a->r2r.debug_info, b->r2r.debug_info));
}

bool dll_fits_module(const struct ilmap_module *module, const struct dll *dll)
{
	return module->index == ILMAP_NONE || strcmp(module->pdb_id, dll->pdb_id) == 0;
}

// The components of a composite share one image, which the first of them places.
static struct image *placed_composite(const struct precompiled *p, const struct image *image)
{
	ARRAY_FOREACH (other, &image->process->images)
		if (image->assembly && (*other)->file == image->file &&
		    image_has_module_code(p, *other, image->module))
			return *other;
	return NULL;
}

// `chosen` is the image that fits so far, if any. Sets `*ret` only if this dll gives another.
static struct ilmap_error *try_dll(struct precompiled *p, struct process_images *process,
				   const struct ilmap_module *module, const struct dll *dll,
				   const struct image *chosen, struct image **ret, enum no_image *problem)
{
	if (!metadata_row_count(&dll->metadata, TABLE_MODULE) || !dll_fits_module(module, dll)) {
		*problem = dll_fits_module(module, dll) || !dll->pe.metadata.bytes ? NO_IMAGE_DAMAGED
										   : NO_IMAGE_OTHER_BUILD;
		return NULL;
	}
	struct image *image;
	TRY(image_open(p, process, module, dll, &image, problem));
	if (*problem || (chosen && native_files_agree(chosen->file, image->file)) ||
	    (*ret = placed_composite(p, image)))
		return NULL;
	TRY(image_read_methods(image, problem));
	if (!*problem)
		TRY(image_place(p, image, problem));
	*ret = *problem ? NULL : image;
	return NULL;
}

// Code of another image in the same place is only the same file again, for a second module of the same dll.
static struct ilmap_error *accept(struct process_images *process, struct module_images *module,
				  struct image *image)
{
	__auto_type images = &process->images;
	size_t below = PARTITION_POINT(i, images->count, images->items[i]->code_end <= image->code_start);
	struct image *other = below < images->count ? images->items[below] : NULL;
	if (other && other->code_start < image->code_end) {
		bool same = other->base == image->base && native_files_agree(other->file, image->file);
		module->image = same ? other : NULL;
		module->problem = same ? IMAGE_ACCEPTED : NO_IMAGE_MISMATCH;
		return NULL;
	}
	if (!ARRAY_RESERVE(images, 1))
		return error_no_memory();
	memmove(images->items + below + 1, images->items + below, (images->count++ - below) * sizeof(void *));
	module->image = images->items[below] = image;
	module->problem = IMAGE_ACCEPTED;
	return NULL;
}

static struct ilmap_error *choose(struct precompiled *p, struct process_images *process,
				  struct module_images *module)
{
	struct dll_list dlls;
	TRY(image_candidates(p, module->module, process->bundle, &dlls));
	struct image *chosen = NULL;
	const struct dll *dll = NULL;
	module->problem = NO_IMAGE_NOT_FOUND;
	for (size_t i = 0; i < dlls.count; i++) {
		struct image *image = NULL;
		enum no_image problem;
		TRY(try_dll(p, process, module->module, dlls.items[i], chosen, &image, &problem));
		if (image && chosen) {
			module->problem = NO_IMAGE_AMBIGUOUS;
			return NULL;
		}
		if (image || (!chosen && (problem > module->problem || !module->path))) {
			chosen = image;
			dll = dlls.items[i];

			module->problem = problem;
			module->path = image ? image->file->key->path : dlls.items[i]->path;
		}
	}
	if (!chosen)
		return NULL;
	TRY(accept(process, module, chosen));
	if (module->assumed && module->image)
		memcpy(module->assumed->pdb_id, dll->pdb_id, PDB_ID_SIZE);
	return NULL;
}

struct ilmap_error *module_images_try(struct precompiled *p, struct process_images *process,
				      struct module_images *module)
{
	if (module->tried)
		return NULL;
	if (module->has_code ||
	    (process->has_nameless_modules && module->module->flags & ILMAP_MODULE_READY_TO_RUN))
		TRY(choose(p, process, module));
	else
		module->problem = module->module->flags & ILMAP_MODULE_READY_TO_RUN ? NO_IMAGE_BASE_UNKNOWN
										    : NO_IMAGE_NOT_READY_TO_RUN;
	module->tried = true;
	return NULL;
}
