// Finds the PDB of a module. Names only say where to look: a PDB fits by its id alone.
#include "base/text.h"
#include "consumer/symbols/files/store.h"

struct search {
	struct ilmap_symbols *symbols;
	const struct module_files *module;
	const char *name;	// Of the PDB; empty if the module has no paths.
	struct paths recorded;	// Where else it was looked for.
	struct pdb_search best; // The PDB, or the failure that tells the most.
};

static void destroy_pdb(void *file)
{
	pdb_file_destroy(file);
}

// The context is the dll that embeds the PDB, or NULL.
static struct ilmap_error *open_pdb(struct ilmap_symbols *symbols, const char *path, const void *context,
				    struct opened *ret)
{
	const struct dll *dll = context;
	struct image_bytes bytes;
	struct cursor deflated;
	uint32_t size;
	if (!dll)
		TRY(image_bytes_open(path, &bytes));
	else if (!pe_embedded_pdb(&dll->pe, &deflated, &size))
		return NULL;
	ret->is_file = true;
	if (dll)
		TRY(error_in(image_bytes_inflate(deflated, size, &bytes), "%s", path));
	struct pdb_file *file = NULL;
	TRY(error_in(pdb_file_create(bytes, symbols->source_maps, &file), "%s", path));
	*ret = (struct opened){.object = file, .destroy = destroy_pdb};
	return NULL;
}

// The first of the highest reason stays, and the reasons ascend from "not found" to "damaged".
static struct ilmap_error *note_failure(struct search *search, enum ilmap_no_line no_line, const char *detail)
{
	if (!detail)
		return error_no_memory();
	if (no_line > search->best.no_line || !search->best.detail)
		search->best = (struct pdb_search){.no_line = no_line, .detail = detail};
	return NULL;
}

static struct ilmap_error *note_other_build(struct search *search, const char *path, const char *id)
{
	return note_failure(search, ILMAP_NO_LINE_OTHER_BUILD,
			    arena_printf(&search->symbols->arena, "%s: of another build (its id is %s, not %s)",
					 path, id, search->module->pdb_id));
}

// A failure counts only if the file has the name that the module's PDB should have.
static struct ilmap_error *try_pdb(struct search *search, const char *path, const struct dll *dll, bool by_name)
{
	const struct opened *opened;
	TRY(store_open(search->symbols, &search->symbols->pdbs, path, open_pdb, dll, &opened));
	struct pdb_file *file = opened->object;
	if (file && strcmp(file->pdb.id, search->module->pdb_id) == 0) {
		search->best = (struct pdb_search){.file = file, .detail = path};
		return NULL;
	}
	if (!by_name || (!file && !opened->problem))
		return NULL;
	if (file)
		return note_other_build(search, path, file->pdb.id);
	enum ilmap_no_line no_line = !opened->is_file			 ? ILMAP_NO_LINE_PDB_NOT_FOUND
				     : opened->code == ERROR_UNSUPPORTED ? ILMAP_NO_LINE_WINDOWS_PDB
									 : ILMAP_NO_LINE_DAMAGED_PDB;
	return note_failure(search, no_line, opened->problem);
}

static struct ilmap_error *try_paths(struct search *search, const struct paths *paths, bool by_name)
{
	for (size_t i = 0; i < paths->count && !search->best.file; i++)
		TRY(try_pdb(search, paths->items[i], NULL, by_name));
	return NULL;
}

static struct ilmap_error *try_folders(struct search *search, const char *name_by_dll)
{
	struct folders *folders = &search->symbols->folders;
	CLEANUP(array_deinit) struct paths named = {0};
	CLEANUP(array_deinit) struct paths others = {0};
	TRY(*search->name ? folders_find(folders, search->name, &named)
			  : folders_find_all(folders, ".pdb", &others));
	if (strcasecmp(name_by_dll, search->name) != 0)
		TRY(folders_find(folders, name_by_dll, &named));
	// A symbol store has every build, each in a folder that is called by its id, so try that one first.
	for (size_t i = 0; i < named.count && !search->best.file; i++)
		if (strcasestr(named.items[i], search->module->pdb_id))
			TRY(try_pdb(search, named.items[i], NULL, true));
	TRY(try_paths(search, &named, true));
	TRY(folders_find_given(folders, &others));
	return try_paths(search, &others, false);
}

