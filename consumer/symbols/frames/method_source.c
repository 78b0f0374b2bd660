#include "consumer/symbols/frames/method_source.h"

struct ilmap_error *method_source_open(struct ilmap_symbols *symbols, const struct ilmap_module *module,
				       uint32_t token, struct method_source *ret)
{
	*ret = (struct method_source){0};
	TRY(store_method_lines(symbols, module, token, &ret->lines));
	TRY(store_verified_dll(symbols, module, &ret->dll));
	if (ret->dll)
		TRY(dll_method_layout(ret->dll, token, &ret->layout));
	if (ret->layout && !ret->layout->size)
		ret->layout = NULL;
	return NULL;
}

static enum ilmap_no_line find_line(const struct method_source *source, int32_t il, struct ilmap_frame *frame)
{
	const struct method_lines *lines = &source->lines;
	if (il < 0 && il != ILMAP_IL_PROLOG && il != ILMAP_IL_EPILOG)
		return lines->no_line == ILMAP_NO_LINE_DYNAMIC ? ILMAP_NO_LINE_DYNAMIC
							       : ILMAP_NO_LINE_NO_IL_OFFSET;
	if (source->counts_new_il && !source->rewrite)
		return ILMAP_NO_LINE_IL_REWRITTEN;
	if (il < 0) {
		if (lines->count)
			frame->line = lines->lines[il == ILMAP_IL_PROLOG ? 0 : lines->count - 1];
		return lines->no_line;
	}
	uint32_t original =
		source->counts_new_il ? il_rewrite_old_offset(source->rewrite, (uint32_t)il) : (uint32_t)il;
	if (original == ILMAP_NONE)
		return ILMAP_NO_LINE_IL_REWRITTEN;
	frame->il_offset = original;
	return method_lines_find(lines, original, &frame->line);
}

void method_source_locate(const struct method_source *source, int32_t il, struct ilmap_frame *frame)
{
	frame->il_offset = il < 0 ? ILMAP_NONE : (uint32_t)il;
	frame->line = (struct ilmap_line){0};
	frame->no_line = find_line(source, il, frame);
}

struct ilmap_error *method_take_dumped_line(struct ilmap_symbols *symbols, const struct method_source *source,
					    const struct ilmap_line *dumped, uint32_t index,
					    struct ilmap_frame *frame)
{
	if (!dumped || index == ILMAP_NONE || !dumped[index].file || source->lines.count)
		return NULL;
	frame->line = dumped[index];
	frame->no_line = ILMAP_HAS_LINE;
	return store_move_source(symbols, &frame->line.file);
}

struct ilmap_error *method_add_missing_names(struct ilmap_symbols *symbols, struct ilmap_inline_node *method)
{
	const char *type = NULL, *name = NULL;
	if (!method->type || !method->name)
		TRY(ilmap_symbols_find_name(symbols, method->module, method->token, &type, &name));
	method->type = method->type ?: type;
	method->name = method->name ?: name;
	return NULL;
}
