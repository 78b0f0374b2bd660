// Counts what a trace holds.
#include "cli/guard.h"
#include "cli/info/info.h"
#include "cli/methods.h"
#include "cli/report.h"

static void count_version(struct code_counts *counts, const struct ilmap_version *version)
{
	counts->all++;
	counts->kinds[version->kind]++;
	if (version->kind != ILMAP_KIND_JIT)
		return;
	counts->tiers[version->tier]++;
	counts->mapped += version->table != NULL;
	counts->capped += version->table && version->table->capped;
	counts->with_inlines += version->details && version->details->inlines;
	counts->rejitted += version->il_version && version->il_version != ILMAP_NONE;
	counts->without_module += version->module->index == ILMAP_NONE;
}

static bool is_body_from_metadata(const struct ilmap_version *version)
{
	return (version->kind == ILMAP_KIND_JIT || version->kind == ILMAP_KIND_PRECOMPILED) &&
	       !(version->flags & (ILMAP_VERSION_COLD | ILMAP_VERSION_ENTRY_ONLY));
}

static void rank_method(struct busy_method busiest[static BUSIEST_METHODS], struct busy_method method)
{
	for (size_t i = 0; i < BUSIEST_METHODS; i++) {
		if (method.version_count > busiest[i].version_count) {
			struct busy_method displaced = busiest[i];
			busiest[i] = method;
			method = displaced;
		}
	}
}

static void count_methods(struct summary *summary, const struct ilmap_version *const *bodies, size_t count)
{
	for (size_t i = 0, run; i < count; i += run) {
		run = method_run(bodies + i, count - i);
		if (run > 1) {
			summary->multi_version_methods++;
			rank_method(summary->busiest, (struct busy_method){bodies[i], run});
		}
	}
}

static enum exit_status add_module(struct summary *summary, const struct session *session,
				   const struct ilmap_module *module)
{
	struct module_status *status = &summary->modules[summary->module_count++];
	status->module = module;
	REQUIRE(fail_on(ilmap_symbols_status(session->symbols, module, &status->no_line, &status->detail)));
	if (module->flags & ILMAP_MODULE_READY_TO_RUN)
		REQUIRE(fail_on(ilmap_resolve_image(session->resolver, module, &status->image)));
	return STATUS_DONE;
}

// A module that no event describes is known only by the code in it, so `bodies` must be sorted.
static enum exit_status check_modules(struct summary *summary, const struct session *session,
				      const struct ilmap_version *const *bodies, size_t count)
{
	size_t described = ilmap_module_count(summary->map);
	if (!(summary->modules = calloc(described + count + 1, sizeof(*summary->modules))))
		return fail("out of memory");
	for (size_t i = 0; i < described; i++)
		REQUIRE(add_module(summary, session, ilmap_module_at(summary->map, i)));
	for (size_t i = 0; i < count; i++) {
		const struct ilmap_module *module = bodies[i]->module;
		if (module->index == ILMAP_NONE && (!i || compare_modules(bodies[i - 1]->module, module) != 0))
			REQUIRE(add_module(summary, session, module));
	}
	return STATUS_DONE;
}

enum exit_status summary_init(struct summary *summary, const struct session *session, const char *method)
{
	const struct ilmap *map = session->map;
	*summary = (struct summary){.map = map, .trace = ilmap_trace(map)};
	summary->processes = calloc(ilmap_process_count(map) + 1, sizeof(*summary->processes));
	const struct ilmap_version **bodies = summary->bodies =
		calloc(ilmap_version_count(map) + 1, sizeof(*bodies));
	if (!summary->processes || !bodies)
		return fail("out of memory");
	size_t count = 0;
	for (size_t i = 0; i < ilmap_version_count(map); i++) {
		const struct ilmap_version *version = ilmap_version_at(map, i);
		bool wanted = true;
		if (method)
			REQUIRE(fail_on(ilmap_version_matches(version, method, &wanted)));
		if (!wanted)
			continue;
		count_version(&summary->total, version);
		count_version(&summary->processes[version->module->process->index], version);
		if (is_body_from_metadata(version))
			bodies[count++] = version;
	}
	sort_by_method(bodies, count);
	count_methods(summary, bodies, count);
	return session->symbols ? check_modules(summary, session, bodies, count) : STATUS_DONE;
}

void summary_deinit(struct summary *summary)
{
	free(summary->processes);
	free(summary->modules);
	free(summary->bodies);
}
