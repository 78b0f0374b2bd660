// Opens the file that holds a dll's native code, and tells which assemblies its signatures mean.
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"
#include "consumer/symbols/precompiled/images.h"
#include "parsers/image/attributes.h"
#include "parsers/image/ecma.h"

struct ilmap_error *image_candidates(struct precompiled *p, const struct ilmap_module *module,
				     const char *bundle, struct dll_list *ret)
{
	struct ilmap_process process = *module->process;
	struct ilmap_module in_process = *module;
	in_process.process = &process;
	char command[PATH_MAX];
	if (bundle && snprintf(command, sizeof(command), "\"%s\"", bundle) < (int)sizeof(command))
		process.command_line = command;
	*ret = (struct dll_list){0};
	return p->symbols ? symbols_candidates_for(p->symbols, &in_process, ret) : NULL;
}

static struct ilmap_error *set_problem(struct native_file *file, enum r2r_status status)
{
	static const enum no_image problems[] = {
		[R2R_OK] = IMAGE_ACCEPTED,
		[R2R_ABSENT] = NO_IMAGE_NOT_READY_TO_RUN,
		[R2R_DAMAGED] = NO_IMAGE_DAMAGED,
		[R2R_UNKNOWN_VERSION] = NO_IMAGE_UNSUPPORTED_VERSION,
		[R2R_UNKNOWN_MACHINE] = NO_IMAGE_UNSUPPORTED_MACHINE,
		[R2R_HOT_COLD] = NO_IMAGE_HOT_COLD,
	};
	if (status == R2R_NO_MEMORY)
		return error_no_memory();
	file->problem = problems[status];
	return NULL;
}

static struct ilmap_error *native_file_of(struct precompiled *p, const struct dll *dll,
					  struct native_file **ret)
{
	struct native_file *file = *ret = HASH_GET_OR_ADD(p->files, dll);
	if (!file)
		return error_no_memory();
	if (file->r2r.pe)
		return NULL;
	TRY(set_problem(file, r2r_parse(&dll->pe, &file->r2r)));
	if (!file->problem && file->r2r.manifest.bytes) {
		CLEANUP(error_destroyp)
		struct ilmap_error *err = metadata_parse(file->r2r.manifest, &file->manifest);
		file->problem = err ? NO_IMAGE_DAMAGED : IMAGE_ACCEPTED;
	}
	return NULL;
}

static const char *reference_name(const struct metadata *md, uint32_t row)
{
	return metadata_string(md, metadata_cell(md, token_of(TABLE_ASSEMBLY_REF, row), ASSEMBLY_REF_NAME));
}

// Since .NET 6 the manifest says against which build of each assembly the code was compiled; zeros mean any.
static bool has_manifest_build(const struct native_file *file, uint32_t row, const struct dll *dll)
{
	static const uint8_t any[GUID_SIZE];
	struct cursor wanted = view_read(file->r2r.mvids, (uint64_t)(row - 1) * GUID_SIZE, GUID_SIZE);
	const uint8_t *mvid = metadata_mvid(&dll->metadata);
	return wanted.overrun || memcmp(wanted.pos, any, GUID_SIZE) == 0 ||
	       (mvid && memcmp(wanted.pos, mvid, GUID_SIZE) == 0);
}

// A composite's components are the first rows of its manifest.
static enum no_image find_component(const struct native_file *composite, const struct dll *dll,
				    uint32_t *assembly)
{
	const struct metadata *md = &dll->metadata;
	const char *name = metadata_string(md, metadata_cell(md, token_of(TABLE_ASSEMBLY, 1), ASSEMBLY_NAME));
	for (uint32_t row = 1; row <= metadata_row_count(&composite->manifest, TABLE_ASSEMBLY_REF); row++) {
		if (strcasecmp(reference_name(&composite->manifest, row), name) == 0 &&
		    has_manifest_build(composite, row, dll)) {
			*assembly = r2r_first_manifest_assembly(&composite->r2r, 0) + row - 1;
			return IMAGE_ACCEPTED;
		}
	}
	return NO_IMAGE_OTHER_BUILD;
}

// Replaces a component's file by the composite that it names.
static struct ilmap_error *follow_component(struct precompiled *p, struct image *image, enum no_image *problem)
{
	const struct dll *composite;
	TRY(symbols_dll_beside(p->symbols, image->dll, path_base_name(image->file->r2r.composite_name),
			       &composite));
	*problem = NO_IMAGE_COMPOSITE_NOT_FOUND;
	if (!composite)
		return NULL;
	TRY(native_file_of(p, composite, &image->file));
	if (image->file->problem)
		*problem = image->file->problem;
	else if (image->file->r2r.components.bytes)
		*problem = find_component(image->file, image->dll, &image->assembly);
	return NULL;
}

