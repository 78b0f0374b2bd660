// Prints a method's versions and the ranges of their code.
#include <inttypes.h>

#include "cli/guard.h"
#include "cli/methods.h"
#include "cli/report.h"
#include "cli/show/show.h"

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

static enum exit_status print_name(const char *before, const struct ilmap_frame *frame)
{
	GUARD(free_pointer) char *name = method_name(frame->type, frame->name, frame->token);
	if (!name)
		return fail("out of memory");
	print_format(stdout, "%s%s", before, name);
	return STATUS_DONE;
}

// Follows the name.
static void print_method_heading(const struct ilmap_version *version, size_t version_count)
{
	print_line(stdout, "%s%s", version->signature ? "  " : "", version->signature ?: "");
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
		enum ilmap_no_line own = own_frame(span)->no_line;
		if (own == ILMAP_HAS_LINE)
			return;
		if (own != ILMAP_NO_LINE_NO_IL_OFFSET)
			reason = own;
	}
	if (reason != ILMAP_NO_LINE_NO_IL_OFFSET)
		printf(", no lines (%s)", ilmap_no_line_name(reason));
}

static void print_version_heading(const struct ilmap_code *code)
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

// `unknown` stands where there is no offset.
static void print_place(uint32_t il_offset, const char *unknown, const struct ilmap_line *line)
{
	int width = il_offset == ILMAP_NONE ? printf("%s", unknown) : printf("IL_%04" PRIx32, il_offset);
	if (line && line->file)
		print_format(stdout, "%*s%s:%" PRIu32, width < IL_WIDTH ? IL_WIDTH - width : 1, "", line->file,
			     line->line);
}

static enum exit_status print_range(uint64_t base, const struct ilmap_span *range)
{
	int indent = printf("    0x%" PRIx64 "-0x%" PRIx64 "  +0x%-*" PRIx32, base + range->start,
			    base + range->end, OFFSET_WIDTH - 2, range->start);
	print_place(range->il_offset, ilmap_region_name(range->region),
		    range->frame_count ? &own_frame(range)->line : NULL);
	puts(range->frame_count ? "" : "  (no code)");
	for (uint32_t depth = 1; depth < range->frame_count; depth++) {
		const struct ilmap_frame *frame = own_frame(range) - depth;
		printf("%*s", indent, "");
		print_place(frame->il_offset, "unknown", &frame->line);
		REQUIRE(print_name("  inlined ", frame));
		puts(frame->gap ? ", through unknown frames" : "");
	}
	return STATUS_DONE;
}

enum exit_status print_listing_text(const struct listing *listing, enum wanted wanted, struct position position)
{
	const struct ilmap_code *code = listing->code;
	if (listing->has_copy || position.versions_of_method) {
		fputs(position.first ? "" : "\n", stdout);
		REQUIRE(print_name(listing->has_copy ? "Inlined in " : "", own_frame(code->spans)));
	}
	if (position.versions_of_method)
		print_method_heading(code->version, position.versions_of_method);
	print_version_heading(code);
	for (size_t i = 0; i < listing->count; i++)
		REQUIRE(print_range(code->version->start, &listing->ranges[i]));
	if (!listing->count && listing->has_copy)
		puts("    the runtime recorded no range for this copy");
	else if (!listing->count && wanted != WANT_TABLES)
		printf("    no code is known for this %s\n", wanted == WANT_IL ? "IL offset" : "line");
	return STATUS_DONE;
}
