#include "consumer/symbols/frames/rewrites.h"

#include "base/sort.h"
#include "base/text.h"
#include "parsers/clr/events.h"

#define RUNTIME_PREFIX "CoreCLR "

enum {
	// Earlier runtimes report, for a ReJIT, the size of IL version 0.
	FIRST_RUNTIME_WITH_REJIT_SIZES = 8
};

enum sign {
	SIGN_WEIGHED = 0x1,
	SIGN_CHANGED = 0x2,
	SIGN_NEW_OFFSETS = 0x4,
};

// The versions that were compiled from the same IL: tiers, and instances of a generic method. An optimised
// body may have so few offsets that they fit by chance, while an unoptimised sibling's cannot.
struct sibling {
	const struct ilmap_version *version;
	atomic_uint signs; // Of the whole group, kept in its first member.
};

struct siblings {
	size_t count;
	struct sibling items[];
};

// A method's first body is always of its first IL.
static uint32_t il_version_of(const struct ilmap_version *version)
{
	return version->native_version == 0 && version->il_version == ILMAP_NONE ? 0 : version->il_version;
}

// The size of the IL that was compiled, or ILMAP_NONE.
static uint32_t compiled_size(const struct ilmap_version *version)
{
	if (version->il_size == ILMAP_NONE || il_version_of(version) == 0)
		return version->il_size;
	const char *runtime = version->module->process->runtime;
	bool reports_it = runtime && text_starts_with(runtime, RUNTIME_PREFIX) &&
			  strtol(runtime + strlen(RUNTIME_PREFIX), NULL, 10) >= FIRST_RUNTIME_WITH_REJIT_SIZES;
	return reports_it ? version->il_size : ILMAP_NONE;
}

// 0 is unknown.
static uint32_t original_size(const struct method_source *source)
{
	return source->layout ? source->layout->size : source->lines.il_size;
}

// Markers and ILMAP_NONE fit.
static bool fits_original(const struct method_source *source, uint32_t offset)
{
	if (offset > INT32_MAX)
		return true;
	if (source->layout)
		return il_layout_starts_instruction(source->layout, offset);
	return !source->lines.il_size || offset < source->lines.il_size;
}

static bool is_statement(const struct method_lines *lines, uint32_t offset)
{
	size_t below = PARTITION_POINT(i, lines->count, lines->offsets[i] < offset);
	return offset == 0 || offset > INT32_MAX || (below < lines->count && lines->offsets[below] == offset);
}

static bool table_has_only_statements(const struct ilmap_table *table, const struct method_lines *lines)
{
	for (size_t i = 0; table && i < table->count; i++)
		if (!is_statement(lines, (uint32_t)table->entries[i].il))
			return false;
	return true;
}

bool rows_explain_entry(const struct ilmap_inlines *inlines, const struct ilmap_inline_row *last,
			struct ilmap_entry entry)
{
	for (const struct ilmap_inline_row *row = last + 1;
	     row > inlines->rows && row[-1].native == entry.native; row--)
		if (row[-1].node != 0 || row[-1].il == entry.il)
			return true;
	return false;
}

// The runtime puts a table through the profiler's map, but not the rich debug info. The two differ here and
// there in any optimised code, so this asks for half of the entries, and more than one.
static bool rows_disagree_with_table(const struct ilmap_inlines *inlines, const struct ilmap_table *table)
{
	size_t passed = 0, compared = 0, unexplained = 0;
	for (size_t i = 0; table && i < table->count; i++) {
		struct ilmap_entry entry = table->entries[i];
		size_t before = passed;
		while (entry.il >= 0 && passed < inlines->row_count &&
		       inlines->rows[passed].native <= entry.native)
			passed++;
		if (passed > before && inlines->rows[passed - 1].native == entry.native) {
			compared++;
			unexplained += !rows_explain_entry(inlines, &inlines->rows[passed - 1], entry);
		}
	}
	return unexplained > 1 && 2 * unexplained >= compared;
}

