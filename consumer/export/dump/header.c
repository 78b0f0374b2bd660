#include "consumer/export/dump/header.h"

#include <inttypes.h>
#include <time.h>

#include "base/json.h"

static json_t *time_or_null(int64_t time)
{
	return time == ILMAP_NO_TIME ? json_null() : json_integer(time);
}

static json_t *number_or_null(uint64_t number, uint64_t unknown)
{
	return number == unknown ? json_null() : json_integer((json_int_t)MIN_OF(number, INT64_MAX));
}

static json_t *hex(uint64_t value)
{
	char text[sizeof("0x") + NUMBER_ROOM] = "0x";
	return json_stringn(text, (size_t)(format_hex(text + strlen("0x"), value, 1) - text));
}

static json_t *utc_or_null(int64_t ns)
{
	const int64_t second = 1000000000;
	int64_t fraction = (ns % second + second) % second;
	time_t seconds = ns / second - (ns % second < 0);
	struct tm utc;
	char date[sizeof("2000-01-01T00:00:00")];
	if (ns == ILMAP_NO_TIME || !gmtime_r(&seconds, &utc) || !strftime(date, sizeof(date), "%FT%T", &utc))
		return json_null();
	return json_sprintf("%s.%09" PRId64 "Z", date, fraction);
}

// clang-format off
static json_t *trace_json(const struct ilmap_trace *trace, bool filtered)
{
	return json_pack("{ss? sb sI sI sI sI so so so so sI so sb}",
		"format", trace->format,
		"complete", trace->complete,
		"events", (json_int_t)trace->events,
		"lost_events", (json_int_t)trace->lost_events,
		"map_events", (json_int_t)trace->map_events,
		"orphan_maps", (json_int_t)trace->orphan_maps,
		"format_version", number_or_null(trace->format_version, 0),
		"start_utc", utc_or_null(trace->start_utc_ns),
		"start_ticks", trace->ticks_per_second ? json_sprintf("%" PRIu64, trace->start_ticks) : json_null(),
		"ticks_per_second", number_or_null(trace->ticks_per_second, 0),
		"end_ns", (json_int_t)trace->end_ns,
		"cut_ns", time_or_null(trace->cut_ns),
		"filtered", trace->filtered || filtered);
}

static json_t *process_json(const struct ilmap *map, size_t index)
{
	const struct ilmap_process *process = ilmap_process_at(map, index);
	return json_pack("{so so ss? ss? ss? ss? ss? so so sb sb ss}",
		"pid", number_or_null(process->pid, ILMAP_NONE),
		"pointer_size", number_or_null(process->pointer_size, 0),
		"runtime", process->runtime,
		"os", process->os,
		"arch", process->arch,
		"name", process->name,
		"command_line", process->command_line,
		"start_ns", time_or_null(process->start_ns),
		"exit_ns", time_or_null(process->exit_ns),
		"loads_recorded", process->loads_recorded,
		"maps_recorded", process->maps_recorded,
		"rundown", ilmap_rundown_name(process->rundown));
}

static json_t *module_json(const struct ilmap *map, size_t index)
{
	const struct ilmap_module *module = ilmap_module_at(map, index);
	return json_pack("{sI so so ss? ss? sI so ss? so ss? sI so so}",
		"process", (json_int_t)module->process->index,
		"pid", number_or_null(module->process->pid, ILMAP_NONE),
		"id", hex(module->id),
		"path", module->path,
		"assembly", module->assembly,
		"flags", (json_int_t)module->flags,
		"collectible", module->collectible == ILMAP_UNKNOWN ? json_null() : json_boolean(module->collectible == ILMAP_YES),
		"pdb_id", *module->pdb_id ? module->pdb_id : NULL,
		"pdb_age", *module->pdb_id ? json_integer(module->pdb_age) : json_null(),
		"pdb_path", module->pdb_path,
		"runtime_instance", (json_int_t)module->runtime_instance,
		"load_ns", time_or_null(module->load_ns),
		"unload_ns", time_or_null(module->unload_ns));
}

static json_t *loss_json(const struct ilmap *map, size_t index)
{
	const struct ilmap_loss *loss = ilmap_loss_at(map, index);
	return json_pack("{so so sI sI so}",
		"pid", number_or_null(loss->pid, ILMAP_NONE),
		"thread", loss->thread == UINT64_MAX ? json_null() : hex(loss->thread),
		"from_ns", (json_int_t)loss->from_ns,
		"to_ns", (json_int_t)loss->to_ns,
		"count", number_or_null(loss->count, 0));
}
// clang-format on

static json_t *diagnostic_json(const struct ilmap *map, size_t index)
{
	const struct ilmap_diagnostic *diagnostic = ilmap_diagnostic_at(map, index);
	return json_pack("{ss ss}", "code", diagnostic->code, "message", diagnostic->message);
}

static void write_list(struct writer *w, const char *key, const struct ilmap *map, size_t count,
		       json_t *(*item_json)(const struct ilmap *map, size_t index))
{
	write_format(w, ",\n \"%s\":[", key);
	for (size_t i = 0; i < count; i++) {
		write_text(w, i ? ",\n  " : "\n  ");
		write_json_tree(w, item_json(map, i));
	}
	write_text(w, count ? "\n ]" : "]");
}

void dump_write_head(struct writer *w, const struct ilmap *map, bool filtered)
{
	write_text(w, "{\"schema\":\"" DUMP_SCHEMA "\",\n \"trace\":");
	write_json_tree(w, trace_json(ilmap_trace(map), filtered));
	write_list(w, "processes", map, ilmap_process_count(map), process_json);
	write_list(w, "modules", map, ilmap_module_count(map), module_json);
}

void dump_write_tail(struct writer *w, const struct ilmap *map)
{
	write_list(w, "losses", map, ilmap_loss_count(map), loss_json);
	write_list(w, "diagnostics", map, ilmap_diagnostic_count(map), diagnostic_json);
	write_text(w, "}\n");
}