static struct ilmap_error *try_dll(struct search *search, const struct dll *dll)
{
	struct arena *arena = &search->symbols->arena;
	struct cursor deflated;
	uint32_t size;
	bool embeds = pe_embedded_pdb(&dll->pe, &deflated, &size);
	if (strcmp(dll->pdb_id, search->module->pdb_id) != 0)
		return embeds ? note_other_build(search, dll->path, dll->pdb_id) : NULL;
	if (!embeds && !dll->windows_pdb)
		return NULL;
	if (!embeds)
		return note_failure(
			search, ILMAP_NO_LINE_WINDOWS_PDB,
			arena_printf(arena, "%s: built with a Windows PDB, not a portable one", dll->path));
	const char *place = arena_printf(arena, "%s (embedded)", dll->path);
	return place ? try_pdb(search, place, dll, true) : error_no_memory();
}

static struct ilmap_error *try_recorded(struct search *search, const char *name_by_dll)
{
	struct ilmap_symbols *symbols = search->symbols;
	const struct module_files *module = search->module;
	TRY(store_add_recorded(symbols, store_sibling_path(symbols, module->path, search->name),
			       &search->recorded));
	if (strcmp(name_by_dll, search->name) != 0)
		TRY(store_add_recorded(symbols, store_sibling_path(symbols, module->path, name_by_dll),
				       &search->recorded));
	TRY(store_add_recorded(symbols,
			       source_path_moved(symbols->source_maps, &symbols->arena, module->pdb_path),
			       &search->recorded));
	return try_paths(search, &search->recorded, true);
}

static struct ilmap_error *note_not_found(struct search *search)
{
	CLEANUP(writer_deinit) struct writer text = {0};
	write_format(&text, "%s not found", *search->name ? search->name : search->module->pdb_id);
	const char *separator = "; looked";
	ARRAY_FOREACH (root, &search->symbols->folders.roots) {
		write_format(&text, "%s %s %s", separator,
			     root->is_file     ? "at"
			     : root->recursive ? "under"
					       : "in",
			     root->path);
		separator = ",";
	}
	ARRAY_FOREACH (path, &search->recorded) {
		write_format(&text, "%s at %s", separator, *path);
		separator = ",";
	}
	return note_failure(search, ILMAP_NO_LINE_PDB_NOT_FOUND,
			    text.failed ? NULL
					: arena_strndup(&search->symbols->arena, (char *)text.bytes.items,
							text.bytes.count));
}

static struct ilmap_error *run_search(struct search *search, struct dll_list dlls)
{
	const struct module_files *module = search->module;
	const char *dll_name = path_base_name(module->path), *pdb_name = path_base_name(module->pdb_path);
	const char *name_by_dll =
		*dll_name ? store_with_extension(search->symbols, dll_name, ".pdb") : pdb_name;
	if (!name_by_dll)
		return error_no_memory();
	search->name = *pdb_name ? pdb_name : name_by_dll;
	TRY(try_folders(search, name_by_dll));
	for (size_t i = 0; i < dlls.count && !search->best.file; i++)
		TRY(try_dll(search, dlls.items[i]));
	if (!search->best.file)
		TRY(try_recorded(search, name_by_dll));
	return search->best.detail ? NULL : note_not_found(search);
}

struct ilmap_error *store_pdb(struct ilmap_symbols *symbols, struct module_files *module,
			      const struct pdb_search **ret)
{
	if ((*ret = module->pdb))
		return NULL;
	const struct dll_search *dlls;
	TRY(store_dlls(symbols, module, &dlls));
	HOLD_LOCK(symbols);
	if ((*ret = module->pdb))
		return NULL;
	struct search search = {.symbols = symbols, .module = module};
	const struct text_entry *given = text_map_find(symbols->given_pdbs, module->pdb_id);
	struct ilmap_error *err = NULL;
	if (given && given->value)
		search.best = (struct pdb_search){.file = given->value, .detail = "given by the caller"};
	else
		err = run_search(&search, dlls->candidates);
	array_deinit(&search.recorded);
	TRY(err);
	module->pdb = *ret = arena_copy(&symbols->arena, &search.best, sizeof(search.best));
	return *ret ? NULL : error_no_memory();
}
