// Prints a method's versions and the ranges of their code.
#include <inttypes.h>

#include "cli/guard.h"
#include "cli/methods.h"
#include "cli/report.h"
#include "cli/show.h"

enum {
	OFFSET_WIDTH = 8,
	IL_WIDTH = 9,
};

static const char *const end_texts[] = {
	[ILMAP_END_NONE] = "ended at",
	[ILMAP_END_UNLOAD] = "unloaded at",
	[ILMAP_END_MODULE_UNLOAD] = "unloaded with its module at",
	[ILMAP_END_REPLACED] = "replaced by",
	[ILMAP_END_EXIT] = "kept until the exit at",
};

enum exit_status print_method_heading(const struct ilmap_version *version, size_t version_count)
{
	GUARD(free_pointer) char *name = method_name(version->type, version->name, version->token);
	if (!name)
		return fail("out of memory");
	print_line(stdout, "%s%s%s", name, version->signature ? "  " : "", version->signature ?: "");
	const struct ilmap_module *module = version->module;
	printf("  %zu version%s", version_count, version_count == 1 ? "" : "s");
	if (module->process->pid != ILMAP_NONE)
		printf(", pid %" PRIu32, module->process->pid);
	if (version->token)
		printf(", token 0x%08" PRIx32, version->token);
	if (module->path && *module->path)
		print_format(stdout, ", in %s", module->path);
	putchar('\n');
	if (version->details && version->details->stub_target)
		print_line(stdout, "  stub for %s", version->details->stub_target);
	return STATUS_DONE;
}

static void print_number(const char *label, uint32_t number)
{
	if (number == ILMAP_NONE)
		printf(", %s unknown", label);
	else
		printf(", %s %" PRIu32, label, number);
}

static void print_map_origin(const struct ilmap_code *code)
{
	if (!code->table)
		printf(", no map");
	else if (code->table->from_image)
		printf(", map from image");
	else if (code->table->capped)
		printf(", map capped");
	if (code->no_table)
		print_format(stdout, " (%s)", code->no_table);
}

// Why the version's own code has no lines, if it has none at all.
static void print_no_line(const struct ilmap_code *code)
{
	enum ilmap_no_line reason = ILMAP_NO_LINE_NO_IL_OFFSET;
	for (const struct ilmap_span *span = code->spans; span < code->spans + code->span_count; span++) {
		enum ilmap_no_line own = span->frames[span->frame_count - 1].no_line;
		if (own == ILMAP_HAS_LINE)
			return;
		if (own != ILMAP_NO_LINE_NO_IL_OFFSET)
			reason = own;
	}
	if (reason != ILMAP_NO_LINE_NO_IL_OFFSET)
		printf(", no lines (%s)", ilmap_no_line_name(reason));
}

void print_version_heading(const struct ilmap_code *code)
{
	const struct ilmap_version *version = code->version;
	const char *tier = version->kind == ILMAP_KIND_JIT ? ilmap_tier_name(version->tier) : NULL;
	printf("\n  %s%s", tier ?: ilmap_kind_name(version->kind),
	       version->flags & ILMAP_VERSION_COLD ? " (cold part)" : "");
	print_number("native version", version->native_version);
	print_number("IL version", version->il_version);
	if (code->il_state != ILMAP_IL_STATE_UNKNOWN)
		printf(", IL %s", ilmap_il_state_name(code->il_state));
	print_map_origin(code);
	print_no_line(code);

	if (version->flags & ILMAP_VERSION_ENTRY_ONLY)
		printf("\n  0x%" PRIx64 " (size unknown)", version->start);
	else
		printf("\n  0x%" PRIx64 "-0x%" PRIx64 " (%" PRIu32 " bytes)", version->start,
		       version->start + version->size, version->size);
	printf(", loaded %s %" PRId64 " ns", version->flags & ILMAP_VERSION_LOAD_KNOWN ? "at" : "before",
	       version->seen_ns);
	if (version->unload_ns != ILMAP_NO_TIME)
		printf(", %s %" PRId64 " ns", end_texts[version->end], version->unload_ns);
	putchar('\n');
}

// Gives the width of the columns.
static int print_range(const struct ilmap_code *code, uint32_t start, uint32_t end)
{
	uint64_t base = code->version->start;
	return printf("    0x%" PRIx64 "-0x%" PRIx64 "  +0x%-*" PRIx32, base + start, base + end,
		      OFFSET_WIDTH - 2, start);
}

// `unknown` stands where there is no offset.
static void print_place(uint32_t il_offset, const char *unknown, const struct ilmap_line *line)
{
	int width = il_offset == ILMAP_NONE ? printf("%s", unknown) : printf("IL_%04" PRIx32, il_offset);
	if (line && line->file)
		print_format(stdout, "%*s%s:%" PRIu32, width < IL_WIDTH ? IL_WIDTH - width : 1, "", line->file,
			     line->line);
}

enum exit_status print_span(const struct ilmap_code *code, const struct ilmap_span *span, uint32_t innermost)
{
	const struct ilmap_frame *frame = &span->frames[span->frame_count - 1];
	int indent = print_range(code, span->start, span->end);
	print_place(span->il_offset, ilmap_region_name(span->region), &frame->line);
	putchar('\n');
	while (frame-- > &span->frames[innermost]) {
		GUARD(free_pointer) char *name = method_name(frame->type, frame->name, frame->token);
		if (!name)
			return fail("out of memory");
		printf("%*s", indent, "");
		print_place(frame->il_offset, "unknown", &frame->line);
		print_line(stdout, "  inlined %s%s", name, frame->gap ? ", through unknown frames" : "");
	}
	return STATUS_DONE;
}

static const char *marker_name(int32_t il)
{
	return ilmap_region_name(il == ILMAP_IL_PROLOG	 ? ILMAP_REGION_PROLOG
				 : il == ILMAP_IL_EPILOG ? ILMAP_REGION_EPILOG
							 : ILMAP_REGION_UNMAPPED);
}

// Mono's tables can reach past the end of the code.
static bool has_code(const struct ilmap_code *code, struct ilmap_row row)
{
	return row.start < row.end && row.start < code->version->size;
}

void print_row(const struct ilmap_code *code, struct ilmap_row row)
{
	const struct ilmap_span *span = has_code(code, row) ? ilmap_code_span(code, row.start) : NULL;
	print_range(code, row.start, span && row.end > code->version->size ? code->version->size : row.end);
	print_place(row.il < 0 ? ILMAP_NONE : (uint32_t)row.il, marker_name(row.il),
		    span ? &span->frames[span->frame_count - 1].line : NULL);
	puts(span ? "" : "  (no code)");
}

// Spans divide the rows that have code further, where methods were inlined. The other rows go between them.
enum exit_status print_table(const struct ilmap_code *code)
{
	if (!code->table && code->span_count == 1 && code->spans->frame_count == 1)
		return STATUS_DONE;
	const struct ilmap_span *span = code->spans, *end = span + code->span_count;
	for (uint32_t i = 0; code->table && i < code->table->count; i++) {
		struct ilmap_row row = ilmap_table_row(code->table, code->version->size, i);
		for (; span < end && span->start < row.start; span++)
			REQUIRE(print_span(code, span, 0));
		if (!has_code(code, row))
			print_row(code, row);
	}
	for (; span < end; span++)
		REQUIRE(print_span(code, span, 0));
	return STATUS_DONE;
}
