// Builds a version's spans: cuts its code wherever its table or its inline rows change, and gives each piece
// its frames.
#include "consumer/symbols/frames/inlined.h"
#include "consumer/symbols/frames/rewrites.h"

struct builder {
	struct ilmap_resolver *resolver;
	struct ilmap_code code;
	struct ilmap_inline_node own; // The compiled method.
	struct method_source root;
	struct inlined inlined;
};

// A position in the table and in the rows.
struct piece {
	struct ilmap_span span;
	uint32_t entry;			    // Or ILMAP_NONE.
	const struct ilmap_inline_row *row; // NULL if no row tells of this code.
	size_t entries_passed, rows_passed;
};

static void builder_deinit(struct builder *builder)
{
	arena_deinit(&builder->inlined.arena);
}

static bool has_metadata(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_JIT || version->kind == ILMAP_KIND_PRECOMPILED;
}

static struct ilmap_error *open_root(struct builder *builder)
{
	const struct ilmap_version *version = builder->code.version;
	struct ilmap_symbols *symbols = builder->resolver->symbols;
	builder->own = (struct ilmap_inline_node){.method_id = version->method_id,
						  .module = version->module,
						  .type = version->type,
						  .name = version->name,
						  .token = version->token,
						  .parent = ILMAP_NONE,
						  .call_il = ILMAP_NONE};
	if (!has_metadata(version)) {
		builder->root.lines.no_line = ILMAP_NO_LINE_DYNAMIC;
		return NULL;
	}
	TRY(method_add_missing_names(symbols, &builder->own));
	if (version->kind == ILMAP_KIND_JIT) {
		TRY(method_source_open(symbols, version->module, version->token, &builder->root));
		return rewrites_judge_version(builder->resolver, version, &builder->root);
	}
	builder->root.il_state = ILMAP_IL_STATE_ORIGINAL;
	return store_method_lines(builder->code.table ? symbols : NULL, version->module, version->token,
				  &builder->root.lines);
}

// A row runs on only until the table starts something else, since rows know no prolog, epilog or unmapped code.
static bool row_applies(const struct builder *builder, const struct piece *piece,
			const struct ilmap_inline_row *row)
{
	bool is_il = piece->span.region == ILMAP_REGION_IL;
	if ((!is_il || !row->node) && inlined_root_offset(&builder->inlined, row) == ILMAP_NONE)
		return false;
	if (piece->entry == ILMAP_NONE)
		return true;
	struct ilmap_entry entry = builder->code.table->entries[piece->entry];
	if (row->native != entry.native)
		return row->native > entry.native;
	// Where both start at once, the row may be that of a statement that left no code.
	return is_il && (row->node != 0 || rows_explain_entry(&builder->inlined.tree, row, entry));
}

// Start with a zeroed piece, and stop when one ends at the code's size.
static void next_piece(const struct builder *builder, struct piece *piece)
{
	const struct ilmap_table *table = builder->code.table;
	const struct ilmap_inline_row *rows = builder->inlined.tree.rows;
	struct ilmap_span *span = &piece->span;
	size_t entry_count = table ? table->count : 0, row_count = builder->inlined.tree.row_count;
	span->start = span->end;
	span->end = builder->code.version->size;
	while (piece->entries_passed < entry_count &&
	       table->entries[piece->entries_passed].native <= span->start)
		piece->entries_passed++;
	while (piece->rows_passed < row_count && rows[piece->rows_passed].native <= span->start)
		piece->rows_passed++;
	if (piece->entries_passed < entry_count)
		span->end = MIN_OF(span->end, table->entries[piece->entries_passed].native);
	if (piece->rows_passed < row_count)
		span->end = MIN_OF(span->end, rows[piece->rows_passed].native);
	span->region = ilmap_table_find(table, span->start, &piece->entry);
	span->il_offset =
		span->region == ILMAP_REGION_IL ? (uint32_t)table->entries[piece->entry].il : ILMAP_NONE;
	const struct ilmap_inline_row *row = piece->rows_passed ? &rows[piece->rows_passed - 1] : NULL;
	piece->row = row && row_applies(builder, piece, row) ? row : NULL;
	// The table leaves out much of what is inlined, so a row that starts where it has no offset gives one.
	if (piece->row && span->region != ILMAP_REGION_IL) {
		span->region = ILMAP_REGION_IL;
		span->il_offset = inlined_root_offset(&builder->inlined, row);
	}
	span->frame_count = piece->row ? inlined_frame_count(&builder->inlined, row) : 1;
}

// The entry may be ILMAP_NONE.
static struct ilmap_error *locate_entry(const struct code *code, uint32_t entry, struct ilmap_frame *frame)
{
	const struct ilmap_table *table = code->code.table;
	method_source_locate(&code->root, entry == ILMAP_NONE ? ILMAP_IL_UNMAPPED : table->entries[entry].il,
			     frame);
	return method_take_dumped_line(code->resolver->symbols, &code->root, table ? table->lines : NULL, entry,
				       frame);
}

