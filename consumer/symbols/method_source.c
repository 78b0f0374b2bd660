#include "consumer/symbols/method_source.h"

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

void method_source_locate(const struct method_source *source, uint32_t il_offset, struct ilmap_frame *frame)
{
	uint32_t original = !source->counts_new_il ? il_offset
			    : source->rewrite	   ? il_rewrite_old_offset(source->rewrite, il_offset)
						   : ILMAP_NONE;
	frame->il_offset = original == ILMAP_NONE ? il_offset : original;
	frame->line = (struct ilmap_line){0};
	if (original != ILMAP_NONE)
		frame->no_line = method_lines_find(&source->lines, original, &frame->line);
	else if (source->counts_new_il && il_offset != ILMAP_NONE)
		frame->no_line = ILMAP_NO_LINE_IL_REWRITTEN;
	else
		frame->no_line = source->lines.no_line == ILMAP_NO_LINE_DYNAMIC ? ILMAP_NO_LINE_DYNAMIC
										: ILMAP_NO_LINE_NO_IL_OFFSET;
}

void method_source_locate_edge(const struct method_source *source, enum ilmap_region prolog_or_epilog,
			       struct ilmap_frame *frame)
{
	const struct method_lines *lines = &source->lines;
	frame->il_offset = ILMAP_NONE;
	frame->line = (struct ilmap_line){0};
	frame->no_line =
		source->counts_new_il && !source->rewrite ? ILMAP_NO_LINE_IL_REWRITTEN : lines->no_line;
	if (frame->no_line == ILMAP_HAS_LINE)
		frame->line = lines->lines[prolog_or_epilog == ILMAP_REGION_PROLOG ? 0 : lines->count - 1];
}
