#include "parsers/image/metadata_tables.h"

#include "base/array.h"

enum {
	ROOT_SIGNATURE = 0x424a5342, // "BSJB"
	// Room for the longest version string and for many more streams than exist.
	ROOT_LIMIT = 1024,
	MASK_BITS = 64,
	TABLES_HEADER_LIMIT = 28 + MASK_BITS * sizeof(uint32_t),
	PDB_ID_AND_ENTRY_POINT_SIZE = 24,
	// Compilers keep names below 1024 bytes.
	STRING_LIMIT = 4096,
	NARROW_BITS = 16,
};

enum heap_flags {
	WIDE_STRINGS = 0x01,
	WIDE_GUIDS = 0x02,
	WIDE_BLOBS = 0x04,
	EXTRA_DATA = 0x40,
};

// What a column holds. ROW_OF a table is a row number in it.
enum column {
	END,
	U16,
	U32,
	STRING,
	GUID,
	BLOB,
	TYPE_DEF_OR_REF,
	HAS_CONSTANT,
	HAS_CUSTOM_ATTRIBUTE,
	HAS_FIELD_MARSHAL,
	HAS_DECL_SECURITY,
	MEMBER_REF_PARENT,
	HAS_SEMANTICS,
	METHOD_DEF_OR_REF,
	MEMBER_FORWARDED,
	IMPLEMENTATION,
	CUSTOM_ATTRIBUTE_TYPE,
	RESOLUTION_SCOPE,
	TYPE_OR_METHOD_DEF,
	HAS_CUSTOM_DEBUG_INFORMATION,
	FIRST_ROW_COLUMN,
};
#define ROW_OF(table) (FIRST_ROW_COLUMN + TABLE_##table)

// A coded index (II.24.2.6) is a row number above a tag that picks one of these tables.
struct coded_index {
	const uint8_t *tables;
	uint8_t count;
};
#define ONE_OF(...)                                                                                            \
	{                                                                                                      \
		(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})                         \
	}
#define NO_TABLE (MASK_BITS - 1)
#define ATTRIBUTE_OWNERS                                                                                       \
	TABLE_METHOD_DEF, TABLE_FIELD, TABLE_TYPE_REF, TABLE_TYPE_DEF, TABLE_PARAM, TABLE_INTERFACE_IMPL,      \
		TABLE_MEMBER_REF, TABLE_MODULE, TABLE_DECL_SECURITY, TABLE_PROPERTY, TABLE_EVENT,              \
		TABLE_STAND_ALONE_SIG, TABLE_MODULE_REF, TABLE_TYPE_SPEC, TABLE_ASSEMBLY, TABLE_ASSEMBLY_REF,  \
		TABLE_FILE, TABLE_EXPORTED_TYPE, TABLE_MANIFEST_RESOURCE, TABLE_GENERIC_PARAM,                 \
		TABLE_GENERIC_PARAM_CONSTRAINT, TABLE_METHOD_SPEC

static const struct coded_index coded_indexes[FIRST_ROW_COLUMN] = {
	[TYPE_DEF_OR_REF] = ONE_OF(TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_TYPE_SPEC),
	[HAS_CONSTANT] = ONE_OF(TABLE_FIELD, TABLE_PARAM, TABLE_PROPERTY),
	[HAS_CUSTOM_ATTRIBUTE] = ONE_OF(ATTRIBUTE_OWNERS),
	[HAS_FIELD_MARSHAL] = ONE_OF(TABLE_FIELD, TABLE_PARAM),
	[HAS_DECL_SECURITY] = ONE_OF(TABLE_TYPE_DEF, TABLE_METHOD_DEF, TABLE_ASSEMBLY),
	[MEMBER_REF_PARENT] =
		ONE_OF(TABLE_TYPE_DEF, TABLE_TYPE_REF, TABLE_MODULE_REF, TABLE_METHOD_DEF, TABLE_TYPE_SPEC),
	[HAS_SEMANTICS] = ONE_OF(TABLE_EVENT, TABLE_PROPERTY),
	[METHOD_DEF_OR_REF] = ONE_OF(TABLE_METHOD_DEF, TABLE_MEMBER_REF),
	[MEMBER_FORWARDED] = ONE_OF(TABLE_FIELD, TABLE_METHOD_DEF),
	[IMPLEMENTATION] = ONE_OF(TABLE_FILE, TABLE_ASSEMBLY_REF, TABLE_EXPORTED_TYPE),
	[CUSTOM_ATTRIBUTE_TYPE] = ONE_OF(NO_TABLE, NO_TABLE, TABLE_METHOD_DEF, TABLE_MEMBER_REF, NO_TABLE),
	[RESOLUTION_SCOPE] = ONE_OF(TABLE_MODULE, TABLE_MODULE_REF, TABLE_ASSEMBLY_REF, TABLE_TYPE_REF),
	[TYPE_OR_METHOD_DEF] = ONE_OF(TABLE_TYPE_DEF, TABLE_METHOD_DEF),
	[HAS_CUSTOM_DEBUG_INFORMATION] = ONE_OF(ATTRIBUTE_OWNERS, TABLE_DOCUMENT, TABLE_LOCAL_SCOPE,
						TABLE_LOCAL_VARIABLE, TABLE_LOCAL_CONSTANT, TABLE_IMPORT_SCOPE),
};

