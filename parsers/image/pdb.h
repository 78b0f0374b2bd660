// Portable PDBs, as dotnet/runtime's docs/design/specs/PortablePdb-Metadata.md describes them.
// Methods are named by their MethodDef tokens, and documents by their row numbers.
#pragma once

#include "base/writer.h"
#include "parsers/image/metadata_tables.h"

enum {
	PDB_ID_SIZE = 2 * GUID_SIZE + 1
};

struct pdb {
	struct metadata metadata;
	char id[PDB_ID_SIZE];
};

// Writes a GUID as a symbol store does: 32 lower-case digits, and a terminator.
void pdb_id_format(const uint8_t *guid, char id[PDB_ID_SIZE]);

// Reads only the headers. A Windows PDB is ERROR_UNSUPPORTED.
struct ilmap_error *pdb_parse(struct view file, struct pdb *ret);

struct sequence_point {
	uint32_t il_offset, document;
	uint32_t line, column, end_line, end_column;
};

struct sequence_points {
	struct cursor blob;
	struct sequence_point last;
	bool started;
};

struct sequence_points pdb_sequence_points(const struct pdb *pdb, uint32_t method);
// Gives the visible points by ascending offset. False at the end; `blob` has then failed if it is damaged.
bool pdb_next_point(struct sequence_points *points, struct sequence_point *ret);

// Writes the path with no terminator. It need not be valid UTF-8. False if it is damaged.
bool pdb_document_name(const struct pdb *pdb, uint32_t document, struct writer *out);
// The Source Link JSON, which is empty when there is none.
struct cursor pdb_source_link(const struct pdb *pdb);
// For the MoveNext of a state machine, the async or iterator method that it was made from; else 0.
uint32_t pdb_kickoff_method(const struct pdb *pdb, uint32_t method);
// The length of the method's outermost scope, which compilers make that of its IL; 0 if it has none.
uint32_t pdb_scope_length(const struct pdb *pdb, uint32_t method);
