#include "consumer/symbols/frames/inlined.h"

#include "consumer/symbols/frames/call_sites.h"
#include "consumer/symbols/frames/rewrites.h"

static struct ilmap_error *open_sources(struct ilmap_resolver *resolver, const struct call_tree *calls)
{
	for (uint32_t i = 1; i < calls->tree->node_count; i++) {
		struct ilmap_inline_node *node = &calls->nodes[i];
		TRY(method_source_open(resolver->symbols, node->module, node->token, &calls->sources[i]));
		TRY(method_add_missing_names(resolver->symbols, node));
	}
	return rewrites_judge_inlinees(resolver, calls->tree, calls->sources);
}

static struct ilmap_error *locate_calls(struct ilmap_symbols *symbols, const struct call_tree *calls,
					const struct ilmap_line *dumped, struct inlined *inlined)
{
	struct inlined_copy *copies = inlined->copies;
	struct ilmap_line *lines = ARENA_NEW(&inlined->arena, struct ilmap_line, inlined->tree.node_count);
	if (!lines)
		return error_no_memory();
	copies[0] = (struct inlined_copy){0};
	lines[0] = (struct ilmap_line){0};
	for (uint32_t i = 1; i < inlined->tree.node_count; i++) {
		const struct ilmap_inline_node *node = &calls->nodes[i];
		uint32_t parent = node->parent == ILMAP_NONE ? 0 : node->parent;
		const struct method_source *source = &calls->sources[parent];
		copies[i] = (struct inlined_copy){.caller = method_frame(&calls->nodes[parent]),
						  .outermost = parent ? copies[parent].outermost : i,
						  .depth = copies[parent].depth + 1};
		bool is_exact = call_site_is_known(calls, i);
		method_source_locate(source, (int32_t)(is_exact ? node->call_il : calls->statements[i]),
				     &copies[i].caller);
		if (!is_exact)
			copies[i].caller.il_offset = ILMAP_NONE;
		TRY(method_take_dumped_line(symbols, source, dumped, i, &copies[i].caller));
		if ((lines[i] = copies[i].caller.line).file)
			inlined->tree.call_lines = lines;
	}
	return NULL;
}

static struct ilmap_error *locate_rows(struct ilmap_symbols *symbols, const struct call_tree *calls,
				       const struct ilmap_line *dumped, struct inlined *inlined)
{
	struct ilmap_line *lines = ARENA_NEW(&inlined->arena, struct ilmap_line, inlined->tree.row_count);
	if (!lines)
		return error_no_memory();
	for (uint32_t i = 0; i < inlined->tree.row_count; i++) {
		struct ilmap_inline_row row = inlined->tree.rows[i];
		const struct method_source *source = &calls->sources[row.node];
		struct ilmap_frame *frame = &inlined->at_rows[i];
		*frame = method_frame(&calls->nodes[row.node]);
		// The markers mean nothing in rich debug info.
		bool has_offset = row.il >= 0 && !method_source_is_mapped(source);
		method_source_locate(source, has_offset ? row.il : ILMAP_IL_UNMAPPED, frame);
		TRY(method_take_dumped_line(symbols, source, dumped, i, frame));
		if ((lines[i] = frame->line).file)
			inlined->tree.row_lines = lines;
	}
	return NULL;
}

struct ilmap_error *inlined_open(struct ilmap_resolver *resolver, const struct ilmap_inlines *recorded,
				 const struct ilmap_table *table, const struct ilmap_inline_node *own,
				 const struct method_source *root, struct inlined *ret)
{
	size_t count = recorded->node_count;
	struct call_tree calls = {
		.tree = &ret->tree,
		.table = table,
		.nodes = arena_copy(&ret->arena, recorded->nodes, count * sizeof(*recorded->nodes)),
		.sources = ARENA_NEW(&ret->arena, struct method_source, count),
		.statements = ARENA_NEW(&ret->arena, uint32_t, count),
	};
	ret->copies = ARENA_NEW(&ret->arena, struct inlined_copy, count);
	ret->at_rows = ARENA_NEW(&ret->arena, struct ilmap_frame, recorded->row_count);
	if (!calls.nodes || !calls.sources || !calls.statements || !ret->copies || !ret->at_rows)
		return error_no_memory();
	ret->tree = *recorded;
	ret->tree.nodes = calls.nodes;
	ret->tree.call_lines = ret->tree.row_lines = NULL;
	calls.nodes[0] = *own;
	calls.sources[0] = *root;
	TRY(open_sources(resolver, &calls));
	TRY(call_sites_recover(&calls));
	TRY(locate_calls(resolver->symbols, &calls, recorded->call_lines, ret));
	return locate_rows(resolver->symbols, &calls, recorded->row_lines, ret);
}

static bool is_cut(const struct inlined_copy *copy)
{
	return copy->depth >= MAX_INLINE_FRAMES;
}

uint32_t inlined_root_offset(const struct inlined *inlined, const struct ilmap_inline_row *row)
{
	if (!row->node)
		return inlined->at_rows[row - inlined->tree.rows].il_offset == ILMAP_NONE ? ILMAP_NONE
											  : (uint32_t)row->il;
	uint32_t outermost = inlined->copies[row->node].outermost;
	return inlined->copies[outermost].caller.il_offset == ILMAP_NONE
		       ? ILMAP_NONE
		       : inlined->tree.nodes[outermost].call_il;
}

uint32_t inlined_frame_count(const struct inlined *inlined, const struct ilmap_inline_row *row)
{
	const struct inlined_copy *copy = &inlined->copies[row->node];
	return is_cut(copy) ? MAX_INLINE_FRAMES : copy->depth + 1;
}

void inlined_fill_frames(const struct inlined *inlined, const struct ilmap_inline_row *row,
			 struct ilmap_frame *frames)
{
	const struct ilmap_inline_node *nodes = inlined->tree.nodes;
	uint32_t count = inlined_frame_count(inlined, row), node = row->node;
	frames[0] = inlined->at_rows[row - inlined->tree.rows];
	if (!node)
		return;
	for (uint32_t i = 1; i < count - 1; i++, node = nodes[node].parent)
		frames[i] = inlined->copies[node].caller;
	frames[count - 2].gap = nodes[node].parent != 0;
	frames[count - 1] = inlined->copies[inlined->copies[node].outermost].caller;
}
