#include "consumer/symbols/files/pdb_file.h"

#include "base/text.h"
#include "consumer/symbols/files/json_text.h"

struct document {
	const char *file, *url;
};

struct pdb_documents {
	json_t *source_link;
	bool source_link_read;
	struct document by_row[];
};

struct ilmap_error *pdb_file_create(struct image_bytes bytes, struct source_maps source_maps,
				    struct pdb_file **ret)
{
	CLEANUP(pdb_file_destroyp) struct pdb_file *file = calloc(1, sizeof(*file));
	if (!file) {
		image_bytes_deinit(&bytes);
		return error_no_memory();
	}
	file->bytes = bytes;
	file->source_maps = source_maps;
	TRY(pdb_parse(bytes.view, &file->pdb));
	const struct metadata *md = &file->pdb.metadata;
	size_t documents = metadata_row_count(md, TABLE_DOCUMENT);
	file->documents = calloc(1, sizeof(*file->documents) + documents * sizeof(struct document));
	if (!file->documents ||
	    !memo_init(&file->methods, metadata_row_count(md, TABLE_METHOD_DEBUG_INFORMATION)))
		return error_no_memory();
	*ret = TAKE(file);
	return NULL;
}

void pdb_file_destroy(struct pdb_file *file)
{
	if (!file)
		return;
	if (file->documents)
		json_decref(file->documents->source_link);
	free(file->documents);
	memo_deinit(&file->methods);
	image_bytes_deinit(&file->bytes);
	free(file);
}

// Damaged Source Link costs only the URLs.
static struct ilmap_error *read_source_link(const struct pdb_file *file)
{
	struct pdb_documents *documents = file->documents;
	if (documents->source_link_read)
		return NULL;
	struct cursor json = pdb_source_link(&file->pdb);
	struct ilmap_error *err =
		cursor_left(&json) ? json_text_parse(json.pos, cursor_left(&json), &documents->source_link)
				   : NULL;
	if (err && err->code == ERROR_NO_MEMORY)
		return err;
	error_destroy(err);
	documents->source_link_read = true;
	return NULL;
}

// The file is NULL if the document is damaged.
static struct ilmap_error *find_document(const struct pdb_file *file, uint32_t row, struct arena *arena,
					 struct document *ret)
{
	*ret = (struct document){0};
	if (row - 1 >= metadata_row_count(&file->pdb.metadata, TABLE_DOCUMENT))
		return NULL;
	struct document *known = &file->documents->by_row[row - 1];
	if (!known->file) {
		CLEANUP(writer_deinit) struct writer name = {0};
		if (!pdb_document_name(&file->pdb, row, &name))
			return NULL;
		TRY(read_source_link(file));
		const char *path =
			name.failed ? NULL : text_from_bytes(arena, name.bytes.items, name.bytes.count);
		if (!path || !source_path_url(file->documents->source_link, arena, path, &known->url) ||
		    !(known->file = source_path_moved(file->source_maps, arena, path)))
			return error_no_memory();
	}
	*ret = *known;
	return NULL;
}

static struct ilmap_error *read_points(const struct pdb_file *file, struct sequence_points points,
				       uint32_t count, struct arena *arena, struct method_lines *method)
{
	uint32_t *offsets = ARENA_NEW(arena, uint32_t, count);
	struct ilmap_line *lines = ARENA_NEW(arena, struct ilmap_line, count);
	if (!offsets || !lines)
		return error_no_memory();
	struct sequence_point point;
	for (size_t i = 0; pdb_next_point(&points, &point); i++) {
		struct document document;
		TRY(find_document(file, point.document, arena, &document));
		if (!document.file)
			return NULL;
		offsets[i] = point.il_offset;
		lines[i] = (struct ilmap_line){.file = document.file,
					       .url = document.url,
					       .line = point.line,
					       .column = point.column,
					       .end_line = point.end_line,
					       .end_column = point.end_column};
	}
	*method = (struct method_lines){.offsets = offsets, .lines = lines, .count = count};
	return NULL;
}

static struct ilmap_error *build_method(const void *context, uint32_t index, struct arena *arena,
					const void **ret)
{
	const struct pdb_file *file = context;
	uint32_t token = token_of(TABLE_METHOD_DEF, index + 1), count = 0, last_offset = 0;
	struct sequence_points points = pdb_sequence_points(&file->pdb, token), counted = points;
	for (struct sequence_point point; pdb_next_point(&counted, &point); count++)
		last_offset = point.il_offset;
	struct method_lines *method = ARENA_NEW(arena, struct method_lines, 1);
	if (!(*ret = method))
		return error_no_memory();
	bool is_empty = !count && !counted.blob.overrun;
	*method = (struct method_lines){.no_line = is_empty ? ILMAP_NO_LINE_NO_SEQUENCE_POINT
							    : ILMAP_NO_LINE_DAMAGED_PDB};
	if (is_empty || counted.blob.overrun)
		return NULL;
	TRY(read_points(file, points, count, arena, method));
	uint32_t scope_length = pdb_scope_length(&file->pdb, token);
	method->il_size = scope_length > last_offset ? scope_length : 0;
	return NULL;
}

struct ilmap_error *pdb_file_method(struct pdb_file *file, uint32_t token, struct method_lines *ret)
{
	const struct method_lines *method = NULL;
	if (token_table(token) == TABLE_METHOD_DEF)
		TRY(memo_get(&file->methods, token_row(token) - 1, build_method, file, &method));
	*ret = method ? *method : (struct method_lines){.no_line = ILMAP_NO_LINE_NO_SEQUENCE_POINT};
	return NULL;
}

enum ilmap_no_line method_lines_find(const struct method_lines *method, uint32_t il_offset,
				     struct ilmap_line *ret)
{
	size_t at_or_below = method_lines_passed(method, il_offset);
	// The size itself is the offset that Mono gives an epilog.
	if (!at_or_below || (method->il_size && il_offset > method->il_size)) {
		*ret = (struct ilmap_line){0};
		return method->count ? ILMAP_NO_LINE_NO_SEQUENCE_POINT : method->no_line;
	}
	*ret = method->lines[at_or_below - 1];
	return ILMAP_HAS_LINE;
}
