#include "base/text.h"
#include "consumer/options.h"
#include "consumer/symbols/files/il_map.h"
#include "consumer/symbols/files/store.h"

DEFINE_GUARD(struct ilmap_symbols, ilmap_symbols_destroy)

static struct ilmap_error *copy_source_maps(struct ilmap_symbols *symbols,
					    const struct ilmap_symbols_options *options)
{
	struct ilmap_source_map *maps =
		ARENA_NEW(&symbols->arena, struct ilmap_source_map, options->source_map_count);
	if (!maps)
		return error_no_memory();
	for (size_t i = 0; i < options->source_map_count; i++) {
		maps[i].from = arena_strdup(&symbols->arena, options->source_maps[i].from);
		maps[i].to = arena_strdup(&symbols->arena, options->source_maps[i].to);
		if (!maps[i].from || !maps[i].to)
			return error_no_memory();
	}
	symbols->source_maps = (struct source_maps){.items = maps, .count = options->source_map_count};
	return NULL;
}

struct ilmap_error *ilmap_symbols_create(const struct ilmap_symbols_options *options,
					 struct ilmap_symbols **ret)
{
	struct ilmap_symbols_options whole = OPTIONS_FROM(struct ilmap_symbols_options, options);
	CLEANUP(ilmap_symbols_destroyp) struct ilmap_symbols *symbols = calloc(1, sizeof(*symbols));
	if (!symbols)
		return error_no_memory();
	symbols->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	symbols->forbid_recorded_paths = whole.forbid_recorded_paths;
	TRY(folders_init(&symbols->folders, &whole));
	TRY(copy_source_maps(symbols, &whole));
	if (whole.il_map_path)
		TRY(il_map_read(whole.il_map_path, &symbols->il_map));
	*ret = TAKE(symbols);
	return NULL;
}

static void close_opened(void *value)
{
	struct opened *opened = value;
	if (opened->object)
		opened->destroy(opened->object);
}

static void destroy_given(void *file)
{
	pdb_file_destroy(file);
}

void ilmap_symbols_destroy(struct ilmap_symbols *symbols)
{
	if (!symbols)
		return;
	text_map_clear(&symbols->modules, NULL);
	text_map_clear(&symbols->dlls, close_opened);
	text_map_clear(&symbols->pdbs, close_opened);
	text_map_clear(&symbols->bundles, close_opened);
	array_deinit(&symbols->executables);
	text_map_clear(&symbols->given_pdbs, destroy_given);
	text_map_clear(&symbols->moved_sources, NULL);
	il_map_destroy(symbols->il_map);
	folders_deinit(&symbols->folders);
	arena_deinit(&symbols->arena);
	free(symbols);
}

struct ilmap_error *ilmap_symbols_add_pdb(struct ilmap_symbols *symbols, const void *bytes, size_t size)
{
	struct image_bytes copy;
	CLEANUP(pdb_file_destroyp) struct pdb_file *file = NULL;
	TRY(image_bytes_copy(bytes, size, &copy));
	TRY(pdb_file_create(copy, symbols->source_maps, &file));
	HOLD_LOCK(symbols);
	struct text_entry *given = text_map_get(&symbols->given_pdbs, &symbols->arena, file->pdb.id);
	if (!given)
		return error_no_memory();
	if (!given->value)
		given->value = TAKE(file);
	// A search that has failed is made again.
	for (const struct text_entry *entry = symbols->modules; entry; entry = entry->hh.next) {
		struct module_files *module = entry->value;
		if (module && strcmp(module->pdb_id, given->key) == 0)
			module->pdb = NULL;
	}
	return NULL;
}

