// What lies behind struct ilmap_symbols. One lock covers the searches, whose results are then read without it.
#pragma once

#include "consumer/symbols/files/dll_file.h"
#include "consumer/symbols/files/folders.h"
#include "consumer/symbols/files/pdb_file.h"
#include "consumer/symbols/lock.h"

struct pdb_search {
	struct pdb_file *file; // Or NULL.
	enum ilmap_no_line no_line;
	const char *detail;
};

struct dll_search {
	struct dll_list candidates, fitting;
};

// Shared by all modules that have the same id and paths. An unknown string is empty.
struct module_files {
	const char *pdb_id, *path, *pdb_path;
	const char *command; // What started the process.
	_Atomic(const struct dll_search *) dlls;
	_Atomic(const struct pdb_search *) pdb;
};

enum {
	RECENT_MODULES = 1024
};

struct ilmap_symbols {
	bool forbid_recorded_paths;
	struct source_maps source_maps;
	struct il_map *il_map; // Or NULL.
	_Atomic(struct module_files *) recent[RECENT_MODULES];

	pthread_mutex_t lock;
	struct arena arena;
	struct folders folders;
	struct text_entry *modules;	  // struct module_files
	struct text_entry *dlls;	  // struct opened, by path
	struct text_entry *pdbs;	  // Likewise.
	struct text_entry *bundles;	  // Likewise.
	struct text_entry *given_pdbs;	  // struct pdb_file, by id
	struct text_entry *moved_sources; // The paths that source maps gave.
	struct paths executables;	  // The files in the folders that may be single-file applications.
	bool executables_listed;
};

// These take the lock if they need it.
struct ilmap_error *store_module(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				 struct module_files **ret);
struct ilmap_error *store_dlls(struct ilmap_symbols *symbols, struct module_files *module,
			       const struct dll_search **ret);
struct ilmap_error *store_pdb(struct ilmap_symbols *symbols, struct module_files *module,
			      const struct pdb_search **ret);
// The dll that the module's id proves to be its own, or NULL. Symbols and module may be NULL.
struct ilmap_error *store_verified_dll(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				       const struct dll **ret);
// Symbols and module may be NULL.
struct ilmap_error *store_method_lines(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				       uint32_t token, struct method_lines *ret);
// Applies the source maps to a path that did not come from a PDB. Symbols may be NULL.
struct ilmap_error *store_move_source(struct ilmap_symbols *symbols, const char **path);

// The rest is for those that hold the lock.

// What came of opening a path.
struct opened {
	void *object; // NULL if it failed.
	void (*destroy)(void *object);
	bool is_file; // What failed was the content.
	enum error_code code;
	const char *problem; // NULL also if there is simply no such file.
};

typedef struct ilmap_error *opener(struct ilmap_symbols *symbols, const char *path, const void *context,
				   struct opened *ret);

// Calls `open` the first time that the path is asked for. Only a lack of memory is an error.
struct ilmap_error *store_open(struct ilmap_symbols *symbols, struct text_entry **files, const char *path,
			       opener *open, const void *context, const struct opened **ret);
// Appends a path from the trace, if that is allowed and it is absolute. NULL stands for a lack of memory.
struct ilmap_error *store_add_recorded(struct ilmap_symbols *symbols, const char *path, struct paths *paths);
// The path with another file name, or with another extension. NULL means no memory.
const char *store_sibling_path(struct ilmap_symbols *symbols, const char *path, const char *name);
const char *store_with_extension(struct ilmap_symbols *symbols, const char *path, const char *extension);
