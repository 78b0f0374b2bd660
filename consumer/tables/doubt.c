#include "consumer/tables/doubt.h"

#include "base/text.h"
#include "consumer/options.h"
#include "consumer/tables/index.h"
#include "consumer/tables/tables.h"

// Other stubs are dynamic methods, but these stay as long as their module does.
static bool is_interop_stub(const struct ilmap_version *version)
{
	return version->name && text_starts_with(version->name, "IL_STUB_");
}

// Only code that the runtime can free ever gives up its address.
static bool is_transient(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_DYNAMIC ||
	       (version->kind == ILMAP_KIND_STUB && !is_interop_stub(version)) ||
	       version->module->collectible == ILMAP_YES ||
	       (version->end != ILMAP_END_NONE && version->end != ILMAP_END_EXIT);
}

// For code that is not known to be transient.
static bool is_proven_permanent(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_PRECOMPILED || version->kind == ILMAP_KIND_HELPER ||
	       version->module->collectible == ILMAP_NO || (version->flags & ILMAP_VERSION_IN_RUNDOWN);
}

// The time in which a lost event could make the answer wrong.
static struct time_range time_at_stake(const struct ilmap_version *version, int64_t time)
{
	if (time == ILMAP_NO_TIME)
		return (struct time_range){.from = INT64_MIN, .to = INT64_MAX};
	struct time_range range = {.from = version->seen_ns, .to = MAX_OF(time, version->seen_ns)};
	if (!(version->flags & ILMAP_VERSION_LOAD_KNOWN))
		range.from = INT64_MIN;
	// Had the module's unload and its successor's load been lost, the version would name the wrong module.
	if (version->module->collectible == ILMAP_YES)
		range.from = MIN_OF(range.from, version->module->load_ns);
	return range;
}

enum ilmap_doubt doubt_about(const struct ilmap *map, const struct ilmap_version *version, int64_t time)
{
	bool transient = is_transient(version), timed = time != ILMAP_NO_TIME;
	if (!transient && is_proven_permanent(version))
		return ILMAP_CERTAIN;
	const struct ilmap_process *process = version->module->process;
	bool load_known = version->flags & ILMAP_VERSION_LOAD_KNOWN;
	// While loads are recorded, code without one was there before the trace began.
	if (transient && !load_known && (!timed || !process->loads_recorded))
		return ILMAP_DOUBT_LOAD_UNKNOWN;
	if (index_has_loss(map->index, time_at_stake(version, time)))
		return ILMAP_DOUBT_EVENTS_LOST;
	if (!transient)
		return ILMAP_CERTAIN;
	if (map->trace.filtered && (!timed || !load_known))
		return ILMAP_DOUBT_FILTERED;
	bool cut = map->trace.cut_ns != ILMAP_NO_TIME;
	bool past_the_trace = timed ? time > (cut ? map->trace.cut_ns : map->trace.end_ns) : cut;
	return past_the_trace && process->exit_ns == ILMAP_NO_TIME ? ILMAP_DOUBT_TRACE_CUT : ILMAP_CERTAIN;
}

const char *ilmap_doubt_name(enum ilmap_doubt doubt)
{
	static const char *const words[] = {
		[ILMAP_DOUBT_REUSED] = "reused",	   [ILMAP_DOUBT_LOAD_UNKNOWN] = "load_unknown",
		[ILMAP_DOUBT_EVENTS_LOST] = "events_lost", [ILMAP_DOUBT_TRACE_CUT] = "trace_cut",
		[ILMAP_DOUBT_FILTERED] = "filtered",
	};
	return WORD_FOR(words, doubt);
}