static struct ilmap_error *find_pdb(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				    const struct pdb_search **ret)
{
	static const struct pdb_search no_event = {.no_line = ILMAP_NO_LINE_NO_MODULE_EVENT,
						   .detail = "no event describes the module"},
				       dynamic = {.no_line = ILMAP_NO_LINE_DYNAMIC,
						  .detail = "the module was made at run time"},
				       no_id = {.no_line = ILMAP_NO_LINE_NO_PDB_ID,
						.detail = "the module's event names no PDB"},
				       not_sought = {.no_line = ILMAP_NO_LINE_PDB_NOT_FOUND};
	if (!module || !*module->pdb_id || !symbols) {
		*ret = !module				      ? &no_event
		       : *module->pdb_id		      ? &not_sought
		       : module->flags & ILMAP_MODULE_DYNAMIC ? &dynamic
		       : module->index == ILMAP_NONE	      ? &no_event
							      : &no_id;
		return NULL;
	}
	struct module_files *files;
	TRY(store_module(symbols, module, &files));
	return store_pdb(symbols, files, ret);
}

struct ilmap_error *store_method_lines(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				       uint32_t token, struct method_lines *ret)
{
	const struct pdb_search *search;
	TRY(find_pdb(symbols, module, &search));
	*ret = (struct method_lines){.no_line = search->no_line};
	return search->file ? pdb_file_method(search->file, token, ret) : NULL;
}

struct ilmap_error *ilmap_symbols_find_line(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					    uint32_t token, uint32_t il_offset, struct ilmap_line *line,
					    enum ilmap_no_line *no_line)
{
	*line = (struct ilmap_line){0};
	*no_line = ILMAP_NO_LINE_NO_IL_OFFSET;
	if (il_offset > INT32_MAX) // ILMAP_NONE, or one of the runtime's markers.
		return NULL;
	struct method_lines lines;
	TRY(store_method_lines(symbols, module, token, &lines));
	*no_line = method_lines_find(&lines, il_offset, line);
	return NULL;
}

struct ilmap_error *symbols_line_in(struct ilmap_symbols *symbols, const struct dll *dll, uint32_t token,
				    uint32_t il_offset, struct ilmap_line *line, enum ilmap_no_line *no_line)
{
	struct ilmap_module module = {.path = dll->path, .pdb_path = dll->pdb_path};
	memcpy(module.pdb_id, dll->pdb_id, sizeof(module.pdb_id));
	return ilmap_symbols_find_line(symbols, &module, token, il_offset, line, no_line);
}

struct ilmap_error *ilmap_symbols_find_kickoff(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					       uint32_t token, uint32_t *ret)
{
	const struct pdb_search *search;
	TRY(find_pdb(symbols, module, &search));
	*ret = search->file ? pdb_kickoff_method(&search->file->pdb, token) : 0;
	return NULL;
}

struct ilmap_error *ilmap_symbols_find_name(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					    uint32_t token, const char **type, const char **name)
{
	const struct dll *dll;
	const struct method_names *names = NULL;
	TRY(store_verified_dll(symbols, module, &dll));
	if (dll)
		TRY(dll_method_names(dll, token, &names));
	*type = names ? names->type : NULL;
	*name = names ? names->name : NULL;
	return NULL;
}

struct ilmap_error *ilmap_symbols_status(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					 enum ilmap_no_line *no_line, const char **detail)
{
	const struct pdb_search *search;
	TRY(find_pdb(symbols, module, &search));
	*no_line = search->no_line;
	*detail = search->detail;
	return NULL;
}

const char *ilmap_no_line_name(enum ilmap_no_line no_line)
{
	static const char *const words[] = {
		[ILMAP_NO_LINE_NO_IL_OFFSET] = "no_il_offset",
		[ILMAP_NO_LINE_DYNAMIC] = "dynamic",
		[ILMAP_NO_LINE_NO_MODULE_EVENT] = "no_module_event",
		[ILMAP_NO_LINE_NO_PDB_ID] = "no_pdb_id",
		[ILMAP_NO_LINE_PDB_NOT_FOUND] = "pdb_not_found",
		[ILMAP_NO_LINE_OTHER_BUILD] = "other_build",
		[ILMAP_NO_LINE_WINDOWS_PDB] = "windows_pdb",
		[ILMAP_NO_LINE_DAMAGED_PDB] = "damaged_pdb",
		[ILMAP_NO_LINE_NO_SEQUENCE_POINT] = "no_sequence_point",
		[ILMAP_NO_LINE_IL_REWRITTEN] = "il_rewritten",
	};
	return WORD_FOR(words, no_line);
}