static bool root_rows_fit(const struct ilmap_inlines *inlines, const struct method_source *source)
{
	for (size_t i = 0; i < inlines->row_count; i++)
		if (inlines->rows[i].node == 0 && !fits_original(source, (uint32_t)inlines->rows[i].il))
			return false;
	return true;
}

// CoreCLR and the .NET Framework can have Mono's instance number too.
static bool is_from_mono(const struct ilmap_module *module)
{
	const char *runtime = module->process->runtime;
	return module->runtime_instance == CLR_INSTANCE_MONO && (!runtime || strstr(runtime, "Mono"));
}

// What a dump says that was made with symbols, which may no longer be at hand.
static bool was_dumped_as(const struct ilmap_version *version, enum ilmap_il_state state)
{
	const char *word = version->details ? version->details->il_state : NULL;
	return word && strcmp(word, ilmap_il_state_name(state)) == 0;
}

static unsigned signs_of_version(const struct ilmap_version *version, const struct method_source *source)
{
	const struct ilmap_table *table = version->table;
	const struct ilmap_inlines *inlines = version->details ? version->details->inlines : NULL;
	uint32_t size = original_size(source);
	// Mono gives its epilog the offset just past the IL.
	uint32_t epilog = is_from_mono(version->module) ? size : ILMAP_NONE;
	for (size_t i = 0; table && i < table->count; i++) {
		uint32_t offset = (uint32_t)table->entries[i].il;
		if (offset != epilog && !fits_original(source, offset))
			return SIGN_CHANGED | SIGN_NEW_OFFSETS;
	}
	if ((size && version->il_size != ILMAP_NONE && version->il_size != size) ||
	    (inlines && !root_rows_fit(inlines, source)) || was_dumped_as(version, ILMAP_IL_STATE_CHANGED))
		return SIGN_CHANGED;
	return inlines && size != compiled_size(version) && rows_disagree_with_table(inlines, table)
		       ? SIGN_CHANGED
		       : 0;
}

static uint64_t method_key(const struct ilmap_module *module, uint32_t token)
{
	return (uint64_t)module->index << 32 | token;
}

static struct ilmap_error *build_siblings(const void *map, UNUSED uint32_t index, struct arena *arena,
					  const void **ret)
{
	CLEANUP(array_deinit) ARRAY(struct sort_item) order = {0};
	const struct ilmap_version *version;
	for (size_t i = 0; (version = ilmap_version_at(map, i)); i++)
		if (version->kind == ILMAP_KIND_JIT && il_version_of(version) != ILMAP_NONE &&
		    !ARRAY_PUSH(&order, (struct sort_item){.key = il_version_of(version), .value = i}))
			return error_no_memory();
	struct siblings *siblings = arena_alloc(arena, sizeof(*siblings) + order.count * sizeof(struct sibling),
						_Alignof(struct siblings));
	if (!(*ret = siblings) || !sort_by_key(order.items, order.count))
		return error_no_memory();
	ARRAY_FOREACH (item, &order) {
		version = ilmap_version_at(map, item->value);
		item->key = method_key(version->module, version->token);
	}
	if (!sort_by_key(order.items, order.count))
		return error_no_memory();
	siblings->count = order.count;
	for (size_t i = 0; i < order.count; i++)
		siblings->items[i] = (struct sibling){.version = ilmap_version_at(map, order.items[i].value)};
	return NULL;
}

static int compare_to_group(const struct sibling *sibling, uint64_t key, uint32_t il_version)
{
	uint64_t own = method_key(sibling->version->module, sibling->version->token);
	return own != key ? COMPARE(own, key) : COMPARE(il_version_of(sibling->version), il_version);
}

static struct ilmap_error *add_signs_of_siblings(struct ilmap_resolver *resolver,
						 const struct ilmap_module *module, uint32_t token,
						 uint32_t il_version, const struct method_source *source,
						 unsigned *signs)
{
	if (!original_size(source) || il_version == ILMAP_NONE)
		return NULL;
	struct siblings *siblings;
	TRY(memo_get(&resolver->siblings, 0, build_siblings, resolver->map, &siblings));
	uint64_t key = method_key(module, token);
	struct sibling *end = siblings->items + siblings->count;
	struct sibling *first =
		siblings->items +
		PARTITION_POINT(i, siblings->count, compare_to_group(&siblings->items[i], key, il_version) < 0);
	if (first == end || compare_to_group(first, key, il_version))
		return NULL;
	if (!first->signs) {
		unsigned found = SIGN_WEIGHED;
		for (const struct sibling *at = first; at < end && !compare_to_group(at, key, il_version); at++)
			found |= signs_of_version(at->version, source);
		first->signs = found;
	}
	*signs |= first->signs;
	return NULL;
}

