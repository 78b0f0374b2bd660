// Finds and verifies dlls and PDBs, and turns (module, token, IL offset) into a source line. Needs no trace.
#ifndef ILMAP_SYMBOLS_H
#define ILMAP_SYMBOLS_H

#include <ilmap/tables.h>

/** Loads each file when an answer first needs it. Threads may share it. Lines live as long as it does. */
struct ilmap_symbols;

/** Why there is no line. */
enum ilmap_no_line {
	ILMAP_HAS_LINE,
	ILMAP_NO_LINE_NO_IL_OFFSET, /**< The region has none, or the call site is unknown. */
	ILMAP_NO_LINE_DYNAMIC,	    /**< The code has no metadata. */
	ILMAP_NO_LINE_NO_MODULE_EVENT,
	ILMAP_NO_LINE_NO_PDB_ID, /**< The module was built without a PDB. */
	ILMAP_NO_LINE_PDB_NOT_FOUND,
	ILMAP_NO_LINE_OTHER_BUILD,
	ILMAP_NO_LINE_WINDOWS_PDB,
	ILMAP_NO_LINE_DAMAGED_PDB,
	ILMAP_NO_LINE_NO_SEQUENCE_POINT,
	ILMAP_NO_LINE_IL_REWRITTEN,
};

struct ilmap_source_map {
	const char *from, *to;
};

struct ilmap_symbols_options {
	size_t size;
	/** Searched first, and recursively. Each must exist, and may also be a single dll or PDB. */
	const char *const *folders;
	size_t folder_count;
	/** Its folder is searched next, without descending. May be NULL. */
	const char *trace_path;
	/** Otherwise the paths that the trace recorded are tried last. */
	bool forbid_recorded_paths;
	/** The first `from` that is a source path's folder, or one above it, is replaced by its `to`. */
	const struct ilmap_source_map *source_maps;
	size_t source_map_count;
	/** A JSON file of a profiler's old and new IL offsets. May be NULL. */
	const char *il_map_path;
};

/** Copies the options. */
ILMAP_API struct ilmap_error *ilmap_symbols_create(const struct ilmap_symbols_options *options,
						   struct ilmap_symbols **ret);
/** Accepts NULL. */
ILMAP_API void ilmap_symbols_destroy(struct ilmap_symbols *symbols);
/** Copies a Portable PDB, which then serves every module that has its id. A resolver keeps earlier answers. */
ILMAP_API struct ilmap_error *ilmap_symbols_add_pdb(struct ilmap_symbols *symbols, const void *bytes,
						    size_t size);

/**
 * A caller without a trace can pass a zeroed module with only `pdb_id` set, here and below. Its `path` or
 * `pdb_path` says which file names to look for; without either, every PDB in the folders is tried.
 */
ILMAP_API struct ilmap_error *ilmap_symbols_find_line(struct ilmap_symbols *symbols,
						      const struct ilmap_module *module, uint32_t token,
						      uint32_t il_offset, struct ilmap_line *line,
						      enum ilmap_no_line *no_line);

/** Names a method from the module's dll. Both are NULL if that is not at hand. */
ILMAP_API struct ilmap_error *ilmap_symbols_find_name(struct ilmap_symbols *symbols,
						      const struct ilmap_module *module, uint32_t token,
						      const char **type, const char **name);

/** For the MoveNext of a state machine, the token of the async or iterator method that it runs; else 0. */
ILMAP_API struct ilmap_error *ilmap_symbols_find_kickoff(struct ilmap_symbols *symbols,
							 const struct ilmap_module *module, uint32_t token,
							 uint32_t *ret);

/** Looks for a module's PDB. `detail` names the file that was found, or says why none fits and where it looked.
 */
ILMAP_API struct ilmap_error *ilmap_symbols_status(struct ilmap_symbols *symbols,
						   const struct ilmap_module *module,
						   enum ilmap_no_line *no_line, const char **detail);

/** The word that the JSON uses. NULL for ILMAP_HAS_LINE and values out of range. */
ILMAP_API const char *ilmap_no_line_name(enum ilmap_no_line no_line);

#endif
