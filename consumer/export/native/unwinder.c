#include "consumer/export/native/unwinder.h"

#include "consumer/export/native/call_frames.h"
#include "consumer/export/native/faults.h"
#include "consumer/symbols/precompiled/precompiled.h"
#include "parsers/core/code_header.h"

struct ilmap_error *unwinder_init(struct unwinder *unwinder, const struct subject *subject,
				  const struct machine *machine, const struct core *core)
{
	*unwinder = (struct unwinder){
		.machine = machine, .core = core, .precompiled = resolver_precompiled(subject->resolver)};
	for (size_t i = 0; i < ilmap_version_count(subject->map); i++) {
		const struct ilmap_version *version = ilmap_version_at(subject->map, i);
		struct sort_item item = {.key = version->method_id, .pointer = (void *)version};
		if (version->module->process == subject->process && !version_was_freed(version) &&
		    (version->tier == ILMAP_TIER_0 || version->tier == ILMAP_TIER_0_INSTRUMENTED) &&
		    !ARRAY_PUSH(&unwinder->replaceable, item))
			return error_no_memory();
	}
	return sort_by_key(unwinder->replaceable.items, unwinder->replaceable.count) ? NULL : error_no_memory();
}

void unwinder_deinit(struct unwinder *unwinder)
{
	array_deinit(&unwinder->replaceable);
	array_deinit(&unwinder->faults);
}

void unwinder_scratch_deinit(struct unwinder_scratch *scratch)
{
	array_deinit(&scratch->marks);
	array_deinit(&scratch->rules);
}

// The trace does not say which body a replacement took over from, so all that it may be must agree. 0 is
// unknown.
static int64_t replaced_depth(const struct unwinder *unwinder, const struct ilmap_version *replacement)
{
	enum {
		MAX_CANDIDATES = 64
	};
	const struct sort_item *items = unwinder->replaceable.items;
	size_t count = unwinder->replaceable.count;
	size_t first = PARTITION_POINT(i, count, items[i].key < replacement->method_id);
	int64_t agreed = 0;
	for (size_t i = first; i < count && items[i].key == replacement->method_id; i++) {
		const struct ilmap_version *version = items[i].pointer;
		if (i - first == MAX_CANDIDATES)
			return 0;
		if (version->native_version != ILMAP_NONE &&
		    version->native_version > replacement->native_version)
			continue;
		struct cursor code = core_read(unwinder->core, version->start, version->size);
		int64_t depth = frame_depth_of(unwinder->machine, code);
		if (code.overrun || (agreed && depth != agreed))
			return 0;
		agreed = depth;
	}
	return agreed;
}

static bool mark_by_table(struct unwinder_scratch *scratch, const struct ilmap_table *table)
{
	for (const struct ilmap_entry *entry = table->entries; entry < table->entries + table->count; entry++) {
		struct frame_mark mark = {.offset = entry->native, .is_epilog = entry->il == ILMAP_IL_EPILOG};
		if ((mark.is_epilog || entry->il == ILMAP_IL_PROLOG) && !ARRAY_PUSH(&scratch->marks, mark))
			return false;
	}
	return true;
}

static bool mark_by_header(struct unwinder_scratch *scratch, const struct code_header *header, uint64_t size)
{
	for (uint32_t i = 1; i < MIN_OF(header->function_count, size); i++) {
		if (!ARRAY_PUSH(&scratch->marks,
				(struct frame_mark){.offset = code_header_function_offset(header, i)}))
			return false;
	}
	return true;
}

struct ilmap_error *unwinder_find_bytes(const struct unwinder *unwinder, const struct placement *placement,
					struct cursor *ret)
{
	*ret = core_read(unwinder->core, placement->address, placement->size);
	if (!ret->overrun || !placement->version || placement->version->kind != ILMAP_KIND_PRECOMPILED)
		return NULL;
	// Cores leave out what a file holds.
	struct view image_code;
	TRY(precompiled_code(unwinder->precompiled, placement->version, &image_code));
	*ret = view_read(image_code, 0, placement->size);
	return NULL;
}

// Leaves no rules if the code is not at hand, or does not start with a prolog.
static struct ilmap_error *read_rules(const struct unwinder *unwinder, struct unwinder_scratch *scratch,
				      const struct placement *placement, const struct ilmap_code *code)
{
	const struct ilmap_version *version = placement->version;
	struct method_code method = {.is_replacement = version && version->tier == ILMAP_TIER_OSR};
	TRY(unwinder_find_bytes(unwinder, placement, &method.bytes));
	struct code_header header;
	bool has_table = code->table != NULL;
	bool has_header = !has_table && code_header_read(unwinder->core, placement->address, &header);
	if (method.bytes.overrun || (version ? version->flags & ILMAP_VERSION_COLD : !has_header))
		return NULL;
	if ((has_table && !mark_by_table(scratch, code->table)) ||
	    (has_header && !mark_by_header(scratch, &header, placement->size)))
		return error_no_memory();
	method.marks = scratch->marks.items;
	method.mark_count = scratch->marks.count;
	if (method.is_replacement)
		method.replaced_depth = replaced_depth(unwinder, version);
	return frame_rules_read(unwinder->machine, &method, &scratch->rules) ? NULL : error_no_memory();
}

struct ilmap_error *unwinder_write(const struct unwinder *unwinder, struct unwinder_scratch *scratch,
				   const struct placement *placement, const struct ilmap_code *code,
				   struct writer *out, bool *assumed)
{
	scratch->marks.count = scratch->rules.count = 0;
	if (!placement->is_lead_in)
		TRY(read_rules(unwinder, scratch, placement, code));
	else if (!ARRAY_PUSH(&scratch->rules, frame_rule_at_entry(unwinder->machine)))
		return error_no_memory();
	if (!faults_move_rules(unwinder, placement, &scratch->rules))
		return error_no_memory();
	// With no rule at all, gdb would print rubbish from here on.
	*assumed = !scratch->rules.count;
	if (*assumed && !ARRAY_PUSH(&scratch->rules, frame_rule_chained(unwinder->machine)))
		return error_no_memory();
	write_method_frame(out, unwinder->machine, placement->address, placement->size, &scratch->rules);
	return NULL;
}
