#include "consumer/profile/places.h"

#include "consumer/profile/names.h"

// What is worked out once for each method, since it has many addresses.
struct method_name {
	struct {
		const char *type, *name, *tier;
		uint64_t uncertain;
	} key;
	uint32_t text; // 0 until known.
	bool matches;
	UT_hash_handle hh;
};

bool report_add_frame(struct report *report, struct frame frame, const struct ilmap_line *source, uint32_t *ret)
{
	return intern(&report->frames, &frame, sizeof(frame), ret) &&
	       (*ret < report->sources.count || ARRAY_PUSH(&report->sources, source));
}

bool report_add_mark(struct report *report, enum frame_kind kind, const char *name, uint32_t *ret)
{
	struct frame frame = {.kind = kind, .il_offset = ILMAP_NONE};
	return intern_text(&report->texts, name, &frame.name) && report_add_frame(report, frame, NULL, ret);
}

// The pattern may name the method as the runtime does, or as the profile shows it.
static struct ilmap_error *match(const struct ilmap_frame *frame, char *shown, const char *pattern, bool *ret)
{
	struct ilmap_version method = {.type = frame->type, .name = frame->name};
	TRY(ilmap_version_matches(&method, pattern, ret));
	char *dot = strrchr(shown, '.');
	if (*ret || !dot)
		return NULL;
	*dot = '\0';
	method = (struct ilmap_version){.type = shown, .name = dot + 1};
	struct ilmap_error *err = ilmap_version_matches(&method, pattern, ret);
	*dot = '.';
	return err;
}

static struct ilmap_error *name_method(struct places *places, const struct ilmap_frame *frame,
				       struct method_name *method)
{
	struct report *report = places->report;
	struct arena *arena = &places->arena;
	char *name = (report->options.raw_names ? runtime_name : source_name)(arena, frame->type, frame->name);
	if (name && !frame->name && frame->token)
		name = arena_printf(arena, "%s0x%08x", name, frame->token);
	if (name && report->options.method)
		TRY(match(frame, name, report->options.method, &method->matches));
	if (name && method->key.tier)
		name = arena_printf(arena, "%s [%s]", name, method->key.tier);
	if (name && method->key.uncertain)
		name = arena_printf(arena, "%s [uncertain]", name);
	return intern_text(&report->texts, name, &method->text) ? NULL : error_no_memory();
}

static struct ilmap_error *add_frame(struct places *places, struct place *place, const struct ilmap_frame *from,
				     const char *tier, uint32_t *ret)
{
	struct report *report = places->report;
	struct method_name wanted = {.key = {from->type, from->name, tier, place->uncertain}};
	struct method_name *method = from->name ? HASH_GET_OR_ADD(places->names, wanted.key) : &wanted;
	if (!method)
		return error_no_memory();
	if (!method->text)
		TRY(name_method(places, from, method));
	place->matches |= method->matches;
	enum ilmap_profile_detail detail = report->options.detail;
	bool has_line = from->line.file && detail != ILMAP_PROFILE_BY_METHOD;
	bool has_offset = detail == ILMAP_PROFILE_BY_IL || (detail == ILMAP_PROFILE_BY_LINE && !has_line);
	struct frame frame = {.name = method->text,
			      .line = has_line ? from->line.line : 0,
			      .il_offset = has_offset ? from->il_offset : ILMAP_NONE,
			      .inlined = place->depth > 0};
	if ((has_line && !intern_text(&report->texts, from->line.file, &frame.file)) ||
	    !report_add_frame(report, frame, has_line ? &from->line : NULL, ret))
		return error_no_memory();
	return NULL;
}

static struct ilmap_error *set_frames(struct places *places, struct place *place,
				      const struct ilmap_version *version)
{
	const struct ilmap_span *span = place->span;
	// Each frame may bring a gap.
	uint32_t *frames = ARENA_NEW(&places->arena, uint32_t, 2 * (size_t)span->frame_count);
	if (!frames)
		return error_no_memory();
	place->frames = frames;
	place->throws = version->type && strcmp(version->type, "System.Runtime.EH") == 0;
	const char *tier = places->report->options.tiers ? ilmap_tier_name(version->tier) : NULL;
	for (uint32_t i = span->frame_count; i-- > 0; place->depth++) {
		if (span->frames[i].gap &&
		    !report_add_mark(places->report, FRAME_UNKNOWN, "[unknown inlined frames]",
				     &frames[place->depth++]))
			return error_no_memory();
		TRY(add_frame(places, place, &span->frames[i], tier, &frames[place->depth]));
	}
	return NULL;
}

