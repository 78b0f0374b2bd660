// `info --json`, as schemas/info.schema.json describes it.
#include "cli/json.h"

#include <inttypes.h>

#include "cli/info/info.h"

static json_t *trace_json(const struct ilmap_trace *trace)
{
	json_t *start = trace->start_utc_ns == ILMAP_NO_TIME ? json_null()
							     : json_sprintf("%" PRId64, trace->start_utc_ns);
	return json_pack("{ss so sb sb so so so so so so}", "format", trace->format, "format_version",
			 count_json(trace->format_version), "complete", trace->complete, "filtered",
			 trace->filtered, "start_utc_ns", start, "duration_ns", time_json(trace->end_ns),
			 "events", count_json(trace->events), "lost_events", count_json(trace->lost_events),
			 "map_events", count_json(trace->map_events), "orphan_maps",
			 count_json(trace->orphan_maps));
}

static json_t *counts_json(const struct code_counts *counts)
{
	json_t *kinds = json_object(), *tiers = json_object();
	for (enum ilmap_kind kind = 0; kind < (enum ilmap_kind)KIND_COUNT; kind++)
		kinds = with(kinds, ilmap_kind_name(kind), count_json(counts->kinds[kind]));
	for (enum ilmap_tier tier = 0; tier < (enum ilmap_tier)TIER_COUNT; tier++) {
		if (counts->tiers[tier])
			tiers = with(tiers, ilmap_tier_name(tier) ?: "unknown",
				     count_json(counts->tiers[tier]));
	}
	json_t *json = with(json_object(), "total", count_json(counts->all));
	json = with(json, "by_kind", kinds);
	json = with(json, "by_tier", tiers);
	json = with(json, "with_map", count_json(counts->mapped));
	json = with(json, "capped", count_json(counts->capped));
	json = with(json, "with_inline_data", count_json(counts->with_inlines));
	json = with(json, "rejitted", count_json(counts->rejitted));
	return with(json, "without_module", count_json(counts->without_module));
}

static json_t *process_json(const struct summary *summary, const struct ilmap_process *process)
{
	json_t *json = json_pack("{so ss? ss? ss? ss? ss?}", "pid", number_json(process->pid), "name",
				 process->name, "command_line", process->command_line, "runtime",
				 process->runtime, "os", process->os, "arch", process->arch);
	json = with(json, "pointer_size",
		    process->pointer_size ? count_json(process->pointer_size) : json_null());
	json = with(json, "loads_recorded", json_boolean(process->loads_recorded));
	json = with(json, "maps_recorded", json_boolean(process->maps_recorded));
	json = with(json, "rundown", json_string(ilmap_rundown_name(process->rundown)));
	return with(json, "code_versions", counts_json(&summary->processes[process->index]));
}

static json_t *methods_json(const struct summary *summary)
{
	json_t *busiest = json_array();
	for (size_t i = 0; i < BUSIEST_METHODS && summary->busiest[i].version; i++) {
		const struct ilmap_version *version = summary->busiest[i].version;
		busiest = append(busiest,
				 json_pack("{so ss? ss? so}", "pid", number_json(version->module->process->pid),
					   "type", version->type, "name", version->name, "versions",
					   count_json(summary->busiest[i].version_count)));
	}
	json_t *json = with(json_object(), "with_several_versions", count_json(summary->multi_version_methods));
	return with(json, "most_versions", busiest);
}

static json_t *gap_json(const struct summary *summary, const struct gap *gap)
{
	json_t *processes = json_array();
	for (size_t i = 0; i < ilmap_process_count(summary->map); i++) {
		if (gap_affects(gap, summary, ilmap_process_at(summary->map, i)))
			processes = append(processes, count_json(i));
	}
	return json_pack("{ss ss ss so}", "code", gap->code, "why", gap->why, "fix", gap_fix(gap, summary),
			 "processes", processes);
}

static json_t *module_json(const struct module_status *status)
{
	const struct ilmap_module *module = status->module;
	json_t *json = json_pack("{so so ss? ss?}", "pid", number_json(module->process->pid), "id",
				 hex_json(module->id), "path", module->path, "pdb_id",
				 module->pdb_id[0] ? module->pdb_id : NULL);
	json = with(json, "no_line", text_json(ilmap_no_line_name(status->no_line)));
	json = with(json, "detail", text_json(status->detail));
	if (!status->image)
		return json;
	return with(json, "image",
		    json_pack("{ss? so}", "no_image", status->image->no_image, "detail",
			      text_json(status->image->detail)));
}

static json_t *summary_json(const struct summary *summary)
{
	json_t *processes = json_array(), *missing = json_array(), *diagnostics = json_array();
	for (size_t i = 0; i < ilmap_process_count(summary->map); i++)
		processes = append(processes, process_json(summary, ilmap_process_at(summary->map, i)));
	const struct gap *gap;
	for (size_t position = 0; (gap = gap_next(summary, &position));)
		missing = append(missing, gap_json(summary, gap));
	const struct ilmap_diagnostic *diagnostic;
	for (size_t i = 0; (diagnostic = ilmap_diagnostic_at(summary->map, i)); i++)
		diagnostics = append(diagnostics, json_pack("{ss so}", "code", diagnostic->code, "message",
							    text_json(diagnostic->message)));

	json_t *json = with(json_object(), "schema", json_string("ilmap-info/1"));
	json = with(json, "trace", trace_json(summary->trace));
	json = with(json, "processes", processes);
	json = with(json, "module_count", count_json(ilmap_module_count(summary->map)));
	json = with(json, "code_versions", counts_json(&summary->total));
	json = with(json, "methods", methods_json(summary));
	json = with(json, "missing", missing);
	json = with(json, "diagnostics", diagnostics);
	if (!summary->modules)
		return json;
	json_t *modules = json_array();
	for (size_t i = 0; i < summary->module_count; i++)
		modules = append(modules, module_json(&summary->modules[i]));
	return with(json, "symbols", modules);
}

enum exit_status print_summary_json(const struct summary *summary)
{
	return print_json(summary_json(summary));
}