static const struct il_rewrite *find_rewrite(const struct ilmap_resolver *resolver,
					     const struct ilmap_module *module, uint32_t token,
					     uint32_t il_version, uint32_t il_size)
{
	const struct il_map *map = resolver->symbols && module ? resolver->symbols->il_map : NULL;
	return il_map_find(map, module, token, il_version, il_size);
}

struct ilmap_error *rewrites_judge_version(struct ilmap_resolver *resolver, const struct ilmap_version *version,
					   struct method_source *source)
{
	uint32_t il_version = il_version_of(version), size = compiled_size(version);
	unsigned signs = signs_of_version(version, source);
	bool same_size = original_size(source) && size == original_size(source);
	if (signs || !same_size)
		TRY(add_signs_of_siblings(resolver, version->module, version->token, il_version, source,
					  &signs));
	source->rewrite = find_rewrite(resolver, version->module, version->token, il_version, size);
	enum ilmap_fact runtime_has_map = source->rewrite ? source->rewrite->runtime_has_map : ILMAP_UNKNOWN;
	if (source->rewrite && source->rewrite->il_version != ILMAP_NONE && !same_size)
		signs |= SIGN_CHANGED;
	if (runtime_has_map == ILMAP_NO)
		signs |= SIGN_CHANGED | SIGN_NEW_OFFSETS;
	// Without the dll, only offsets that all start statements show that a changed body's were mapped.
	if (signs & SIGN_CHANGED && !source->layout && source->lines.count && runtime_has_map != ILMAP_YES &&
	    !table_has_only_statements(version->table, &source->lines))
		signs |= SIGN_NEW_OFFSETS;
	source->counts_new_il = signs & SIGN_NEW_OFFSETS;
	bool is_original = same_size || was_dumped_as(version, ILMAP_IL_STATE_ORIGINAL);
	source->il_state = signs & SIGN_CHANGED ? ILMAP_IL_STATE_CHANGED
			   : is_original	? ILMAP_IL_STATE_ORIGINAL
						: ILMAP_IL_STATE_UNKNOWN;
	return NULL;
}

// The runtime inlines only IL version 0, and never maps an inlinee's offsets.
struct ilmap_error *rewrites_judge_inlinees(struct ilmap_resolver *resolver,
					    const struct ilmap_inlines *inlines, struct method_source *sources)
{
	for (size_t i = 0; i < inlines->row_count; i++) {
		struct ilmap_inline_row row = inlines->rows[i];
		if (row.node != 0 && !fits_original(&sources[row.node], (uint32_t)row.il))
			sources[row.node].counts_new_il = true;
	}
	// Children come after their parents, so going backwards judges a parent after all its calls.
	for (size_t i = inlines->node_count; i-- > 1;) {
		const struct ilmap_inline_node *node = &inlines->nodes[i];
		struct method_source *source = &sources[i];
		if (node->parent != 0 && node->parent < i &&
		    !fits_original(&sources[node->parent], node->call_il))
			sources[node->parent].counts_new_il = true;
		unsigned signs = 0;
		TRY(add_signs_of_siblings(resolver, node->module, node->token, 0, source, &signs));
		source->rewrite = find_rewrite(resolver, node->module, node->token, 0, ILMAP_NONE);
		source->counts_new_il |=
			signs & SIGN_CHANGED || (source->rewrite && source->rewrite->il_version == 0);
		source->il_state = source->counts_new_il ? ILMAP_IL_STATE_CHANGED : ILMAP_IL_STATE_UNKNOWN;
	}
	return NULL;
}