// Tables lie end to end, so reaching one takes the row sizes of all before it (II.22, and the Portable PDB
// specification from TABLE_DOCUMENT on).
static const uint8_t schema[TABLE_COUNT][METADATA_MAX_COLUMNS + 1] = {
	[TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
	[TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
	[TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, ROW_OF(FIELD), ROW_OF(METHOD_DEF)},
	[TABLE_FIELD_PTR] = {ROW_OF(FIELD)},
	[TABLE_FIELD] = {U16, STRING, BLOB},
	[TABLE_METHOD_PTR] = {ROW_OF(METHOD_DEF)},
	[TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, ROW_OF(PARAM)},
	[TABLE_PARAM_PTR] = {ROW_OF(PARAM)},
	[TABLE_PARAM] = {U16, U16, STRING},
	[TABLE_INTERFACE_IMPL] = {ROW_OF(TYPE_DEF), TYPE_DEF_OR_REF},
	[TABLE_MEMBER_REF] = {MEMBER_REF_PARENT, STRING, BLOB},
	[TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
	[TABLE_CUSTOM_ATTRIBUTE] = {HAS_CUSTOM_ATTRIBUTE, CUSTOM_ATTRIBUTE_TYPE, BLOB},
	[TABLE_FIELD_MARSHAL] = {HAS_FIELD_MARSHAL, BLOB},
	[TABLE_DECL_SECURITY] = {U16, HAS_DECL_SECURITY, BLOB},
	[TABLE_CLASS_LAYOUT] = {U16, U32, ROW_OF(TYPE_DEF)},
	[TABLE_FIELD_LAYOUT] = {U32, ROW_OF(FIELD)},
	[TABLE_STAND_ALONE_SIG] = {BLOB},
	[TABLE_EVENT_MAP] = {ROW_OF(TYPE_DEF), ROW_OF(EVENT)},
	[TABLE_EVENT_PTR] = {ROW_OF(EVENT)},
	[TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
	[TABLE_PROPERTY_MAP] = {ROW_OF(TYPE_DEF), ROW_OF(PROPERTY)},
	[TABLE_PROPERTY_PTR] = {ROW_OF(PROPERTY)},
	[TABLE_PROPERTY] = {U16, STRING, BLOB},
	[TABLE_METHOD_SEMANTICS] = {U16, ROW_OF(METHOD_DEF), HAS_SEMANTICS},
	[TABLE_METHOD_IMPL] = {ROW_OF(TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
	[TABLE_MODULE_REF] = {STRING},
	[TABLE_TYPE_SPEC] = {BLOB},
	[TABLE_IMPL_MAP] = {U16, MEMBER_FORWARDED, STRING, ROW_OF(MODULE_REF)},
	[TABLE_FIELD_RVA] = {U32, ROW_OF(FIELD)},
	[TABLE_ENC_LOG] = {U32, U32},
	[TABLE_ENC_MAP] = {U32},
	[TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
	[TABLE_ASSEMBLY_PROCESSOR] = {U32},
	[TABLE_ASSEMBLY_OS] = {U32, U32, U32},
	[TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
	[TABLE_ASSEMBLY_REF_PROCESSOR] = {U32, ROW_OF(ASSEMBLY_REF)},
	[TABLE_ASSEMBLY_REF_OS] = {U32, U32, U32, ROW_OF(ASSEMBLY_REF)},
	[TABLE_FILE] = {U32, STRING, BLOB},
	[TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
	[TABLE_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
	[TABLE_NESTED_CLASS] = {ROW_OF(TYPE_DEF), ROW_OF(TYPE_DEF)},
	[TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
	[TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
	[TABLE_GENERIC_PARAM_CONSTRAINT] = {ROW_OF(GENERIC_PARAM), TYPE_DEF_OR_REF},
	[TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
	[TABLE_METHOD_DEBUG_INFORMATION] = {ROW_OF(DOCUMENT), BLOB},
	[TABLE_LOCAL_SCOPE] = {ROW_OF(METHOD_DEF), ROW_OF(IMPORT_SCOPE), ROW_OF(LOCAL_VARIABLE),
			       ROW_OF(LOCAL_CONSTANT), U32, U32},
	[TABLE_LOCAL_VARIABLE] = {U16, U16, STRING},
	[TABLE_LOCAL_CONSTANT] = {STRING, BLOB},
	[TABLE_IMPORT_SCOPE] = {ROW_OF(IMPORT_SCOPE), BLOB},
	[TABLE_STATE_MACHINE_METHOD] = {ROW_OF(METHOD_DEF), ROW_OF(METHOD_DEF)},
	[TABLE_CUSTOM_DEBUG_INFORMATION] = {HAS_CUSTOM_DEBUG_INFORMATION, GUID, BLOB},
};

// What decides the widths of columns. In a PDB the counts include those of its dll.
struct sizes {
	uint32_t rows[MASK_BITS];
	uint8_t heap_flags;
};

static unsigned tag_bits(const struct coded_index *index)
{
	return 32 - (unsigned)__builtin_clz(index->count - 1U);
}

static bool column_is_wide(const struct sizes *sizes, unsigned column)
{
	switch (column) {
	case U16:
	case U32:
		return column == U32;
	case STRING:
		return sizes->heap_flags & WIDE_STRINGS;
	case GUID:
		return sizes->heap_flags & WIDE_GUIDS;
	case BLOB:
		return sizes->heap_flags & WIDE_BLOBS;
	default:
		break;
	}
	if (column >= FIRST_ROW_COLUMN)
		return sizes->rows[column - FIRST_ROW_COLUMN] >> NARROW_BITS;
	const struct coded_index *index = &coded_indexes[column];
	for (size_t i = 0; i < index->count; i++)
		if (sizes->rows[index->tables[i]] >> (NARROW_BITS - tag_bits(index)))
			return true;
	return false;
}

static void lay_out_row(const struct sizes *sizes, const uint8_t *columns, struct table_layout *layout)
{
	for (size_t i = 0; columns[i] != END; i++) {
		size_t width = column_is_wide(sizes, columns[i]) ? sizeof(uint32_t) : sizeof(uint16_t);
		layout->row_size += (uint8_t)width;
		layout->column_offsets[i + 1] = layout->row_size;
	}
}

static void read_row_counts(struct cursor *c, uint64_t present, struct sizes *sizes)
{
	for (; present; present &= present - 1)
		sizes->rows[__builtin_ctzll(present)] = cursor_u32(c);
}

static struct ilmap_error *parse_tables(struct view stream, struct metadata *md)
{
	struct sizes sizes = {0};
	struct cursor of_dll = view_read_up_to(md->pdb, PDB_ID_AND_ENTRY_POINT_SIZE, TABLES_HEADER_LIMIT);
	read_row_counts(&of_dll, cursor_u64(&of_dll), &sizes);

	struct cursor c = view_read_up_to(stream, 0, TABLES_HEADER_LIMIT);
	cursor_take(&c, sizeof(uint32_t) + sizeof(uint16_t)); // Reserved, and the version.
	sizes.heap_flags = cursor_u8(&c);
	cursor_u8(&c);
	uint64_t present = cursor_u64(&c);
	cursor_u64(&c); // Which tables are sorted.
	read_row_counts(&c, present, &sizes);
	if (sizes.heap_flags & EXTRA_DATA)
		cursor_u32(&c);
	if (c.overrun || (md->pdb.bytes && of_dll.overrun))
		return error_new(ERROR_FORMAT, "the header of the metadata tables is cut short");

	uint64_t offset = (uint64_t)(c.pos - stream.bytes);
	for (unsigned table = 0; table < TABLE_COUNT; table++) {
		if (!(present >> table & 1))
			continue;
		struct table_layout *layout = &md->tables[table];
		lay_out_row(&sizes, schema[table], layout);
		layout->row_count = sizes.rows[table];
		layout->rows = view_slice(stream, offset, (uint64_t)layout->row_count * layout->row_size);
		if (!layout->row_size || !layout->rows.bytes || layout->row_count >> TOKEN_ROW_BITS)
			return error_new(ERROR_FORMAT, "metadata table 0x%02x is damaged", table);
		offset += layout->rows.size;
	}
	return NULL;
}

static struct view *stream_called(const char *name, struct metadata *md, struct view *tables)
{
	if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
		return tables;
	if (strcmp(name, "#Strings") == 0)
		return &md->strings;
	if (strcmp(name, "#Blob") == 0)
		return &md->blobs;
	if (strcmp(name, "#GUID") == 0)
		return &md->guids;
	return strcmp(name, "#Pdb") == 0 ? &md->pdb : NULL;
}

struct ilmap_error *metadata_parse(struct view root, struct metadata *ret)
{
	*ret = (struct metadata){0};
	struct cursor c = view_read_up_to(root, 0, ROOT_LIMIT);
	if (cursor_u32(&c) != ROOT_SIGNATURE)
		return error_new(ERROR_FORMAT, "no metadata signature");
	cursor_u64(&c); // The version, and a reserved field.
	cursor_take(&c, cursor_u32(&c));
	cursor_u16(&c); // Flags.
	struct view tables = {0};
	for (unsigned count = cursor_u16(&c); count; count--) {
		uint32_t offset = cursor_u32(&c), size = cursor_u32(&c);
		const char *name = cursor_string(&c);
		cursor_take(&c, -(strlen(name) + 1) % sizeof(uint32_t));
		struct view bytes = view_slice(root, offset, size), *stream = stream_called(name, ret, &tables);
		if (c.overrun || !bytes.bytes)
			return error_new(ERROR_FORMAT, "the metadata is cut short");
		if (stream)
			*stream = bytes;
	}
	return parse_tables(tables, ret);
}

static uint32_t decode_index(const struct coded_index *index, uint32_t value)
{
	unsigned bits = tag_bits(index), tag = value & ((1U << bits) - 1);
	return tag < index->count ? token_of(index->tables[tag], value >> bits) : 0;
}

uint32_t metadata_cell(const struct metadata *md, uint32_t token, unsigned column)
{
	enum metadata_table table = token_table(token);
	if (table >= TABLE_COUNT || !metadata_has(md, table, token))
		return 0;
	const struct table_layout *layout = &md->tables[table];
	size_t start = layout->column_offsets[column], width = layout->column_offsets[column + 1] - start;
	struct cursor c =
		view_read(layout->rows, (uint64_t)(token_row(token) - 1) * layout->row_size + start, width);
	uint32_t value = width == sizeof(uint16_t) ? cursor_u16(&c) : cursor_u32(&c);
	unsigned kind = schema[table][column];
	return kind >= TYPE_DEF_OR_REF && kind < FIRST_ROW_COLUMN ? decode_index(&coded_indexes[kind], value)
								  : value;
}

uint32_t metadata_rows_below(const struct metadata *md, enum metadata_table table, unsigned column,
			     uint32_t value)
{
	return (uint32_t)PARTITION_POINT(i, metadata_row_count(md, table),
					 metadata_cell(md, token_of(table, (uint32_t)i + 1), column) < value);
}

uint32_t metadata_find_row(const struct metadata *md, enum metadata_table table, unsigned column,
			   uint32_t value)
{
	uint32_t token = token_of(table, metadata_rows_below(md, table, column, value) + 1);
	return value && metadata_cell(md, token, column) == value ? token : 0;
}

const char *metadata_string(const struct metadata *md, uint32_t index)
{
	struct cursor c = view_read_up_to(md->strings, index, STRING_LIMIT);
	return cursor_string(&c);
}

struct cursor metadata_blob(const struct metadata *md, uint32_t index)
{
	struct cursor c = view_read_up_to(md->blobs, index, sizeof(uint32_t));
	uint32_t size = cursor_compressed(&c);
	return c.overrun ? c : view_read(md->blobs, (uint64_t)(c.pos - md->blobs.bytes), size);
}

const uint8_t *metadata_guid(const struct metadata *md, uint32_t index)
{
	return index ? view_read(md->guids, (uint64_t)(index - 1) * GUID_SIZE, GUID_SIZE).pos : NULL;
}

// The leading bits 0, 10 and 110 announce 7, 14 and 29 bits, most significant first.
static uint32_t read_compressed(struct cursor *c, unsigned *bits)
{
	uint32_t value = cursor_u8(c);
	if (value >= 0xe0)
		cursor_fail(c);
	*bits = value < 0x80 ? 7 : value < 0xc0 ? 14 : 29;
	for (unsigned more = *bits / 8; more; more--)
		value = value << 8 | cursor_u8(c);
	return c->overrun ? 0 : value & ((UINT32_C(1) << *bits) - 1);
}

uint32_t cursor_compressed(struct cursor *c)
{
	unsigned bits;
	return read_compressed(c, &bits);
}

int32_t cursor_compressed_signed(struct cursor *c)
{
	unsigned bits;
	uint32_t rotated = read_compressed(c, &bits);
	return (int32_t)(rotated >> 1) - (int32_t)((rotated & 1) << (bits - 1));
}

uint32_t cursor_type_token(struct cursor *c)
{
	return decode_index(&coded_indexes[TYPE_DEF_OR_REF], cursor_compressed(c));
}
