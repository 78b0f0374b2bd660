// `show --json`, as schemas/show.schema.json describes it.
#include "cli/json.h"

#include <inttypes.h>

#include "cli/show/show.h"

static json_t *frame_json(const struct ilmap_frame *frame)
{
	const struct ilmap_line *line = &frame->line;
	json_t *json = with(json_object(), "type", text_json(frame->type));
	json = with(json, "name", text_json(frame->name));
	json = with(json, "il_offset", number_json(frame->il_offset));
	json = with(json, "file", text_json(line->file));
	json = with(json, "line", number_json(line->file ? line->line : ILMAP_NONE));
	json = line->file ? with(json, "column", number_json(line->column))
			  : with(json, "no_line", text_json(ilmap_no_line_name(frame->no_line)));
	return frame->gap ? with(json, "gap", json_true()) : json;
}

static json_t *range_json(uint64_t base, const struct ilmap_span *range)
{
	json_t *frames = json_array();
	for (uint32_t i = 0; i < range->frame_count; i++)
		frames = append(frames, frame_json(&range->frames[i]));
	json_t *json = with(json_object(), "start", hex_json(base + range->start));
	json = with(json, "end", hex_json(base + range->end));
	json = with(json, "native_offset", count_json(range->start));
	json = with(json, "region", text_json(ilmap_region_name(range->region)));
	json = with(json, "il_offset", number_json(range->il_offset));
	return with(json, "frames", frames);
}

static json_t *version_json(const struct ilmap_code *code)
{
	const struct ilmap_version *version = code->version;
	const struct ilmap_frame *method = own_frame(code->spans);
	bool load_known = version->flags & ILMAP_VERSION_LOAD_KNOWN;
	json_t *json = with(json_object(), "pid", number_json(version->module->process->pid));
	json = with(json, "start", hex_json(version->start));
	json = with(json, "size", count_json(version->size));
	json = with(json, "module_path", text_json(version->module->path));
	json = with(json, "token", json_sprintf("0x%08" PRIx32, version->token));
	json = with(json, "type", text_json(method->type));
	json = with(json, "name", text_json(method->name));
	json = with(json, "signature", text_json(version->signature));
	json = with(json, "kind", text_json(ilmap_kind_name(version->kind)));
	json = with(json, "tier", text_json(ilmap_tier_name(version->tier)));
	json = with(json, "native_version", number_json(version->native_version));
	json = with(json, "il_version", number_json(version->il_version));
	json = with(json, "il_state", text_json(ilmap_il_state_name(code->il_state)));
	json = with(json, "load_ns", time_json(load_known ? version->seen_ns : ILMAP_NO_TIME));
	json = with(json, "unload_ns", time_json(version->unload_ns));
	return with(json, "map_status",
		    text_json(!code->table	    ? "none"
			      : code->table->capped ? "capped"
						    : "complete"));
}

enum exit_status print_listing_json(const struct listing *listing)
{
	json_t *ranges = json_array();
	for (size_t i = 0; i < listing->count; i++)
		ranges = append(ranges, range_json(listing->code->version->start, &listing->ranges[i]));
	json_t *json = with(version_json(listing->code), "inlined", json_boolean(listing->has_copy));
	return print_json(with(json, "ranges", ranges));
}