// Code of another process that had the pid is no answer.
static struct ilmap_error *ask(struct places *places, struct place_key key, const int64_t *time,
			       struct ilmap_location *ret)
{
	struct ilmap_query query = {.address = key.address,
				    .time_ns = time ? *time : 0,
				    .pid = key.process->pid == ILMAP_NONE ? 0 : key.process->pid,
				    .flags = (time ? ILMAP_QUERY_TIME : 0u) |
					     (key.is_return_address ? ILMAP_QUERY_RETURN_ADDRESS : 0u)};
	struct ilmap_error *err = ilmap_resolve(places->report->options.resolver, &query, ret);
	if (err && err->code != ERROR_AMBIGUOUS)
		return err;
	if (err || (ret->span && ret->answer.version->module->process != key.process)) {
		ret->span = NULL;
		ret->answer.doubt = ILMAP_DOUBT_REUSED;
	}
	error_destroy(err);
	return NULL;
}

// Only such code gives up its address while its process lives.
static bool can_unload(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_DYNAMIC || version->module->collectible == ILMAP_YES ||
	       !ilmap_version_alive(version, INT64_MAX);
}

// Code with a known load, or alone at its address, keeps it until it is unloaded, unless that event may be
// missing. Any other answer holds for the instant only.
static int64_t end_of_validity(const struct ilmap *map, const struct place *place,
			       const struct ilmap_version *version, int64_t time)
{
	if (!place->span || place->uncertain || (place->reused && !(version->flags & ILMAP_VERSION_LOAD_KNOWN)))
		return time + 1;
	if (!can_unload(version))
		return INT64_MAX;
	int64_t end = ilmap_version_alive(version, INT64_MAX) ? INT64_MAX : version->unload_ns;
	if (ilmap_trace(map)->cut_ns != ILMAP_NO_TIME)
		end = MIN_OF(end, ilmap_trace(map)->cut_ns);
	return ilmap_loss_count(map) ? time + 1 : MAX_OF(end, time + 1);
}

static struct ilmap_error *refresh(struct places *places, struct place *place, int64_t time)
{
	struct ilmap_location found;
	TRY(ask(places, place->key, &time, &found));
	bool uncertain = found.span && found.answer.doubt != ILMAP_CERTAIN && can_unload(found.answer.version);
	bool changed = found.span != place->span || uncertain != place->uncertain;
	place->span = found.span;
	place->uncertain = uncertain;
	place->valid_until = end_of_validity(places->report->profile->map, place, found.answer.version, time);
	if (!changed)
		return NULL;
	place->depth = 0;
	place->matches = place->throws = false;
	return found.span ? set_frames(places, place, found.answer.version) : NULL;
}

// A question without a time tells whether the answer can depend on one.
static struct ilmap_error *add_place(struct places *places, struct place_key key, struct place **ret)
{
	struct ilmap_location found;
	TRY(ask(places, key, NULL, &found));
	struct place *place = ARENA_NEW(&places->arena, struct place, 1);
	if (!place)
		return error_no_memory();
	bool reused = found.answer.doubt == ILMAP_DOUBT_REUSED;
	*place = (struct place){
		.key = key, .reused = reused, .valid_until = found.span || reused ? INT64_MIN : INT64_MAX};
	HASH_ADD(hh, places->table, key, sizeof(key), place);
	*ret = place;
	return HASH_ADDED(place) ? NULL : error_no_memory();
}

struct ilmap_error *places_look_up(struct places *places, struct place_key key, int64_t time,
				   struct place **slot)
{
	struct place *place = HASH_GET(places->table, key);
	if (!place)
		TRY(add_place(places, key, &place));
	*slot = place;
	return time >= place->valid_until ? refresh(places, place, time) : NULL;
}

void places_deinit(struct places *places)
{
	HASH_CLEAR(hh, places->table);
	HASH_DESTROY(places->names, free);
	arena_deinit(&places->arena);
}
