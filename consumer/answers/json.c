// Answers as schemas/lookup.schema.json describes them.
#include <stdatomic.h>

#include "base/json.h"
#include "base/text.h"
#include "consumer/answers/format.h"

enum {
	TOKEN_DIGITS = 8
};

// The runs of an answer that depend on nothing but the version.
enum version_part {
	PART_PLACE,	// From "pid" to the key "native_offset".
	PART_METHOD,	// From "type" to the key "region".
	PART_OWN_FRAME, // The last frame, up to the key "il_offset".
	PART_COUNT,
};

struct version_json {
	size_t starts[PART_COUNT + 1];
	char text[];
};

static void write_optional(struct writer *w, uint32_t value)
{
	if (value == ILMAP_NONE)
		write_text(w, "null");
	else
		write_unsigned(w, value);
}

static void write_time(struct writer *w, int64_t time_ns)
{
	if (time_ns == ILMAP_NO_TIME)
		write_text(w, "null");
	else
		write_signed(w, time_ns);
}

static inline void write_member(struct writer *w, const char *key, const char *value)
{
	write_text(w, key);
	write_json_string(w, value);
}

static void write_frame_method(struct writer *w, const struct ilmap_frame *frame)
{
	const struct ilmap_module *module = frame->module;
	write_member(w, "{\"type\":", frame->type);
	write_member(w, ",\"name\":", frame->name);
	write_member(w, ",\"module\":", module && module->path ? path_base_name(module->path) : NULL);
	write_member(w, ",\"pdb_id\":", module && module->pdb_id[0] ? module->pdb_id : NULL);
	write_text(w, ",\"token\":");
	if (frame->token)
		write_json_hex(w, frame->token, TOKEN_DIGITS);
	else
		write_text(w, "null");
	write_text(w, ",\"il_offset\":");
}

static void write_line(struct writer *w, const struct ilmap_line *line)
{
	write_member(w, ",\"file\":", line->file);
	write_text(w, ",\"line\":");
	write_unsigned(w, line->line);
	write_text(w, ",\"column\":");
	write_unsigned(w, line->column);
	if (line->url)
		write_member(w, ",\"url\":", line->url);
}

static void write_frame_place(struct writer *w, const struct ilmap_frame *frame)
{
	write_optional(w, frame->il_offset);
	if (frame->line.file)
		write_line(w, &frame->line);
	else
		write_member(w,
			     ",\"file\":null,\"line\":null,\"no_line\":", ilmap_no_line_name(frame->no_line));
	if (frame->gap)
		write_text(w, ",\"gap\":true");
	write_text(w, "}");
}

static void write_method(struct writer *w, const struct ilmap_version *version, const char *type,
			 const char *name)
{
	write_member(w, ",\"type\":", type);
	write_member(w, ",\"name\":", name);
	write_member(w, ",\"signature\":", version->signature);
	write_member(w, ",\"kind\":", ilmap_kind_name(version->kind));
	write_member(w, ",\"tier\":", ilmap_tier_name(version->tier));
}

static void write_version_facts(struct writer *w, const struct ilmap_code *code)
{
	const struct ilmap_version *version = code->version;
	write_text(w, ",\"native_version\":");
	write_optional(w, version->native_version);
	write_text(w, ",\"il_version\":");
	write_optional(w, version->il_version);
	write_member(w, ",\"il_state\":", ilmap_il_state_name(code->il_state));
	if (code->table && code->table->from_image)
		write_text(w, ",\"map_source\":\"image\"");
	if (code->no_table)
		write_member(w, ",\"no_map\":", code->no_table);
	if (version->details && version->details->stub_target)
		write_member(w, ",\"stub_target\":", version->details->stub_target);
}

// The result lies in `w`; NULL means no memory.
static const struct version_json *compose_version(struct writer *w, const struct ilmap_location *location)
{
	const struct ilmap_version *version = location->answer.version;
	const struct ilmap_frame *frame = own_frame(location->span);
	struct version_json json = {0};
	w->bytes.count = 0;
	write_bytes(w, &json, sizeof(json));

	write_text(w, ",\"pid\":");
	write_optional(w, version->module->process->pid);
	write_text(w, ",\"start\":");
	write_json_hex(w, version->start, 1);
	write_text(w, ",\"native_offset\":");

	json.starts[PART_METHOD] = w->bytes.count - sizeof(json);
	write_method(w, version, version->type ?: frame->type, version->name ?: frame->name);
	write_version_facts(w, location->code);
	write_text(w, ",\"region\":\"");

	json.starts[PART_OWN_FRAME] = w->bytes.count - sizeof(json);
	write_frame_method(w, frame);

	json.starts[PART_COUNT] = w->bytes.count - sizeof(json);
	return w->failed ? NULL : memcpy(w->bytes.items, &json, sizeof(json));
}

