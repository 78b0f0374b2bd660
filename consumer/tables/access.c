// The public view of finished tables.
#include <fnmatch.h>

#include "base/writer.h"
#include "consumer/options.h"
#include "consumer/tables/tables.h"

const struct ilmap_trace *ilmap_trace(const struct ilmap *map)
{
	return &map->trace;
}

size_t ilmap_process_count(const struct ilmap *map)
{
	return map->processes.count;
}

const struct ilmap_process *ilmap_process_at(const struct ilmap *map, size_t index)
{
	return index < map->processes.count ? map->processes.items[index] : NULL;
}

size_t ilmap_module_count(const struct ilmap *map)
{
	return map->modules.count;
}

const struct ilmap_module *ilmap_module_at(const struct ilmap *map, size_t index)
{
	return index < map->modules.count ? map->modules.items[index] : NULL;
}

size_t ilmap_version_count(const struct ilmap *map)
{
	return map->versions.count;
}

const struct ilmap_version *ilmap_version_at(const struct ilmap *map, size_t index)
{
	return index < map->versions.count ? map->versions.items[index] : NULL;
}

size_t ilmap_loss_count(const struct ilmap *map)
{
	return map->losses.count;
}

const struct ilmap_loss *ilmap_loss_at(const struct ilmap *map, size_t index)
{
	return index < map->losses.count ? &map->losses.items[index] : NULL;
}

size_t ilmap_diagnostic_count(const struct ilmap *map)
{
	return map->diagnostics.count;
}

const struct ilmap_diagnostic *ilmap_diagnostic_at(const struct ilmap *map, size_t index)
{
	return index < map->diagnostics.count ? &map->diagnostics.items[index] : NULL;
}

struct ilmap_row ilmap_table_row(const struct ilmap_table *table, uint32_t code_size, size_t index)
{
	return table_row(table, code_size, index);
}

// The pattern is already escaped for fnmatch. Dots inside type arguments start no tail.
static bool matches_a_tail(const char *pattern, const char *text)
{
	if (fnmatch(pattern, text, 0) == 0)
		return true;
	int depth = 0;
	for (const char *at = text; *at && *pattern != '*'; at++) {
		depth += (*at == '[') - (*at == ']');
		if (depth <= 0 && strchr(".+:", *at) && fnmatch(pattern, at + 1, 0) == 0)
			return true;
	}
	return false;
}

struct ilmap_error *ilmap_version_matches(const struct ilmap_version *version, const char *pattern, bool *ret)
{
	CLEANUP(writer_deinit) struct writer w = {0};
	for (const char *at = pattern; *at; at++) {
		if (*at == '[' || *at == '\\')
			write_text(&w, "\\");
		write_bytes(&w, at, 1);
	}
	write_bytes(&w, "", 1);
	size_t name_offset = w.bytes.count;
	if (version->type && *version->type) {
		write_text(&w, version->type);
		write_text(&w, strstr(pattern, "::") ? "::" : ".");
	}
	write_text(&w, version->name ? version->name : "");
	write_bytes(&w, "", 1);
	if (w.failed)
		return error_no_memory();
	const char *texts = (const char *)w.bytes.items;
	*ret = matches_a_tail(texts, texts + name_offset);
	return NULL;
}

const char *ilmap_kind_name(enum ilmap_kind kind)
{
	static const char *const words[] = {
		[ILMAP_KIND_JIT] = "jit",	  [ILMAP_KIND_PRECOMPILED] = "precompiled",
		[ILMAP_KIND_DYNAMIC] = "dynamic", [ILMAP_KIND_STUB] = "stub",
		[ILMAP_KIND_HELPER] = "helper",
	};
	return WORD_FOR(words, kind);
}

const char *ilmap_tier_name(enum ilmap_tier tier)
{
	static const char *const words[] = {
		[ILMAP_TIER_MINOPT] = "minopt",
		[ILMAP_TIER_OPTIMIZED] = "optimized",
		[ILMAP_TIER_0] = "tier0",
		[ILMAP_TIER_1] = "tier1",
		[ILMAP_TIER_OSR] = "osr",
		[ILMAP_TIER_0_INSTRUMENTED] = "tier0-instr",
		[ILMAP_TIER_1_INSTRUMENTED] = "tier1-instr",
		[ILMAP_TIER_PRECOMPILED] = "precompiled",
	};
	return WORD_FOR(words, tier);
}

const char *ilmap_end_name(enum ilmap_end end)
{
	static const char *const words[] = {
		[ILMAP_END_UNLOAD] = "unload",
		[ILMAP_END_MODULE_UNLOAD] = "module_unload",
		[ILMAP_END_REPLACED] = "replaced",
		[ILMAP_END_EXIT] = "exit",
	};
	return WORD_FOR(words, end);
}

const char *ilmap_rundown_name(enum ilmap_rundown rundown)
{
	static const char *const words[] = {
		[ILMAP_RUNDOWN_NONE] = "none",
		[ILMAP_RUNDOWN_PARTIAL] = "partial",
		[ILMAP_RUNDOWN_COMPLETE] = "complete",
	};
	return WORD_FOR(words, rundown);
}
