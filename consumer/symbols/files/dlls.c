#include "consumer/symbols/files/dlls.h"

#include "base/text.h"
#include "consumer/symbols/files/store.h"
#include "parsers/image/bundle.h"

struct bundle_file {
	struct bundle bundle;
	struct image_bytes bytes;
};

struct found_dlls {
	const struct dll **items;
	size_t count, capacity;
};

static void destroy_dll(void *dll)
{
	dll_destroy(dll);
}

static void destroy_bundle(void *object)
{
	struct bundle_file *file = object;
	image_bytes_deinit(&file->bytes);
	free(file);
}

// The context is the bundle that holds the dll, or NULL.
static struct ilmap_error *open_dll(UNUSED struct ilmap_symbols *symbols, const char *path, const void *context,
				    struct opened *ret)
{
	const struct bundle *bundle = context;
	struct image_bytes bytes = {0};
	struct bundle_member member;
	if (!bundle)
		TRY(image_bytes_open(path, &bytes));
	else if (!bundle_find(bundle, path_base_name(path), &member))
		return NULL;
	else if (member.deflated)
		TRY(image_bytes_inflate(view_read(member.stored, 0, member.stored.size), member.size, &bytes));
	else
		bytes.view = member.stored;
	struct dll *dll;
	TRY(dll_create(path, bytes, &dll));
	if (dll)
		dll->bundle = bundle;
	*ret = (struct opened){.object = dll, .destroy = destroy_dll};
	return NULL;
}

static struct ilmap_error *open_bundle(UNUSED struct ilmap_symbols *symbols, const char *path,
				       UNUSED const void *context, struct opened *ret)
{
	struct bundle_file file;
	TRY(image_bytes_open(path, &file.bytes));
	bool is_bundle = bundle_parse(file.bytes.view, &file.bundle);
	if (!is_bundle || !(ret->object = malloc(sizeof(file)))) {
		image_bytes_deinit(&file.bytes);
		return is_bundle ? error_no_memory() : NULL;
	}
	*(struct bundle_file *)ret->object = file;
	ret->destroy = destroy_bundle;
	return NULL;
}

// A NULL path stands for a lack of memory.
static struct ilmap_error *dll_at(struct ilmap_symbols *symbols, const char *path, const struct bundle *bundle,
				  const struct dll **ret)
{
	const struct opened *opened;
	if (!path)
		return error_no_memory();
	TRY(store_open(symbols, &symbols->dlls, path, open_dll, bundle, &opened));
	*ret = opened->object;
	return NULL;
}

static struct ilmap_error *add_dlls_at(struct ilmap_symbols *symbols, const struct paths *paths,
				       struct found_dlls *found)
{
	for (size_t i = 0; i < paths->count; i++) {
		const struct dll *dll;
		TRY(dll_at(symbols, paths->items[i], NULL, &dll));
		if (dll && !ARRAY_PUSH(found, dll))
			return error_no_memory();
	}
	return NULL;
}

// Takes files that may be single-file applications.
static struct ilmap_error *add_dlls_within(struct ilmap_symbols *symbols, const struct paths *paths,
					   const char *name, struct found_dlls *found)
{
	ARRAY_FOREACH (path, paths) {
		const struct opened *opened;
		TRY(store_open(symbols, &symbols->bundles, *path, open_bundle, NULL, &opened));
		const struct bundle_file *file = opened->object;
		const struct dll *dll = NULL;
		if (file)
			TRY(dll_at(symbols, arena_printf(&symbols->arena, "%s/%s", *path, name), &file->bundle,
				   &dll));
		if (dll && !ARRAY_PUSH(found, dll))
			return error_no_memory();
	}
	return NULL;
}

// The SDK names a single-file application after its main dll, and so also after that dll's PDB.
static struct ilmap_error *find_executables(struct ilmap_symbols *symbols, const char *file_name,
					    struct paths *paths)
{
	static const char *const extensions[] = {"", ".exe"};
	for (size_t i = 0; i < COUNT_OF(extensions); i++) {
		const char *name = store_with_extension(symbols, file_name, extensions[i]);
		TRY(name ? folders_find(&symbols->folders, name, paths) : error_no_memory());
	}
	return NULL;
}

// With no trace to name the application, any that the options name or that has a PDB may hold a dll.
static struct ilmap_error *list_executables(struct ilmap_symbols *symbols)
{
	if (symbols->executables_listed)
		return NULL;
	CLEANUP(array_deinit) struct paths pdbs = {0};
	symbols->executables.count = 0;
	TRY(folders_find_all(&symbols->folders, ".pdb", &pdbs));
	for (size_t i = 0; i < pdbs.count; i++)
		if (!i || strcasecmp(path_base_name(pdbs.items[i - 1]), path_base_name(pdbs.items[i])) != 0)
			TRY(find_executables(symbols, path_base_name(pdbs.items[i]), &symbols->executables));
	TRY(folders_find_given(&symbols->folders, &symbols->executables));
	symbols->executables_listed = true;
	return NULL;
}

