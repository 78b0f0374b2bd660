#include "consumer/profile/places.h"

#include "consumer/profile/names.h"
#include "consumer/symbols/frames/resolver.h"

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

// The version is NULL if no method is there.
struct finding {
	struct ilmap_location location;
	struct ilmap_frame only_frame; // Stands in where there is no span.
};

static struct ilmap_error *set_frames(struct places *places, struct place *place, const struct finding *found)
{
	const struct ilmap_version *version = place->version;
	const struct ilmap_span *span = found->location.span;
	const struct ilmap_frame *from = span ? span->frames : &found->only_frame;
	size_t count = span ? span->frame_count : 1;
	// Each frame may bring a gap.
	uint32_t *frames = ARENA_NEW(&places->arena, uint32_t, 2 * count);
	if (!frames)
		return error_no_memory();
	place->frames = frames;
	place->throws = version->type && strcmp(version->type, "System.Runtime.EH") == 0;
	const char *tier = places->report->options.tiers ? ilmap_tier_name(version->tier) : NULL;
	for (size_t i = count; i-- > 0; place->depth++) {
		if (from[i].gap && !report_add_mark(places->report, FRAME_UNKNOWN, "[unknown inlined frames]",
						    &frames[place->depth++]))
			return error_no_memory();
		TRY(add_frame(places, place, &from[i], tier, &frames[place->depth]));
	}
	return NULL;
}

// Most of a profile is library code without a PDB, for which resolving a whole method would only cost time.
static struct ilmap_error *trace_says_all(const struct ilmap_resolver *resolver,
					  const struct ilmap_version *version, bool *ret)
{
	*ret = version && version->type && version->name && version->kind != ILMAP_KIND_PRECOMPILED &&
	       !version->details;
	if (!*ret || !resolver->symbols || version->kind != ILMAP_KIND_JIT)
		return NULL;
	enum ilmap_no_line no_line;
	const char *detail;
	TRY(ilmap_symbols_status(resolver->symbols, version->module, &no_line, &detail));
	*ret = no_line != ILMAP_HAS_LINE;
	return NULL;
}

static struct ilmap_error *resolve(struct ilmap_resolver *resolver, const struct ilmap_query *query,
				   struct finding *ret)
{
	struct ilmap_answer *answer = &ret->location.answer;
	bool enough;
	TRY(ilmap_lookup(resolver->map, query, answer));
	TRY(trace_says_all(resolver, answer->version, &enough));
	if (!enough)
		return ilmap_resolve(resolver, query, &ret->location);
	ret->location.span = NULL;
	ret->only_frame = (struct ilmap_frame){
		.type = answer->version->type, .name = answer->version->name, .il_offset = answer->il_offset};
	return NULL;
}

// Code of another process that had the pid is no answer.
static struct ilmap_error *ask(struct places *places, struct place_key key, const int64_t *time,
			       struct finding *ret)
{
	struct ilmap_query query = {.address = key.address,
				    .time_ns = time ? *time : 0,
				    .pid = key.process->pid == ILMAP_NONE ? 0 : key.process->pid,
				    .flags = (time ? ILMAP_QUERY_TIME : 0u) |
					     (key.is_return_address ? ILMAP_QUERY_RETURN_ADDRESS : 0u)};
	struct ilmap_answer *answer = &ret->location.answer;
	struct ilmap_error *err = resolve(places->report->options.resolver, &query, ret);
	if (err && err->code != ERROR_AMBIGUOUS)
		return err;
	if (err || (answer->version && answer->version->module->process != key.process)) {
		answer->version = NULL;
		answer->doubt = ILMAP_DOUBT_REUSED;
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

// A question without a time tells whether the answer can depend on one.
static struct ilmap_error *count_owners(struct places *places, struct place *place)
{
	if (place->owners != OWNERS_UNKNOWN)
		return NULL;
	struct finding found;
	TRY(ask(places, place->key, NULL, &found));
	const struct ilmap_answer *answer = &found.location.answer;
	place->owners = answer->doubt == ILMAP_DOUBT_REUSED ? OWNERS_SEVERAL
			: answer->version		    ? OWNERS_ONE
							    : OWNERS_NONE;
	return NULL;
}

// Code with a known load, or alone at its address, keeps it until it is unloaded, unless that event may be
// missing. Any other answer holds for the instant only.
static struct ilmap_error *set_validity(struct places *places, struct place *place, int64_t time)
{
	const struct ilmap *map = places->report->profile->map;
	const struct ilmap_version *version = place->version;
	bool load_known = version && version->flags & ILMAP_VERSION_LOAD_KNOWN;
	if (!load_known)
		TRY(count_owners(places, place));
	int64_t end = INT64_MAX;
	if (!version) {
		end = place->owners == OWNERS_NONE ? INT64_MAX : time;
	} else if (place->uncertain || (!load_known && place->owners == OWNERS_SEVERAL)) {
		end = time;
	} else if (can_unload(version)) {
		end = ilmap_loss_count(map)			? time
		      : ilmap_version_alive(version, INT64_MAX) ? INT64_MAX
								: version->unload_ns;
		if (ilmap_trace(map)->cut_ns != ILMAP_NO_TIME)
			end = MIN_OF(end, ilmap_trace(map)->cut_ns);
	}
	place->valid_until = MAX_OF(end, time + 1);
	return NULL;
}

static struct ilmap_error *refresh(struct places *places, struct place *place, int64_t time)
{
	struct finding found;
	TRY(ask(places, place->key, &time, &found));
	const struct ilmap_version *version = found.location.answer.version;
	bool uncertain = version && found.location.answer.doubt != ILMAP_CERTAIN && can_unload(version);
	if (version != place->version || uncertain != place->uncertain) {
		place->version = version;
		place->uncertain = uncertain;
		place->depth = 0;
		place->matches = place->throws = false;
		if (version)
			TRY(set_frames(places, place, &found));
	}
	return set_validity(places, place, time);
}

struct ilmap_error *places_look_up(struct places *places, struct place_key key, int64_t time,
				   struct place **slot)
{
	struct place *place = HASH_GET(places->table, key);
	if (!place) {
		if (!(place = ARENA_NEW(&places->arena, struct place, 1)))
			return error_no_memory();
		*place = (struct place){.key = key, .valid_until = INT64_MIN};
		HASH_ADD(hh, places->table, key, sizeof(key), place);
		if (!HASH_ADDED(place))
			return error_no_memory();
	}
	*slot = place;
	return time >= place->valid_until ? refresh(places, place, time) : NULL;
}

void places_deinit(struct places *places)
{
	HASH_CLEAR(hh, places->table);
	HASH_DESTROY(places->names, free);
	arena_deinit(&places->arena);
}
