// Reads one code version, with its table and its inline tree.
#include <ilmap/resolve.h>

#include "consumer/input/dump/reader.h"

enum map_status {
	MAP_NONE,
	MAP_COMPLETE,
	MAP_CAPPED,
};

// A row whose file is null still shows that the dump was made with lines.
enum {
	ROW_FILE = 3
};

struct version_record {
	struct ilmap_version version;
	struct reference reference;
	struct ilmap_details details;
	int64_t load_ns;
	enum map_status map_status;
	bool in_rundown, generic, shared_generic, cold, from_image;
};

struct row_record {
	struct ilmap_row row;
	struct ilmap_line line;
};

struct inline_row_record {
	struct ilmap_inline_row row;
	struct ilmap_line line;
};

#define LINE_FIELDS(record)                                                                                    \
	FIELD("file", AS_STRING(read_file), NULLABLE, record, line.file),                                      \
		FIELD("line", AS_U32, NULLABLE, record, line.line),                                            \
		FIELD("column", AS_U32, NULLABLE, record, line.column)

// Row after row names the same file, which is then stored once.
static void read_file(struct field_reader *fields, UNUSED const struct field *field, void *member)
{
	struct dump_reader *reader = dump_reader_of(fields);
	struct scan_text text = scan_string(&fields->scanner);
	if (!is_word(text, reader->last_file) &&
	    !(reader->last_file = arena_strndup(fields->arena, text.bytes, text.length)))
		scan_fail(&fields->scanner, error_no_memory());
	*(const char **)member = reader->last_file;
}

static bool read_row(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("start", AS_U32, REQUIRED, struct row_record, row.start),
		FIELD("end", AS_U32, REQUIRED, struct row_record, row.end),
		FIELD("il", AS_I32, REQUIRED, struct row_record, row.il),
		[ROW_FILE] = LINE_FIELDS(struct row_record),
	};
	struct dump_reader *reader = dump_reader_of(fields);
	struct row_record record = {0};
	uint64_t keys = READ_OBJECT(fields, table, &record);
	if (!keys)
		return true;
	if (record.row.end < record.row.start ||
	    (reader->entries.count && record.row.start != reader->last_row_end))
		refuse(fields, "the rows of \"map\" do not follow one another");
	reader->last_row_end = record.row.end;
	return ARRAY_PUSH(&reader->entries, (struct ilmap_entry){record.row.start, record.row.il}) &&
	       (!(keys >> ROW_FILE & 1) || ARRAY_PUSH(&reader->lines, record.line));
}

static void read_rows(struct field_reader *fields, UNUSED const struct field *field, UNUSED void *member)
{
	read_array(fields, read_row, &(size_t){0});
}

static void read_node_module(struct field_reader *fields, const struct field *field, void *member)
{
	struct node_record *record = member;
	record->has_module = true;
	read_hex64(fields, field, &record->module_id);
}

static bool read_node(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("method_id", AS_HEX64, REQUIRED, struct node_record, node.method_id),
		FIELD("module", AS_U32, NULLABLE, struct node_record, module),
		WHOLE_FIELD("module_id", SCAN_STRING, read_node_module, NULLABLE),
		FIELD("token", AS_HEX32, NULLABLE, struct node_record, node.token),
		FIELD("parent", AS_U32, REQUIRED | NULLABLE, struct node_record, node.parent),
		FIELD("call_il", AS_U32, NULLABLE, struct node_record, node.call_il),
		FIELD("type", AS_TEXT, NULLABLE, struct node_record, node.type),
		FIELD("name", AS_TEXT, NULLABLE, struct node_record, node.name),
		LINE_FIELDS(struct node_record),
	};
	struct dump_reader *reader = dump_reader_of(fields);
	struct node_record record = {.node = {.parent = ILMAP_NONE, .call_il = ILMAP_NONE},
				     .module = ILMAP_NONE};
	if (!READ_OBJECT(fields, table, &record))
		return true;
	if (record.node.parent != ILMAP_NONE && record.node.parent >= reader->nodes.count)
		refuse(fields, "an inline node does not come after its parent");
	return ARRAY_PUSH(&reader->nodes, record) && ARRAY_PUSH(&reader->call_lines, record.line);
}

