// The dlls that the symbol folders, the trace's folder and recorded paths hold. Each is opened once, reads its
// bytes on demand, and lives as long as the symbols do. Threads may share all of this.
#pragma once

#include <ilmap/symbols.h>

#include "parsers/image/metadata.h"
#include "parsers/image/pdb.h"
#include "parsers/image/pe.h"

struct dll {
	const char *path;
	struct pe pe;
	struct metadata metadata; // Zeroed if there is none, as in a composite image, or if it is damaged.
	// From the CodeView entry of the IL: "" and NULL if there is none.
	char pdb_id[PDB_ID_SIZE];
	const char *pdb_path;
	bool windows_pdb;
	const struct bundle *bundle; // The single-file application that holds it, or NULL.
};

// In the order of the search.
struct dll_list {
	const struct dll *const *items;
	size_t count;
};

// Every PE file of that name in the folders, also within single-file applications, whatever its build. It may
// be listed twice. Each call searches anew.
struct ilmap_error *symbols_dlls_named(struct ilmap_symbols *symbols, const char *file_name,
				       struct dll_list *ret);
// Those of the module's name, the one at its recorded path included, whatever their build.
struct ilmap_error *symbols_candidates_for(struct ilmap_symbols *symbols, const struct ilmap_module *module,
					   struct dll_list *ret);
// The candidates that have metadata and the module's PDB id, or like the module have none.
struct ilmap_error *symbols_dlls_of(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				    struct dll_list *ret);
// The PE file of that name in the same folder or bundle, or NULL.
struct ilmap_error *symbols_dll_beside(struct ilmap_symbols *symbols, const struct dll *dll,
				       const char *file_name, const struct dll **ret);

// ilmap_symbols_find_line, for a dll that no trace tells of.
struct ilmap_error *symbols_line_in(struct ilmap_symbols *symbols, const struct dll *dll, uint32_t token,
				    uint32_t il_offset, struct ilmap_line *line, enum ilmap_no_line *no_line);