static bool both_known_and_differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

struct ilmap_error *image_open(struct precompiled *p, struct process_images *process,
			       const struct ilmap_module *module, const struct dll *dll, struct image **ret,
			       enum no_image *problem)
{
	struct image image = {.process = process, .module = module, .dll = dll};
	TRY(native_file_of(p, dll, &image.file));
	*problem = image.file->problem;
	if (!*problem && image.file->r2r.composite_name)
		TRY(follow_component(p, &image, problem));
	const struct r2r *r2r = &image.file->r2r;
	if (!*problem && (both_known_and_differ(r2r->arch, process->process->arch) ||
			  both_known_and_differ(r2r->os, process->process->os)))
		*problem = NO_IMAGE_OTHER_PLATFORM;
	if (*problem)
		return NULL;
	if (!(*ret = ARENA_NEW(&p->arena, struct image, 1)) || !ARRAY_PUSH(&p->images, *ret))
		return error_no_memory();
	**ret = image;
	return NULL;
}

struct ilmap_error *image_read_methods(struct image *image, enum no_image *problem)
{
	struct native_file *file = image->file;
	if (!file->methods_read)
		TRY(set_problem(file, r2r_read_methods(&file->r2r)));
	file->methods_read = true;
	*problem = file->problem;
	return NULL;
}

static bool is_file_of(const char *path, const char *assembly)
{
	const char *name = path_base_name(path);
	size_t length = strlen(assembly);
	return length && strncasecmp(name, assembly, length) == 0 && strcasecmp(name + length, ".dll") == 0;
}

// NULL if the process has none of that name, or several builds.
static struct module_images *module_named(const struct process_images *process, const char *assembly)
{
	struct module_images *found = NULL;
	ARRAY_FOREACH (item, &process->modules) {
		const struct ilmap_module *module = (*item)->module;
		if (!module->path || module->collectible == ILMAP_YES || !is_file_of(module->path, assembly))
			continue;
		if (found && strcmp(found->module->pdb_id, module->pdb_id) != 0)
			return NULL;
		found = found ? found : *item;
	}
	return found;
}

static struct ilmap_error *find_assembly(struct precompiled *p, const struct image *image,
					 struct image_assembly *ret)
{
	const struct native_file *file = image->file;
	const struct metadata *own = &file->key->metadata;
	uint32_t own_count = file->r2r.components.bytes ? 0 : metadata_row_count(own, TABLE_ASSEMBLY_REF);
	uint32_t first = r2r_first_manifest_assembly(&file->r2r, own_count);
	uint32_t row = ret->key >= first ? ret->key - first + 1 : 0;
	const char *name = row			   ? reference_name(&file->manifest, row)
			   : !ret->key		   ? CORE_LIBRARY
			   : ret->key <= own_count ? reference_name(own, ret->key)
						   : "";
	struct module_images *module = module_named(image->process, name);
	struct dll_list dlls = {0};
	if (module && module->assumed) // Its id comes with its image.
		TRY(module_images_try(p, image->process, module));
	if (module)
		TRY(symbols_dlls_of(p->symbols, module->module, &dlls));
	const struct dll *bundled = NULL;
	if (module && !dlls.count && image->dll->bundle)
		TRY(symbols_dll_beside(p->symbols, image->dll, module->module->path, &bundled));
	if (bundled && dll_fits_module(module->module, bundled))
		dlls = (struct dll_list){.items = &bundled, .count = 1};
	for (size_t i = 0; i < dlls.count && !ret->dll; i++) {
		if (!row || has_manifest_build(file, row, dlls.items[i])) {
			ret->module = module->module;
			ret->dll = dlls.items[i];
		}
	}
	return NULL;
}

struct ilmap_error *image_assembly(struct precompiled *p, struct image *image, uint32_t number,
				   const struct image_assembly **ret)
{
	struct image_assembly *assembly = HASH_GET_OR_ADD(image->assemblies, number);
	if (!(*ret = assembly))
		return error_no_memory();
	if (number == image->assembly) {
		assembly->module = image->module;
		assembly->dll = image->dll;
	} else if (!assembly->sought) {
		TRY(find_assembly(p, image, assembly));
	}
	assembly->sought = true;
	return NULL;
}