static bool read_inline_row(struct field_reader *fields)
{
	static const struct field table[] = {
		FIELD("start", AS_U32, REQUIRED, struct inline_row_record, row.native),
		FIELD("il", AS_I32, REQUIRED, struct inline_row_record, row.il),
		FIELD("node", AS_U32, REQUIRED, struct inline_row_record, row.node),
		LINE_FIELDS(struct inline_row_record),
	};
	struct dump_reader *reader = dump_reader_of(fields);
	struct inline_row_record record = {0};
	return !READ_OBJECT(fields, table, &record) ||
	       (ARRAY_PUSH(&reader->inline_rows, record.row) && ARRAY_PUSH(&reader->row_lines, record.line));
}

static void read_nodes(struct field_reader *fields, UNUSED const struct field *field, UNUSED void *member)
{
	read_array(fields, read_node, &(size_t){0});
}

static void read_inline_rows(struct field_reader *fields, UNUSED const struct field *field, UNUSED void *member)
{
	read_array(fields, read_inline_row, &(size_t){0});
}

static void read_inlines(struct field_reader *fields, const struct field *field, void *member)
{
	static const struct field table[] = {
		WHOLE_FIELD("nodes", SCAN_ARRAY, read_nodes, REQUIRED),
		WHOLE_FIELD("rows", SCAN_ARRAY, read_inline_rows, REQUIRED),
	};
	struct dump_reader *reader = dump_reader_of(fields);
	READ_OBJECT(fields, table, member);
	if (!reader->nodes.count)
		refuse_field(fields, field, "has no nodes");
	ARRAY_FOREACH (row, &reader->inline_rows) {
		if (row->node >= reader->nodes.count)
			refuse_field(fields, field, "has a row of a node that does not exist");
		if (row > reader->inline_rows.items && row->native < row[-1].native)
			refuse_field(fields, field, "has rows out of order");
	}
}

static const char *map_status_name(enum map_status status)
{
	return (const char *const[]){
		[MAP_NONE] = "none", [MAP_COMPLETE] = "complete", [MAP_CAPPED] = "capped"}[status];
}

static const char *map_source_name(bool from_image)
{
	return from_image ? "image" : NULL;
}

static void read_kind(struct field_reader *fields, const struct field *field, void *member)
{
	*(uint8_t *)member = (uint8_t)READ_WORD(fields, field, ilmap_kind_name, ILMAP_KIND_HELPER);
}

static void read_tier(struct field_reader *fields, const struct field *field, void *member)
{
	*(uint8_t *)member = (uint8_t)READ_WORD(fields, field, ilmap_tier_name, ILMAP_TIER_PRECOMPILED);
}

static void read_end(struct field_reader *fields, const struct field *field, void *member)
{
	*(uint8_t *)member = (uint8_t)READ_WORD(fields, field, ilmap_end_name, ILMAP_END_EXIT);
}

static void read_map_status(struct field_reader *fields, const struct field *field, void *member)
{
	*(enum map_status *)member = READ_WORD(fields, field, map_status_name, MAP_CAPPED);
}

static void read_map_source(struct field_reader *fields, const struct field *field, void *member)
{
	*(bool *)member = READ_WORD(fields, field, map_source_name, 1);
}

static void read_il_state(struct field_reader *fields, const struct field *field, void *member)
{
	*(const char **)member =
		ilmap_il_state_name(READ_WORD(fields, field, ilmap_il_state_name, ILMAP_IL_STATE_CHANGED));
}

#define VERSION_FIELD(key, type, flags, member)                                                                \
	FIELD_AT(key, type, flags, offsetof(struct version_record, member))