static const struct version_json *version_json(struct answer_writer *w, const struct ilmap_location *location)
{
	uint32_t index = location->answer.version->index;
	if (index == ILMAP_NONE)
		return compose_version(&w->scratch, location);
	const struct version_json *json = atomic_load_explicit(&w->versions[index], memory_order_acquire);
	if (json || !(json = compose_version(&w->scratch, location)))
		return json;
	// Two threads may race to get here, and store equal texts.
	json = arena_copy(&w->arena, json, w->scratch.bytes.count);
	atomic_store_explicit(&w->versions[index], json, memory_order_release);
	return json;
}

static void write_part(struct writer *w, const struct version_json *json, enum version_part part)
{
	write_bytes(w, json->text + json->starts[part], json->starts[part + 1] - json->starts[part]);
}

static void write_candidate(struct writer *w, const struct ilmap_version *version)
{
	write_text(w, "{\"start\":");
	write_json_hex(w, version->start, 1);
	write_text(w, ",\"size\":");
	write_unsigned(w, version->size);
	write_method(w, version, version->type, version->name);
	write_text(w, ",\"load_ns\":");
	write_time(w, version->flags & ILMAP_VERSION_LOAD_KNOWN ? version->seen_ns : ILMAP_NO_TIME);
	write_text(w, ",\"unload_ns\":");
	write_time(w, version->unload_ns);
	write_text(w, "}");
}

static void write_doubt(struct writer *w, const struct ilmap_answer *answer)
{
	write_member(w, ",\"found\":true,\"certain\":false,\"reason\":", ilmap_doubt_name(answer->doubt));
	if (answer->doubt != ILMAP_DOUBT_REUSED)
		return;
	write_text(w, ",\"candidate_count\":");
	write_unsigned(w, answer->candidate_count);
	write_text(w, ",\"candidates\":[");
	for (size_t i = 0; i < MIN_OF(answer->candidate_count, (size_t)ILMAP_MAX_CANDIDATES); i++) {
		write_text(w, i ? "," : "");
		write_candidate(w, answer->candidates[i]);
	}
	write_text(w, "]");
}

static void write_found(struct writer *w, const struct version_json *json,
			const struct ilmap_location *location)
{
	const struct ilmap_answer *answer = &location->answer;
	if (answer->doubt == ILMAP_CERTAIN)
		write_text(w, ",\"found\":true,\"certain\":true");
	else
		write_doubt(w, answer);
	write_part(w, json, PART_PLACE);
	write_unsigned(w, answer->native_offset);
	write_part(w, json, PART_METHOD);
	write_text(w, ilmap_region_name(answer->region));
	write_text(w, "\",\"il_offset\":");
	write_optional(w, answer->il_offset);
	write_text(w, ",\"frames\":[");
	const struct ilmap_frame *own = own_frame(location->span);
	for (const struct ilmap_frame *inlined = location->span->frames; inlined < own; inlined++) {
		write_frame_method(w, inlined);
		write_frame_place(w, inlined);
		write_text(w, ",");
	}
	write_part(w, json, PART_OWN_FRAME);
	write_frame_place(w, own);
	write_text(w, "]}\n");
}

static void write_answer(struct answer_writer *w, uint64_t address, const struct ilmap_location *location)
{
	write_text(&w->out, "{\"address\":");
	write_json_hex(&w->out, address, 1);
	if (!location->answer.version) {
		write_text(&w->out, ",\"found\":false}\n");
		return;
	}
	const struct version_json *json = version_json(w, location);
	if (json)
		write_found(&w->out, json, location);
	else
		w->out.failed = true;
}

static void write_malformed(struct writer *w, const char *text, const char *problem)
{
	write_member(w, "{\"address\":null,\"found\":null,\"query\":", text);
	write_member(w, ",\"error\":", problem);
	write_text(w, "}\n");
}

static void write_ambiguous(struct writer *w, uint64_t address, const char *message)
{
	write_text(w, "{\"address\":");
	write_json_hex(w, address, 1);
	write_member(w, ",\"found\":null,\"error\":", message);
	write_text(w, "}\n");
}

const struct answer_format json_answers = {write_answer, write_malformed, write_ambiguous};
