// Picks, among the files of a module's name, the one image that the process ran, or none.
#include "base/text.h"
#include "consumer/symbols/images.h"

static bool same_bytes(struct view a, struct view b)
{
	if (a.size != b.size || !a.size)
		return a.size == b.size;
	struct cursor first = view_read(a, 0, a.size), second = view_read(b, 0, b.size);
	return !first.overrun && !second.overrun && memcmp(first.pos, second.pos, a.size) == 0;
}

// Whether the two give the same answers, as copies of one file do.
static bool same_code(const struct native_file *a, const struct native_file *b)
{
	return a == b || (same_bytes(a->r2r.functions, b->r2r.functions) &&
			  same_bytes(a->r2r.definitions, b->r2r.definitions) &&
			  same_bytes(a->r2r.debug_info, b->r2r.debug_info));
}

// A PDB id names the IL, so the IL-only dll and every compilation of it have the same.
static bool has_identity(const struct ilmap_module *module, const struct dll *dll)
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
	if (!metadata_row_count(&dll->metadata, TABLE_MODULE) || !has_identity(module, dll)) {
		*problem = has_identity(module, dll) || !dll->pe.metadata.bytes ? NO_IMAGE_DAMAGED
										: NO_IMAGE_OTHER_BUILD;
		return NULL;
	}
	struct image *image;
	TRY(image_open(p, process, module, dll, &image, problem));
	if (*problem || (chosen && same_code(chosen->file, image->file)) || (*ret = placed_composite(p, image)))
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
		bool same = other->base == image->base && same_code(other->file, image->file);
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
	struct dll_list dlls = {0};
	if (p->symbols)
		TRY(symbols_candidates_for(p->symbols, module->module, &dlls));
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

static struct ilmap_error *module_of_path(struct precompiled *p, const struct process_images *process,
					  const char *path, const struct ilmap_module **ret)
{
	// The kernel resolves links in the path, which events do not.
	*ret = NULL;
	ARRAY_FOREACH (item, &process->modules) {
		const struct ilmap_module *module = (*item)->module;
		if (module->index != ILMAP_NONE && module->path &&
		    strcmp(path_base_name(module->path), path_base_name(path)) == 0 &&
		    (!*ret || strcmp(module->path, path) == 0))
			*ret = module;
	}
	struct ilmap_module *assumed = NULL;
	if (!*ret)
		TRY(images_assume_module(p, process->process, path, &assumed));
	*ret = assumed ? assumed : *ret;
	return NULL;
}

// The code of an image is in one section, so all of it lies as far from its place in the file.
static uint64_t base_of_mapping(const struct native_file *file, uint64_t address, uint64_t file_offset)
{
	const struct pe *pe = &file->key->pe;
	uint32_t rva = r2r_function_rva(&file->r2r, 0);
	struct view code = pe_view_from(pe, rva);
	return code.bytes ? address - file_offset + (uint64_t)(code.bytes - pe->file.bytes) - rva : UINT64_MAX;
}

struct ilmap_error *image_of_mapping(struct precompiled *p, struct process_images *process, const char *path,
				     uint64_t address, uint64_t file_offset, struct image **ret)
{
	const struct ilmap_module *module;
	struct dll_list dlls = {0};
	TRY(module_of_path(p, process, path, &module));
	if (p->symbols && module)
		TRY(symbols_candidates_for(p->symbols, module, &dlls));
	*ret = NULL;
	for (size_t i = 0; i < dlls.count && !*ret; i++) {
		const struct dll *dll = dlls.items[i];
		struct image *image;
		enum no_image problem;
		if (!has_identity(module, dll))
			continue;
		TRY(image_open(p, process, module, dll, &image, &problem));
		if (!problem)
			TRY(image_read_methods(image, &problem));
		if (problem || (image->assembly && image->file->key != dll))
			continue;
		bool fits;
		size_t agreeing;
		TRY(image_check(p, image, base_of_mapping(image->file, address, file_offset), &fits,
				&agreeing));
		// With no PDB id, it must be the mapped file itself, perhaps in a copy of that machine's tree.
		if (fits && (module->pdb_id[0] || agreeing >= MIN_AGREEING_WITHOUT_ID ||
			     text_ends_with(dll->path, path)))
			*ret = image;
	}
	return NULL;
}