static const struct field version_fields[] = {
	VERSION_FIELD("process", AS_U32, REQUIRED, reference.process),
	VERSION_FIELD("pid", AS_U32, REQUIRED | NULLABLE, reference.pid),
	VERSION_FIELD("start", AS_HEX64, REQUIRED, version.start),
	VERSION_FIELD("size", AS_U32, REQUIRED, version.size),
	VERSION_FIELD("method_id", AS_HEX64, REQUIRED | NULLABLE, version.method_id),
	VERSION_FIELD("module", AS_U32, REQUIRED | NULLABLE, reference.module),
	VERSION_FIELD("module_id", AS_HEX64, REQUIRED, reference.module_id),
	VERSION_FIELD("token", AS_HEX32, REQUIRED, version.token),
	VERSION_FIELD("type", AS_TEXT, REQUIRED | NULLABLE, version.type),
	VERSION_FIELD("name", AS_TEXT, REQUIRED | NULLABLE, version.name),
	VERSION_FIELD("signature", AS_TEXT, REQUIRED | NULLABLE, version.signature),
	VERSION_FIELD("kind", AS_STRING(read_kind), REQUIRED, version.kind),
	VERSION_FIELD("tier", AS_STRING(read_tier), REQUIRED | NULLABLE, version.tier),
	VERSION_FIELD("native_version", AS_U32, REQUIRED | NULLABLE, version.native_version),
	VERSION_FIELD("il_version", AS_U32, REQUIRED | NULLABLE, version.il_version),
	VERSION_FIELD("load_ns", AS_TIME, REQUIRED | NULLABLE, load_ns),
	VERSION_FIELD("unload_ns", AS_TIME, REQUIRED | NULLABLE, version.unload_ns),
	VERSION_FIELD("seen_ns", AS_TIME, 0, version.seen_ns),
	VERSION_FIELD("unload_reason", AS_STRING(read_end), 0, version.end),
	VERSION_FIELD("il_size", AS_U32, 0, version.il_size),
	VERSION_FIELD("in_rundown", AS_BOOL, 0, in_rundown),
	VERSION_FIELD("generic", AS_BOOL, 0, generic),
	VERSION_FIELD("shared_generic", AS_BOOL, 0, shared_generic),
	VERSION_FIELD("cold", AS_BOOL, 0, cold),
	VERSION_FIELD("map_source", AS_STRING(read_map_source), 0, from_image),
	VERSION_FIELD("map_status", AS_STRING(read_map_status), REQUIRED, map_status),
	WHOLE_FIELD("map", SCAN_ARRAY, read_rows, REQUIRED),
	VERSION_FIELD("stub_target", AS_TEXT, 0, details.stub_target),
	VERSION_FIELD("il_state", AS_STRING(read_il_state), 0, details.il_state),
	VERSION_FIELD("no_map", AS_TEXT, 0, details.no_table),
	WHOLE_FIELD("inlines", SCAN_OBJECT, read_inlines, 0),
};

#define KEEP(reader, value) arena_copy(&(reader)->map->arena, &(value), sizeof(value))
#define KEEP_ITEMS(reader, array)                                                                              \
	arena_copy(&(reader)->map->arena, (array).items, (array).count * sizeof(*(array).items))

static bool keep_table(struct dump_reader *reader, struct version_record *record)
{
	struct ilmap_table table = {
		.entries = reader->entries.items,
		.count = (uint32_t)reader->entries.count,
		.capped = record->map_status == MAP_CAPPED,
		.from_image = record->from_image,
	};
	if (record->map_status == MAP_NONE && table.count)
		refuse(&reader->fields, "\"map\" has rows, although \"map_status\" is \"none\"");
	if (table.count && table_row(&table, record->version.size, table.count - 1).end != reader->last_row_end)
		refuse(&reader->fields,
		       "the last row of \"map\" does not end where \"size\" and \"map_status\" say");
	if (reader->lines.count && reader->lines.count != table.count)
		refuse(&reader->fields, "only some rows of \"map\" have the key \"file\"");
	if (record->map_status == MAP_NONE)
		return true;
	if (reader->lines.count && !(table.lines = KEEP_ITEMS(reader, reader->lines)))
		return false;
	return (table.entries = KEEP_ITEMS(reader, reader->entries)) &&
	       (record->version.table = KEEP(reader, table));
}

// Leaves `*ret` alone if none has a file.
static bool keep_known_lines(struct dump_reader *reader, const struct lines *lines,
			     const struct ilmap_line **ret)
{
	ARRAY_FOREACH (line, lines)
		if (line->file)
			return (*ret = KEEP_ITEMS(reader, *lines));
	return true;
}

