// Builds a version's spans: cuts its code wherever its table or its inline rows change, and gives each piece
// its frames.
#include "consumer/symbols/frames/call_sites.h"
#include "consumer/symbols/frames/rewrites.h"

enum {
	// The JIT inlines 20 deep. A longer chain is cut with a gap, so that memory stays linear in the trace.
	MAX_INLINE_FRAMES = 64
};

struct builder {
	struct ilmap_resolver *resolver;
	struct ilmap_code code;
	struct ilmap_inlines inlines; // Zeroed if there are none.
	struct ilmap_inline_node own; // The compiled method.
	struct method_source root;
	// Both by node, and NULL without inlines.
	struct method_source *inlinees;
	struct ilmap_inline_node *nodes;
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
	free(builder->inlinees);
	free(builder->nodes);
}

static bool has_metadata(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_JIT || version->kind == ILMAP_KIND_PRECOMPILED;
}

static struct ilmap_error *add_missing_names(struct ilmap_symbols *symbols, struct ilmap_inline_node *node)
{
	const char *type = NULL, *name = NULL;
	if (!node->type || !node->name)
		TRY(ilmap_symbols_find_name(symbols, node->module, node->token, &type, &name));
	node->type = node->type ?: type;
	node->name = node->name ?: name;
	return NULL;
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
	TRY(add_missing_names(symbols, &builder->own));
	if (version->kind == ILMAP_KIND_JIT) {
		TRY(method_source_open(symbols, version->module, version->token, &builder->root));
		return rewrites_judge_version(builder->resolver, version, &builder->root);
	}
	builder->root.il_state = ILMAP_IL_STATE_ORIGINAL;
	return store_method_lines(builder->code.table ? symbols : NULL, version->module, version->token,
				  &builder->root.lines);
}

static struct ilmap_error *open_inlinees(struct builder *builder, const struct ilmap_inlines *inlines)
{
	struct ilmap_symbols *symbols = builder->resolver->symbols;
	struct ilmap_inline_node *nodes = builder->nodes =
		reallocarray(NULL, inlines->node_count, sizeof(*nodes));
	struct method_source *sources = builder->inlinees =
		reallocarray(NULL, inlines->node_count, sizeof(*sources));
	if (!nodes || !sources)
		return error_no_memory();
	builder->inlines = *inlines;
	builder->inlines.nodes = memcpy(nodes, inlines->nodes, inlines->node_count * sizeof(*nodes));
	nodes[0] = builder->own;
	sources[0] = builder->root;
	for (size_t i = 1; i < inlines->node_count; i++) {
		TRY(method_source_open(symbols, nodes[i].module, nodes[i].token, &sources[i]));
		TRY(add_missing_names(symbols, &nodes[i]));
	}
	TRY(rewrites_judge_inlinees(builder->resolver, &builder->inlines, sources));
	return call_sites_recover(nodes, sources, inlines->node_count);
}

// A row runs on only until the table starts something else, since rows know no prolog, epilog or unmapped code.
// A row that starts within those shows real code there: the table leaves out much of what is inlined.
static bool row_applies(const struct builder *builder, const struct piece *piece,
			const struct ilmap_inline_row *row)
{
	if (piece->entry == ILMAP_NONE)
		return true;
	struct ilmap_entry entry = builder->code.table->entries[piece->entry];
	if (row->native != entry.native)
		return row->native > entry.native;
	// Where both start at once, the row may be that of a statement that left no code.
	if (entry.il == ILMAP_IL_EPILOG)
		return false;
	return entry.il < 0 || row->node != 0 || rows_explain_entry(&builder->inlines, row, entry);
}

// Start with a zeroed piece, and stop when one ends at the code's size.
static void next_piece(const struct builder *builder, struct piece *piece)
{
	const struct ilmap_table *table = builder->code.table;
	const struct ilmap_inline_row *rows = builder->inlines.rows;
	struct ilmap_span *span = &piece->span;
	size_t entry_count = table ? table->count : 0, row_count = builder->inlines.row_count;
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
}

// The markers mean nothing in rich debug info.
static int32_t offset_or_unmapped(int32_t il)
{
	return MAX_OF(il, ILMAP_IL_UNMAPPED);
}

static uint32_t count_frames(const struct builder *builder, const struct piece *piece)
{
	uint32_t count = 1;
	for (uint32_t node = builder->nodes && piece->row ? piece->row->node : 0;
	     node && node != ILMAP_NONE && count < MAX_INLINE_FRAMES; node = builder->nodes[node].parent)
		count++;
	return count;
}

// A dump may carry the lines of a PDB that is no longer at hand.
static struct ilmap_error *take_dumped_line(const struct code *code, uint32_t entry, struct ilmap_frame *frame)
{
	const struct ilmap_table *table = code->code.table;
	if (!table || !table->lines || entry == ILMAP_NONE || !table->lines[entry].file ||
	    code->root.lines.count)
		return NULL;
	frame->line = table->lines[entry];
	frame->no_line = ILMAP_HAS_LINE;
	return store_move_source(code->resolver->symbols, &frame->line.file);
}

