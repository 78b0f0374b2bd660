// The container that a dll's metadata and a Portable PDB share: a root, heaps and tables (ECMA-335 II.24).
// Nothing is copied or allocated. Whatever is out of range reads as zero or empty.
#pragma once

#include "base/error.h"
#include "parsers/image/view.h"

// A table's number is also the top byte of its tokens.
enum metadata_table {
	TABLE_MODULE,
	TABLE_TYPE_REF,
	TABLE_TYPE_DEF,
	TABLE_FIELD_PTR,
	TABLE_FIELD,
	TABLE_METHOD_PTR,
	TABLE_METHOD_DEF,
	TABLE_PARAM_PTR,
	TABLE_PARAM,
	TABLE_INTERFACE_IMPL,
	TABLE_MEMBER_REF,
	TABLE_CONSTANT,
	TABLE_CUSTOM_ATTRIBUTE,
	TABLE_FIELD_MARSHAL,
	TABLE_DECL_SECURITY,
	TABLE_CLASS_LAYOUT,
	TABLE_FIELD_LAYOUT,
	TABLE_STAND_ALONE_SIG,
	TABLE_EVENT_MAP,
	TABLE_EVENT_PTR,
	TABLE_EVENT,
	TABLE_PROPERTY_MAP,
	TABLE_PROPERTY_PTR,
	TABLE_PROPERTY,
	TABLE_METHOD_SEMANTICS,
	TABLE_METHOD_IMPL,
	TABLE_MODULE_REF,
	TABLE_TYPE_SPEC,
	TABLE_IMPL_MAP,
	TABLE_FIELD_RVA,
	TABLE_ENC_LOG,
	TABLE_ENC_MAP,
	TABLE_ASSEMBLY,
	TABLE_ASSEMBLY_PROCESSOR,
	TABLE_ASSEMBLY_OS,
	TABLE_ASSEMBLY_REF,
	TABLE_ASSEMBLY_REF_PROCESSOR,
	TABLE_ASSEMBLY_REF_OS,
	TABLE_FILE,
	TABLE_EXPORTED_TYPE,
	TABLE_MANIFEST_RESOURCE,
	TABLE_NESTED_CLASS,
	TABLE_GENERIC_PARAM,
	TABLE_METHOD_SPEC,
	TABLE_GENERIC_PARAM_CONSTRAINT,
	TABLE_DOCUMENT = 0x30,
	TABLE_METHOD_DEBUG_INFORMATION,
	TABLE_LOCAL_SCOPE,
	TABLE_LOCAL_VARIABLE,
	TABLE_LOCAL_CONSTANT,
	TABLE_IMPORT_SCOPE,
	TABLE_STATE_MACHINE_METHOD,
	TABLE_CUSTOM_DEBUG_INFORMATION,
	TABLE_COUNT,
};

enum {
	GUID_SIZE = 16,
	METADATA_MAX_COLUMNS = 9,
	TOKEN_ROW_BITS = 24,
};

struct table_layout {
	struct view rows;
	uint32_t row_count;
	uint8_t row_size;
	uint8_t column_offsets[METADATA_MAX_COLUMNS + 1]; // The next one gives a column's width.
};

struct metadata {
	struct view strings, blobs, guids;
	struct view pdb; // The #Pdb stream, which only a Portable PDB has.
	struct table_layout tables[TABLE_COUNT];
};

struct ilmap_error *metadata_parse(struct view root, struct metadata *ret);

static inline uint32_t token_of(enum metadata_table table, uint32_t row)
{
	return row >> TOKEN_ROW_BITS ? 0 : (uint32_t)table << TOKEN_ROW_BITS | row;
}

static inline enum metadata_table token_table(uint32_t token)
{
	return (enum metadata_table)(token >> TOKEN_ROW_BITS);
}

// Rows count from 1.
static inline uint32_t token_row(uint32_t token)
{
	return token & ((UINT32_C(1) << TOKEN_ROW_BITS) - 1);
}

static inline uint32_t metadata_row_count(const struct metadata *md, enum metadata_table table)
{
	return md->tables[table].row_count;
}

// Whether the token names an existing row of that table.
static inline bool metadata_has(const struct metadata *md, enum metadata_table table, uint32_t token)
{
	return token_table(token) == table && token_row(token) - 1 < metadata_row_count(md, table);
}

// A constant, an index into a heap, or a row number. A coded index is given as a token.
uint32_t metadata_cell(const struct metadata *md, uint32_t token, unsigned column);
// For a table that ascends by the column: how many rows have a value below this one.
uint32_t metadata_rows_below(const struct metadata *md, enum metadata_table table, unsigned column,
			     uint32_t value);
// For such a table: the token of the first row that has the value, or 0.
uint32_t metadata_find_row(const struct metadata *md, enum metadata_table table, unsigned column,
			   uint32_t value);

// Ought to be UTF-8, but nothing has checked it.
const char *metadata_string(const struct metadata *md, uint32_t index);
// The cursor has failed if there is no such blob.
struct cursor metadata_blob(const struct metadata *md, uint32_t index);
// GUID_SIZE bytes, or NULL.
const uint8_t *metadata_guid(const struct metadata *md, uint32_t index);

// Compressed integers (II.23.2).
uint32_t cursor_compressed(struct cursor *c);
int32_t cursor_compressed_signed(struct cursor *c);
// A type as a signature encodes it (II.23.2.8), as a token.
uint32_t cursor_type_token(struct cursor *c);