static bool keep_inlines(struct dump_reader *reader, struct version_record *record)
{
	struct ilmap_inline_node *nodes =
		ARENA_NEW(&reader->map->arena, struct ilmap_inline_node, reader->nodes.count);
	struct ilmap_inlines inlines = {
		.nodes = nodes,
		.rows = KEEP_ITEMS(reader, reader->inline_rows),
		.node_count = (uint32_t)reader->nodes.count,
		.row_count = (uint32_t)reader->inline_rows.count,
	};
	if (!nodes || !inlines.rows || !keep_known_lines(reader, &reader->call_lines, &inlines.call_lines) ||
	    !keep_known_lines(reader, &reader->row_lines, &inlines.row_lines))
		return false;
	for (size_t i = 0; i < inlines.node_count; i++) {
		const struct node_record *node = &reader->nodes.items[i];
		struct module_link link = {.reference = record->reference, .target = &nodes[i].module};
		link.reference.module = node->module;
		link.reference.module_id = node->module_id;
		nodes[i] = node->node;
		if (node->has_module && !ARRAY_PUSH(&reader->links, link))
			return false;
	}
	return (record->details.inlines = KEEP(reader, inlines));
}

static bool keep_details(struct dump_reader *reader, struct version_record *record)
{
	const struct ilmap_details *details = &record->details;
	if (reader->nodes.count && !keep_inlines(reader, record))
		return false;
	return !(details->inlines || details->stub_target || details->il_state || details->no_table) ||
	       (record->version.details = KEEP(reader, *details));
}

static void settle_history(struct field_reader *fields, struct version_record *record)
{
	struct ilmap_version *version = &record->version;
	if (record->load_ns != ILMAP_NO_TIME) {
		version->flags |= ILMAP_VERSION_LOAD_KNOWN;
		version->seen_ns = record->load_ns;
	}
	if (version->end != ILMAP_END_NONE && version->unload_ns == ILMAP_NO_TIME)
		refuse(fields, "\"unload_reason\" comes without \"unload_ns\"");
	if (version->end == ILMAP_END_NONE && version->unload_ns != ILMAP_NO_TIME)
		version->end = ILMAP_END_UNLOAD;
	version->flags |= (record->in_rundown ? ILMAP_VERSION_IN_RUNDOWN : 0) |
			  (record->generic ? ILMAP_VERSION_GENERIC : 0) |
			  (record->shared_generic ? ILMAP_VERSION_SHARED_GENERIC : 0) |
			  (record->cold ? ILMAP_VERSION_COLD : 0);
}

static bool read_version(struct field_reader *fields, uint8_t flags)
{
	struct dump_reader *reader = dump_reader_of(fields);
	reader->entries.count = reader->lines.count = reader->nodes.count = reader->inline_rows.count = 0;
	reader->call_lines.count = reader->row_lines.count = 0;
	struct version_record record = {
		.version = {.seen_ns = ILMAP_NO_TIME,
			    .unload_ns = ILMAP_NO_TIME,
			    .native_version = ILMAP_NONE,
			    .il_version = ILMAP_NONE,
			    .il_size = ILMAP_NONE,
			    .flags = flags},
		.reference = {.pid = ILMAP_NONE, .module = ILMAP_NONE},
		.load_ns = ILMAP_NO_TIME,
	};
	if (!READ_OBJECT(fields, version_fields, &record))
		return true;
	if ((flags & ILMAP_VERSION_ENTRY_ONLY) && record.version.size)
		refuse(fields, "an entry point has a size");
	settle_history(fields, &record);
	struct ilmap_version *version = NULL;
	return keep_table(reader, &record) && keep_details(reader, &record) &&
	       (version = KEEP(reader, record.version)) && ARRAY_PUSH(&reader->map->versions, version) &&
	       ARRAY_PUSH(&reader->links, (struct module_link){record.reference, &version->module});
}

bool dump_read_version(struct field_reader *fields)
{
	return read_version(fields, 0);
}

bool dump_read_entry_point(struct field_reader *fields)
{
	dump_reader_of(fields)->map->has_entry_points = true;
	return read_version(fields, ILMAP_VERSION_ENTRY_ONLY);
}