struct ilmap_error *ilmap_code_entry_line(const struct ilmap_code *code, uint32_t entry, struct ilmap_line *ret)
{
	if (!code->table || entry >= code->table->count)
		return error_new(ERROR_ARGUMENT, "the table has no entry %u", entry);
	struct ilmap_frame frame;
	TRY(locate_entry(CONTAINER_OF(code, struct code, code), entry, &frame));
	*ret = frame.line;
	return NULL;
}

static struct ilmap_error *fill_frames(const struct builder *builder, const struct code *code,
				       const struct piece *piece, struct ilmap_frame *frames)
{
	if (piece->row) {
		inlined_fill_frames(&builder->inlined, piece->row, frames);
		return NULL;
	}
	*frames = method_frame(&builder->own);
	return locate_entry(code, piece->entry, frames);
}

// Where the parts of a code's allocation start.
struct layout {
	size_t spans, frames, inlines, nodes, call_lines, row_lines, size;
};

static struct layout lay_out(const struct builder *builder)
{
	const struct ilmap_inlines *tree = &builder->inlined.tree;
	// Without inlines, each entry starts at most one span.
	size_t spans = builder->code.table ? builder->code.table->count + (size_t)1 : 1, frames = spans;
	if (tree->nodes) {
		struct piece piece = {0};
		spans = frames = 0;
		do {
			next_piece(builder, &piece);
			spans++;
			frames += piece.span.frame_count;
		} while (piece.span.end < builder->code.version->size);
	}
	struct layout layout = {
		.spans = ALIGN_UP(sizeof(struct code) + spans * sizeof(uint32_t), sizeof(uint64_t))};
	layout.frames = layout.spans + spans * sizeof(struct ilmap_span);
	layout.inlines = layout.frames + frames * sizeof(struct ilmap_frame);
	layout.nodes = layout.inlines + (tree->nodes ? sizeof(*tree) : 0);
	layout.call_lines = layout.nodes + tree->node_count * sizeof(*tree->nodes);
	layout.row_lines =
		layout.call_lines + (tree->call_lines ? tree->node_count : 0) * sizeof(struct ilmap_line);
	layout.size = layout.row_lines + (tree->row_lines ? tree->row_count : 0) * sizeof(struct ilmap_line);
	return layout;
}

static void *part_at(struct code *code, size_t offset)
{
	return (char *)code + offset;
}

// Gives NULL for NULL.
static void *copy_part(struct code *code, size_t offset, size_t end, const void *part)
{
	return part ? memcpy(part_at(code, offset), part, end - offset) : NULL;
}

static void keep_tree(struct code *code, const struct layout *layout, struct ilmap_inlines tree)
{
	tree.nodes = copy_part(code, layout->nodes, layout->call_lines, tree.nodes);
	tree.call_lines = copy_part(code, layout->call_lines, layout->row_lines, tree.call_lines);
	tree.row_lines = copy_part(code, layout->row_lines, layout->size, tree.row_lines);
	code->code.inlines = copy_part(code, layout->inlines, layout->nodes, &tree);
}

static struct ilmap_error *assemble(const struct builder *builder, struct code **ret)
{
	struct layout layout = lay_out(builder);
	CLEANUP(freep) struct code *code = malloc(layout.size);
	if (!code)
		return error_no_memory();
	struct ilmap_span *spans = part_at(code, layout.spans);
	struct ilmap_frame *frames = part_at(code, layout.frames);
	code->code = builder->code;
	code->resolver = builder->resolver;
	code->root = builder->root;
	code->code.il_state = builder->root.il_state;
	code->code.spans = spans;
	struct piece piece = {0};
	do {
		next_piece(builder, &piece);
		piece.span.frames = frames;
		TRY(fill_frames(builder, code, &piece, frames));
		frames += piece.span.frame_count;
		code->starts[code->code.span_count] = piece.span.start;
		spans[code->code.span_count++] = piece.span;
	} while (piece.span.end < builder->code.version->size);
	if (builder->inlined.tree.nodes)
		keep_tree(code, &layout, builder->inlined.tree);
	*ret = TAKE(code);
	return NULL;
}

struct ilmap_error *code_build(struct ilmap_resolver *resolver, const struct ilmap_version *version,
			       struct code **ret)
{
	CLEANUP(builder_deinit)
	struct builder builder = {.resolver = resolver, .code = {.version = version, .table = version->table}};
	if (version->kind == ILMAP_KIND_PRECOMPILED)
		TRY(precompiled_describe(resolver->precompiled, version, &builder.code));
	TRY(open_root(&builder));
	const struct ilmap_inlines *inlines = version->details ? version->details->inlines : NULL;
	if (inlines && inlines->node_count)
		TRY(inlined_open(resolver, inlines, builder.code.table, &builder.own, &builder.root,
				 &builder.inlined));
	return assemble(&builder, ret);
}
