#include "consumer/symbols/files/store.h"

#include <errno.h>
#include <limits.h>

#include "base/text.h"

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static bool same_module(const struct module_files *a, const struct module_files *b)
{
	return strcmp(a->pdb_id, b->pdb_id) == 0 && strcmp(a->path, b->path) == 0 &&
	       strcmp(a->pdb_path, b->pdb_path) == 0 && strcmp(a->command, b->command) == 0;
}

static struct ilmap_error *intern_module(struct ilmap_symbols *symbols, const struct module_files *wanted,
					 struct module_files **ret)
{
	HOLD_LOCK(symbols);
	const char *parts[] = {wanted->pdb_id, wanted->path, wanted->pdb_path, wanted->command};
	CLEANUP(writer_deinit) struct writer key = {0};
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		write_format(&key, "%zu:%s", strlen(parts[i]), parts[i]);
	write_bytes(&key, "", 1);
	struct arena *arena = &symbols->arena;
	struct text_entry *entry =
		key.failed ? NULL : text_map_get(&symbols->modules, arena, (char *)key.bytes.items);
	if (!entry)
		return error_no_memory();
	if (!entry->value) {
		struct module_files copy = {.pdb_id = arena_strdup(arena, wanted->pdb_id),
					    .path = arena_strdup(arena, wanted->path),
					    .pdb_path = arena_strdup(arena, wanted->pdb_path),
					    .command = arena_strdup(arena, wanted->command)};
		if (!copy.pdb_id || !copy.path || !copy.pdb_path || !copy.command ||
		    !(entry->value = arena_copy(arena, &copy, sizeof(copy))))
			return error_no_memory();
	}
	*ret = entry->value;
	return NULL;
}

// The first word of the command line, which Windows may put in quotes.
static void find_command(const struct ilmap_process *process, char command[PATH_MAX])
{
	const char *line = !process		   ? ""
			   : process->command_line ? process->command_line
						   : or_empty(process->name);
	bool quoted = *line == '"';
	size_t length = strcspn(line + quoted, quoted ? "\"" : " ");
	*(char *)mempcpy(command, line + quoted, length < PATH_MAX ? length : 0) = '\0';
}

struct ilmap_error *store_module(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				 struct module_files **ret)
{
	char id[PDB_ID_SIZE] = "", command[PATH_MAX];
	for (size_t i = 0; i + 1 < sizeof(id) && module->pdb_id[i]; i++)
		id[i] = (char)(module->pdb_id[i] | ' '); // A caller may have written it in upper case.
	find_command(module->process, command);
	struct module_files wanted = {.pdb_id = id,
				      .path = or_empty(module->path),
				      .pdb_path = or_empty(module->pdb_path),
				      .command = command};
	size_t slot =
		(hash_bytes(id, sizeof(id)) ^ hash_bytes(wanted.path, strlen(wanted.path))) % RECENT_MODULES;
	if ((*ret = symbols->recent[slot]) && same_module(*ret, &wanted))
		return NULL;
	TRY(intern_module(symbols, &wanted, ret));
	symbols->recent[slot] = *ret;
	return NULL;
}

struct ilmap_error *store_verified_dll(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				       const struct dll **ret)
{
	struct dll_list dlls = {0};
	if (symbols && module && *module->pdb_id)
		TRY(symbols_dlls_of(symbols, module, &dlls));
	*ret = dlls.count ? dlls.items[0] : NULL;
	return NULL;
}

struct ilmap_error *store_move_source(struct ilmap_symbols *symbols, const char **path)
{
	if (!symbols || !symbols->source_maps.count || !*path)
		return NULL;
	HOLD_LOCK(symbols);
	struct text_entry *entry = text_map_get(&symbols->moved_sources, &symbols->arena, *path);
	if (entry && !entry->value)
		entry->value = (void *)source_path_moved(symbols->source_maps, &symbols->arena, entry->key);
	if (!entry || !entry->value)
		return error_no_memory();
	*path = entry->value;
	return NULL;
}

struct ilmap_error *store_open(struct ilmap_symbols *symbols, struct text_entry **files, const char *path,
			       opener *open, const void *context, const struct opened **ret)
{
	struct text_entry *entry = text_map_get(files, &symbols->arena, path);
	if (entry && (*ret = entry->value))
		return NULL;
	struct opened *opened = ARENA_NEW(&symbols->arena, struct opened, 1);
	if (!entry || !opened)
		return error_no_memory();
	*opened = (struct opened){0};
	CLEANUP(error_destroyp) struct ilmap_error *err = open(symbols, entry->key, context, opened);
	if (err) {
		opened->code = err->code;
		bool is_absent = err->system_errno == ENOENT || err->system_errno == ENOTDIR;
		if (err->code == ERROR_NO_MEMORY ||
		    (!is_absent && !(opened->problem = arena_strdup(&symbols->arena, err->message))))
			return error_no_memory();
	}
	*ret = entry->value = opened;
	return NULL;
}

struct ilmap_error *store_add_recorded(struct ilmap_symbols *symbols, const char *path, struct paths *paths)
{
	if (!path)
		return error_no_memory();
	if (symbols->forbid_recorded_paths || *path != '/')
		return NULL;
	return ARRAY_PUSH(paths, path) ? NULL : error_no_memory();
}

const char *store_sibling_path(struct ilmap_symbols *symbols, const char *path, const char *name)
{
	return arena_printf(&symbols->arena, "%.*s%s", (int)(path_base_name(path) - path), path, name);
}

const char *store_with_extension(struct ilmap_symbols *symbols, const char *path, const char *extension)
{
	// A module that was loaded from bytes has only its assembly's name, in which a dot starts no extension.
	static const char *const extensions[] = {".dll", ".exe", ".pdb"};
	const char *dot = strrchr(path, '.'), *end = path + strlen(path);
	for (size_t i = 0; dot && i < COUNT_OF(extensions); i++)
		if (strcasecmp(dot, extensions[i]) == 0)
			end = dot;
	return arena_printf(&symbols->arena, "%.*s%s", (int)(end - path), path, extension);
}
