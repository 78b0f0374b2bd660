// Places an image by a mapping of its file, from a core or from perf, where no event gives its base.
#include "base/text.h"
#include "consumer/symbols/precompiled/images.h"
#include "parsers/image/bundle.h"

enum {
	PAGE_BYTES = 4096
};

struct mapping {
	const char *path;
	uint64_t address, file_offset;
	struct image *image; // The best so far.
	bool is_the_file;    // That image is from the mapped path itself, perhaps in a copy of that machine's
			     // tree.
	bool ambiguous;
};

// The code of an image is in one section, so all of it lies as far from its place in the file. False if the
// mapping is that of another member of a bundle; a compressed one is never mapped from the file.
static bool base_of(const struct mapping *mapping, const struct native_file *file, uint64_t *ret)
{
	const struct dll *dll = file->key;
	const struct view whole = dll->bundle ? dll->bundle->file : dll->pe.file;
	uint32_t rva;
	struct view section = pe_section(&dll->pe, r2r_function_rva(&file->r2r, 0), &rva);
	if (!section.bytes || section.source != whole.source)
		return false;
	uint64_t past_mapping = (uint64_t)(section.bytes - whole.bytes) - mapping->file_offset;
	*ret = mapping->address + past_mapping - rva;
	return !dll->bundle || past_mapping < PAGE_BYTES;
}

static void offer(struct mapping *mapping, struct image *image, bool is_the_file)
{
	if (!mapping->image || (is_the_file && !mapping->is_the_file)) {
		mapping->image = image;
		mapping->is_the_file = is_the_file;
		mapping->ambiguous = false;
	} else if (is_the_file == mapping->is_the_file) {
		mapping->ambiguous |= !native_files_agree(image->file, mapping->image->file);
	}
}

static struct ilmap_error *try_dll(struct precompiled *p, struct process_images *process,
				   const struct ilmap_module *module, const struct dll *dll,
				   struct mapping *mapping)
{
	struct image *image;
	enum no_image problem;
	TRY(image_open(p, process, module, dll, &image, &problem));
	// The code of a component is not in its own file.
	if (problem || (image->file->key != dll && !dll->bundle))
		return NULL;
	TRY(image_read_methods(image, &problem));
	uint64_t base;
	bool fits = false, is_the_file = dll->bundle ? strstr(dll->path, mapping->path) != NULL
						     : text_ends_with(dll->path, mapping->path);
	size_t agreeing = 0;
	if (!problem && base_of(mapping, image->file, &base))
		TRY(image_check(p, image, base, &fits, &agreeing));
	if (fits && (is_the_file || module->pdb_id[0] || agreeing >= MIN_AGREEING_WITHOUT_ID))
		offer(mapping, image, is_the_file);
	return NULL;
}

static struct ilmap_error *try_module(struct precompiled *p, struct process_images *process,
				      const struct ilmap_module *module, bool in_bundle,
				      struct mapping *mapping)
{
	struct dll_list dlls;
	TRY(image_candidates(p, module, in_bundle ? mapping->path : NULL, &dlls));
	for (size_t i = 0; i < dlls.count; i++) {
		const struct dll *dll = dlls.items[i];
		if (dll_fits_module(module, dll) && in_bundle == (dll->bundle != NULL))
			TRY(try_dll(p, process, module, dll, mapping));
	}
	return NULL;
}

// Tries the module of a path, or assumes one if no event describes it. The kernel resolves links in paths,
// which events do not, so the name alone will do.
static struct ilmap_error *try_path(struct precompiled *p, struct process_images *process, const char *path,
				    bool in_bundle, struct mapping *mapping)
{
	const struct ilmap_module *found = NULL;
	ARRAY_FOREACH (item, &process->modules) {
		const struct ilmap_module *module = (*item)->module;
		if (module->index != ILMAP_NONE && module->path &&
		    strcmp(path_base_name(module->path), path_base_name(path)) == 0 &&
		    (!found || strcmp(module->path, path) == 0))
			found = module;
	}
	struct ilmap_module *assumed = NULL;
	if (!found)
		TRY(images_assume_module(p, process->process, path, &assumed));
	return try_module(p, process, found ? found : assumed, in_bundle, mapping);
}

struct ilmap_error *image_of_mapping(struct precompiled *p, struct process_images *process, const char *path,
				     uint64_t address, uint64_t file_offset, struct image **ret)
{
	struct mapping mapping = {.path = path, .address = address, .file_offset = file_offset};
	*ret = NULL;
	if (!p->symbols)
		return NULL;
	TRY(try_path(p, process, path, false, &mapping));
	// A bundle's mappings name the executable, and only their offsets tell its members apart.
	if (!mapping.image && file_offset && !text_ends_with(path, ".dll")) {
		TRY(try_path(p, process, CORE_LIBRARY ".dll", true, &mapping));
		ARRAY_FOREACH (module, &process->modules)
			if ((*module)->module->flags & ILMAP_MODULE_READY_TO_RUN)
				TRY(try_module(p, process, (*module)->module, true, &mapping));
	}
	*ret = mapping.ambiguous ? NULL : mapping.image;
	return NULL;
}