struct ilmap_error *ilmap_code_entry_line(const struct ilmap_code *code, uint32_t entry, struct ilmap_line *ret)
{
	const struct code *whole = CONTAINER_OF(code, struct code, code);
	if (!code->table || entry >= code->table->count)
		return error_new(ERROR_ARGUMENT, "the table has no entry %u", entry);
	struct ilmap_frame frame;
	method_source_locate(&whole->root, code->table->entries[entry].il, &frame);
	TRY(take_dumped_line(whole, entry, &frame));
	*ret = frame.line;
	return NULL;
}

// `il` is the rich debug info's: that of a statement, or of the call of an inlinee.
static struct ilmap_error *locate_root(const struct code *code, const struct piece *piece, int32_t il,
				       struct ilmap_frame *frame)
{
	const struct method_source *root = &code->root;
	// A row in a prolog or in unmapped code has no entry of its own.
	uint32_t entry = !piece->row || piece->span.region == ILMAP_REGION_IL ? piece->entry : ILMAP_NONE;
	int32_t table_il = entry == ILMAP_NONE ? ILMAP_IL_UNMAPPED : code->code.table->entries[entry].il;
	// A profiler's COR_IL_MAP has translated the table alone.
	bool only_table_fits = root->il_state == ILMAP_IL_STATE_CHANGED && !root->counts_new_il;
	bool by_table = il < 0 || only_table_fits, is_caller = piece->span.frame_count > 1;
	method_source_locate(root, by_table ? table_il : il, frame);
	// The table counts inlined code as the calling statement's, which gives the line but not the call.
	if (by_table && is_caller)
		frame->il_offset = ILMAP_NONE;
	return by_table || is_caller || il == table_il ? take_dumped_line(code, entry, frame) : NULL;
}

static struct ilmap_frame frame_of(const struct ilmap_inline_node *node)
{
	return (struct ilmap_frame){
		.type = node->type, .name = node->name, .module = node->module, .token = node->token};
}

static struct ilmap_error *fill_frames(const struct builder *builder, const struct code *code,
				       const struct piece *piece, struct ilmap_frame *frames)
{
	uint32_t index = piece->row ? piece->row->node : 0;
	int32_t il = piece->row ? piece->row->il : ILMAP_IL_UNMAPPED;
	struct ilmap_frame *root = &frames[piece->span.frame_count - 1];
	for (struct ilmap_frame *frame = frames; frame < root; frame++) {
		const struct ilmap_inline_node *node = &builder->nodes[index];
		*frame = frame_of(node);
		method_source_locate(&builder->inlinees[index], offset_or_unmapped(il), frame);
		frame->gap = frame + 1 == root && node->parent != 0;
		il = frame->gap ? ILMAP_IL_UNMAPPED : (int32_t)node->call_il;
		index = node->parent;
	}
	*root = frame_of(&builder->own);
	return locate_root(code, piece, il, root);
}

// Where the parts of a code's allocation start.
struct layout {
	size_t spans, frames, inlines, nodes, size;
};

static struct layout lay_out(const struct builder *builder)
{
	// Without inlines, each entry starts at most one span.
	size_t spans = builder->code.table ? builder->code.table->count + (size_t)1 : 1, frames = spans;
	if (builder->nodes) {
		struct piece piece = {0};
		spans = frames = 0;
		do {
			next_piece(builder, &piece);
			spans++;
			frames += count_frames(builder, &piece);
		} while (piece.span.end < builder->code.version->size);
	}
	struct layout layout = {
		.spans = ALIGN_UP(sizeof(struct code) + spans * sizeof(uint32_t), sizeof(uint64_t))};
	layout.frames = layout.spans + spans * sizeof(struct ilmap_span);
	layout.inlines = layout.frames + frames * sizeof(struct ilmap_frame);
	layout.nodes = layout.inlines + (builder->nodes ? sizeof(struct ilmap_inlines) : 0);
	layout.size = layout.nodes + builder->inlines.node_count * sizeof(struct ilmap_inline_node);
	return layout;
}

static void *part_at(struct code *code, size_t offset)
{
	return (char *)code + offset;
}

static enum ilmap_il_state dumped_il_state(const struct ilmap_version *version)
{
	const char *word = version->details ? version->details->il_state : NULL;
	for (enum ilmap_il_state state = 0; word && ilmap_il_state_name(state); state++)
		if (strcmp(word, ilmap_il_state_name(state)) == 0)
			return state;
	return ILMAP_IL_STATE_UNKNOWN;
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
	code->code.il_state = builder->root.il_state ?: dumped_il_state(builder->code.version);
	code->code.spans = spans;
	struct piece piece = {0};
	do {
		next_piece(builder, &piece);
		piece.span.frames = frames;
		piece.span.frame_count = count_frames(builder, &piece);
		TRY(fill_frames(builder, code, &piece, frames));
		frames += piece.span.frame_count;
		code->starts[code->code.span_count] = piece.span.start;
		spans[code->code.span_count++] = piece.span;
	} while (piece.span.end < builder->code.version->size);
	if (builder->nodes) {
		struct ilmap_inlines *inlines = part_at(code, layout.inlines);
		*inlines = builder->inlines;
		inlines->nodes =
			memcpy(part_at(code, layout.nodes), builder->nodes, layout.size - layout.nodes);
		code->code.inlines = inlines;
	}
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
		TRY(open_inlinees(&builder, inlines));
	return assemble(&builder, ret);
}