static struct ilmap_error *keep_list(struct ilmap_symbols *symbols, const struct found_dlls *found,
				     struct dll_list *ret)
{
	ret->items = arena_copy(&symbols->arena, found->items, found->count * sizeof(*found->items));
	ret->count = found->count;
	return ret->items ? NULL : error_no_memory();
}

struct ilmap_error *symbols_dlls_named(struct ilmap_symbols *symbols, const char *file_name,
				       struct dll_list *ret)
{
	HOLD_LOCK(symbols);
	CLEANUP(array_deinit) struct paths paths = {0};
	CLEANUP(array_deinit) struct found_dlls found = {0};
	TRY(folders_find(&symbols->folders, file_name, &paths));
	TRY(add_dlls_at(symbols, &paths, &found));
	paths.count = 0;
	TRY(find_executables(symbols, file_name, &paths));
	TRY(add_dlls_within(symbols, &paths, file_name, &found));
	TRY(list_executables(symbols));
	TRY(add_dlls_within(symbols, &symbols->executables, file_name, &found));
	return keep_list(symbols, &found, ret);
}

struct ilmap_error *symbols_dll_beside(struct ilmap_symbols *symbols, const struct dll *dll,
				       const char *file_name, const struct dll **ret)
{
	HOLD_LOCK(symbols);
	return dll_at(symbols, store_sibling_path(symbols, dll->path, path_base_name(file_name)), dll->bundle,
		      ret);
}

// The dlls of a single-file application are recorded as lying beside it, but are inside it.
static struct ilmap_error *add_bundled(struct ilmap_symbols *symbols, const struct module_files *module,
				       const char *name, struct found_dlls *found)
{
	CLEANUP(array_deinit) struct paths paths = {0};
	// A process that crashed has not told its command line.
	const char *command =
		*module->command ? module->command : store_with_extension(symbols, module->path, "");
	TRY(*module->command ? folders_find(&symbols->folders, path_base_name(command), &paths)
			     : find_executables(symbols, name, &paths));
	TRY(store_add_recorded(symbols, command, &paths));
	return add_dlls_within(symbols, &paths, name, found);
}

static struct ilmap_error *find_candidates(struct ilmap_symbols *symbols, const struct module_files *module,
					   struct found_dlls *found)
{
	const char *name = path_base_name(*module->path ? module->path : module->pdb_path);
	if (!*name)
		return NULL;
	const char *as_dll = store_with_extension(symbols, name, ".dll");
	if (!as_dll)
		return error_no_memory();
	CLEANUP(array_deinit) struct paths paths = {0};
	TRY(folders_find(&symbols->folders, as_dll, &paths));
	if (*module->path && strcasecmp(name, as_dll) != 0)
		TRY(folders_find(&symbols->folders, name, &paths));
	bool recorded_is_listed = false;
	for (size_t i = 0; i < paths.count; i++)
		recorded_is_listed |= strcmp(paths.items[i], module->path) == 0;
	if (!recorded_is_listed)
		TRY(store_add_recorded(symbols, module->path, &paths));
	TRY(add_dlls_at(symbols, &paths, found));
	// A dll that lies at its recorded path was not bundled.
	for (size_t i = 0; i < found->count; i++)
		if (strcmp(found->items[i]->path, module->path) == 0)
			return NULL;
	return add_bundled(symbols, module, as_dll, found);
}

struct ilmap_error *store_dlls(struct ilmap_symbols *symbols, struct module_files *module,
			       const struct dll_search **ret)
{
	if ((*ret = module->dlls))
		return NULL;
	HOLD_LOCK(symbols);
	if ((*ret = module->dlls))
		return NULL;
	struct dll_search *search = ARENA_NEW(&symbols->arena, struct dll_search, 1);
	if (!search)
		return error_no_memory();
	CLEANUP(array_deinit) struct found_dlls found = {0};
	TRY(find_candidates(symbols, module, &found));
	TRY(keep_list(symbols, &found, &search->candidates));
	found.count = 0;
	for (size_t i = 0; i < search->candidates.count; i++) {
		const struct dll *dll = search->candidates.items[i];
		if (strcmp(dll->pdb_id, module->pdb_id) == 0 &&
		    metadata_row_count(&dll->metadata, TABLE_MODULE))
			found.items[found.count++] = dll;
	}
	TRY(keep_list(symbols, &found, &search->fitting));
	module->dlls = *ret = search;
	return NULL;
}

static struct ilmap_error *search_for(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				      const struct dll_search **ret)
{
	struct module_files *files;
	TRY(store_module(symbols, module, &files));
	return store_dlls(symbols, files, ret);
}

struct ilmap_error *symbols_candidates_for(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					   struct dll_list *ret)
{
	const struct dll_search *search;
	TRY(search_for(symbols, module, &search));
	*ret = search->candidates;
	return NULL;
}

struct ilmap_error *symbols_dlls_of(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				    struct dll_list *ret)
{
	const struct dll_search *search;
	TRY(search_for(symbols, module, &search));
	*ret = search->fitting;
	return NULL;
}
