#include "parsers/image/pdb.h"

#include <inttypes.h>
#include <stdio.h>

enum columns {
	DOCUMENT_NAME = 0,
	METHOD_DOCUMENT = 0,
	METHOD_SEQUENCE_POINTS = 1,
	SCOPE_METHOD = 0,
	SCOPE_START = 4,
	SCOPE_LENGTH = 5,
	STATE_MACHINE_MOVE_NEXT = 0,
	STATE_MACHINE_KICKOFF = 1,
	CUSTOM_OWNER = 0,
	CUSTOM_KIND = 1,
	CUSTOM_VALUE = 2,
};

enum {
	// The specification's bounds.
	OFFSET_AND_LINE_LIMIT = 0x20000000,
	COLUMN_LIMIT = 0x10000,
	// A name repeats its parts by reference, so a small file could ask for a huge one.
	DOCUMENT_NAME_LIMIT = 8192,
};

static const char windows_pdb_signature[] = "Microsoft C/C++ ";
static const char source_link_kind[] = "cc110556a0914d389fec25ab9a351a6a";

void pdb_id_format(const uint8_t *guid, char id[PDB_ID_SIZE])
{
	struct cursor c = cursor_over(guid, GUID_SIZE);
	uint32_t first = cursor_u32(&c);
	uint16_t second = cursor_u16(&c), third = cursor_u16(&c);
	snprintf(id, PDB_ID_SIZE, "%08" PRIx32 "%04x%04x%016" PRIx64, first, second, third,
		 __builtin_bswap64(cursor_u64(&c)));
}

struct ilmap_error *pdb_parse(struct view file, struct pdb *ret)
{
	struct cursor start = view_read(file, 0, strlen(windows_pdb_signature));
	if (start.pos && memcmp(start.pos, windows_pdb_signature, cursor_left(&start)) == 0)
		return error_new(ERROR_UNSUPPORTED, "a Windows PDB, not a portable one");
	TRY(metadata_parse(file, &ret->metadata));
	const uint8_t *guid = view_read(ret->metadata.pdb, 0, GUID_SIZE).pos;
	if (!guid)
		return error_new(ERROR_FORMAT, "no #Pdb stream");
	pdb_id_format(guid, ret->id);
	return NULL;
}

struct sequence_points pdb_sequence_points(const struct pdb *pdb, uint32_t method)
{
	const struct metadata *md = &pdb->metadata;
	uint32_t row = token_of(TABLE_METHOD_DEBUG_INFORMATION, token_row(method));
	struct sequence_points points = {0};
	if (token_table(method) != TABLE_METHOD_DEF || !metadata_has(md, TABLE_METHOD_DEBUG_INFORMATION, row))
		return points;
	points.blob = metadata_blob(md, metadata_cell(md, row, METHOD_SEQUENCE_POINTS));
	if (!cursor_left(&points.blob))
		return points;
	cursor_compressed(&points.blob); // The signature of the locals.
	points.last.document = metadata_cell(md, row, METHOD_DOCUMENT);
	if (!points.last.document)
		points.last.document = cursor_compressed(&points.blob);
	return points;
}

// Reads what follows a point's offset. False for a hidden point, which leaves the last position as it is.
static bool read_position(struct cursor *c, struct sequence_point *point)
{
	uint32_t lines = cursor_compressed(c);
	uint32_t columns = lines ? (uint32_t)cursor_compressed_signed(c) : cursor_compressed(c);
	if (!lines && !columns)
		return false;
	bool is_first = !point->end_line && !point->end_column;
	point->line += is_first ? cursor_compressed(c) : (uint32_t)cursor_compressed_signed(c);
	point->column += is_first ? cursor_compressed(c) : (uint32_t)cursor_compressed_signed(c);
	point->end_line = point->line + lines;
	point->end_column = point->column + columns;
	if (MAX_OF(point->line, point->end_line) >= OFFSET_AND_LINE_LIMIT ||
	    MAX_OF(point->column, point->end_column) >= COLUMN_LIMIT)
		cursor_fail(c);
	return true;
}

bool pdb_next_point(struct sequence_points *points, struct sequence_point *ret)
{
	struct cursor *c = &points->blob;
	while (cursor_left(c)) {
		uint32_t advance = cursor_compressed(c);
		if (!advance && points->started) {
			points->last.document = cursor_compressed(c);
			continue;
		}
		points->started = true;
		points->last.il_offset += advance;
		if (points->last.il_offset >= OFFSET_AND_LINE_LIMIT)
			cursor_fail(c);
		if (read_position(c, &points->last)) {
			*ret = points->last;
			return !c->overrun;
		}
	}
	return false;
}

bool pdb_document_name(const struct pdb *pdb, uint32_t document, struct writer *out)
{
	const struct metadata *md = &pdb->metadata;
	struct cursor c =
		metadata_blob(md, metadata_cell(md, token_of(TABLE_DOCUMENT, document), DOCUMENT_NAME));
	uint8_t separator = cursor_u8(&c);
	for (size_t size = 0; cursor_left(&c);) {
		struct cursor part = metadata_blob(md, cursor_compressed(&c));
		size += cursor_left(&part) + sizeof(separator);
		if (part.overrun || size > DOCUMENT_NAME_LIMIT)
			return false;
		write_bytes(out, part.pos, cursor_left(&part));
		if (separator && cursor_left(&c))
			write_bytes(out, &separator, sizeof(separator));
	}
	return !c.overrun;
}

static bool is_source_link(const struct metadata *md, uint32_t record)
{
	const uint8_t *kind = metadata_guid(md, metadata_cell(md, record, CUSTOM_KIND));
	char id[PDB_ID_SIZE] = "";
	if (kind)
		pdb_id_format(kind, id);
	return strcmp(id, source_link_kind) == 0;
}

struct cursor pdb_source_link(const struct pdb *pdb)
{
	const struct metadata *md = &pdb->metadata;
	// The table ascends by its owners' row numbers, and the module's is 1.
	for (uint32_t record = token_of(TABLE_CUSTOM_DEBUG_INFORMATION, 1);; record++) {
		uint32_t owner = metadata_cell(md, record, CUSTOM_OWNER);
		if (token_row(owner) != 1)
			return (struct cursor){0};
		if (token_table(owner) == TABLE_MODULE && is_source_link(md, record))
			return metadata_blob(md, metadata_cell(md, record, CUSTOM_VALUE));
	}
}

uint32_t pdb_kickoff_method(const struct pdb *pdb, uint32_t method)
{
	const struct metadata *md = &pdb->metadata;
	uint32_t machine =
		metadata_find_row(md, TABLE_STATE_MACHINE_METHOD, STATE_MACHINE_MOVE_NEXT, token_row(method));
	if (!machine || token_table(method) != TABLE_METHOD_DEF)
		return 0;
	return token_of(TABLE_METHOD_DEF, metadata_cell(md, machine, STATE_MACHINE_KICKOFF));
}

uint32_t pdb_scope_length(const struct pdb *pdb, uint32_t method)
{
	const struct metadata *md = &pdb->metadata;
	// A method's scopes are ordered by start, and the longer first.
	uint32_t scope = metadata_find_row(md, TABLE_LOCAL_SCOPE, SCOPE_METHOD, token_row(method));
	return scope && !metadata_cell(md, scope, SCOPE_START) ? metadata_cell(md, scope, SCOPE_LENGTH) : 0;
}
