// Plays the samples back in time order, and resolves a site again only when some code in its stack has gone.
#include "base/text.h"
#include "consumer/profile/places.h"

enum {
	EVENTPIPE_MAX_DEPTH = 100,
	// Above what any recorder walks. A stack is resolved again whenever its code changes, so its depth
	// multiplies.
	MAX_DEPTH = 1024,
	LEFT_OUT = UINT32_MAX,
};

struct site_state {
	int64_t valid_until;
	uint32_t stack; // Or LEFT_OUT.
};

struct resolution {
	struct places places;
	struct report *report;
	struct site_state *sites;
	bool several_processes, from_eventpipe;
	ARRAY(uint32_t) frames; // Of the stack in the making.
};

static bool push_mark(struct resolution *r, enum frame_kind kind, const char *name)
{
	uint32_t id;
	if (!report_add_mark(r->report, kind, name, &id))
		return false;
	bool repeated = kind == FRAME_NATIVE && r->frames.count && r->frames.items[r->frames.count - 1] == id;
	return repeated || ARRAY_PUSH(&r->frames, id);
}

// EventPipe walks managed frames only, so each one that is unknown is a method. Other stacks are mostly native.
static bool push_unknown(struct resolution *r, const struct site *site, uint64_t address)
{
	if (site->origin == ORIGIN_KERNEL_SAMPLE || !r->from_eventpipe)
		return push_mark(r, FRAME_NATIVE, address > INT64_MAX ? "[kernel]" : "[native or unknown]");
	struct report *report = r->report;
	struct frame frame = {.address = report->options.detail == ILMAP_PROFILE_BY_METHOD ? 0 : address,
			      .kind = FRAME_UNKNOWN,
			      .il_offset = ILMAP_NONE};
	uint32_t id;
	return intern_text(&report->texts, "[unknown]", &frame.name) &&
	       report_add_frame(report, frame, NULL, &id) && ARRAY_PUSH(&r->frames, id);
}

static bool push_roots(struct resolution *r, const struct site *site, size_t depth)
{
	const struct ilmap_process *process = site->process;
	if (r->several_processes) {
		char *name = arena_printf(&r->report->arena, "[%s %d]",
					  process->name ? process->name : "process", (int)process->pid);
		if (!push_mark(r, FRAME_ROOT, name))
			return false;
		arena_trim(&r->report->arena, name);
	}
	if (depth > MAX_DEPTH ||
	    (depth == EVENTPIPE_MAX_DEPTH && r->from_eventpipe && site->origin != ORIGIN_KERNEL_SAMPLE))
		return push_mark(r, FRAME_ROOT, "[truncated stack]");
	return depth || push_mark(r, FRAME_UNKNOWN, "[no stack]");
}

static bool push_label(struct resolution *r, const struct site *site)
{
	const struct interner *types = &r->report->profile->types;
	if (site->origin == ORIGIN_EXTERNAL_SAMPLE && r->report->tells_external)
		return push_mark(r, FRAME_EXTERNAL, "[external]");
	if (!site->type)
		return true;
	struct utf16 type = {interned_at(types, site->type),
			     interned_size(types, site->type) / sizeof(uint16_t)};
	return push_mark(r, FRAME_TYPE, text_from_utf16(&r->report->arena, type));
}

// A sample's first address is the instruction that was interrupted, as is the first in user space under the
// kernel's. Any other follows a call.
static bool follows_call(const struct site *site, const uint64_t *addresses, size_t index)
{
	if (index == 0)
		return site->origin != ORIGIN_MANAGED_SAMPLE && site->origin != ORIGIN_KERNEL_SAMPLE;
	return addresses[index] > INT64_MAX || addresses[index - 1] <= INT64_MAX;
}

static struct ilmap_error *resolve_site(struct resolution *r, const struct site *site, int64_t time,
					struct site_state *ret)
{
	struct report *report = r->report;
	const struct ilmap_profile *profile = report->profile;
	const uint64_t *addresses = site->stack ? interned_at(&profile->stacks, site->stack - 1u) : NULL;
	size_t depth = addresses ? interned_size(&profile->stacks, site->stack - 1u) / sizeof(*addresses) : 0;
	r->frames.count = 0;
	if (!push_roots(r, site, depth))
		return error_no_memory();
	*ret = (struct site_state){.valid_until = INT64_MAX, .stack = LEFT_OUT};
	bool wanted = !report->options.method;
	size_t thrower_end = 0;
	for (size_t i = MIN_OF(depth, (size_t)MAX_DEPTH); i-- > 0;) {
		struct place_key key = {addresses[i], site->process, follows_call(site, addresses, i)};
		const struct place *place;
		TRY(places_find(&r->places, key, time, &place));
		if (!(place->depth ? ARRAY_APPEND(&r->frames, place->frames, place->depth)
				   : push_unknown(r, site, addresses[i])))
			return error_no_memory();
		ret->valid_until = MIN_OF(ret->valid_until, place->valid_until);
		wanted |= place->matches;
		thrower_end = place->throws ? thrower_end : r->frames.count;
	}
	// From .NET 9 the runtime dispatches exceptions in managed code, which would top every stack.
	if (profile->event == ILMAP_PROFILE_EXCEPTION && thrower_end)
		r->frames.count = thrower_end;
	if (wanted &&
	    (!push_label(r, site) ||
	     !intern(&report->stacks, r->frames.items, r->frames.count * sizeof(uint32_t), &ret->stack) ||
	     (ret->stack == report->totals.count && !ARRAY_PUSH(&report->totals, (struct totals){0}))))
		return error_no_memory();
	return NULL;
}

static void add_to(struct totals *totals, uint64_t amount)
{
	totals->count++;
	totals->amount = weight_sum(totals->amount, amount);
}

// False means no memory.
static bool count_sample(struct report *report, const struct sample *sample, uint32_t stack)
{
	if (!report->all.count)
		report->first_ns = sample->time;
	report->last_ns = sample->time;
	add_to(&report->all, sample->amount);
	add_to(&report->totals.items[stack], sample->amount);
	if (!report->timelines)
		return true;
	struct timeline *timeline = &report->timelines[sample->thread];
	if ((!timeline->count || timeline->items[timeline->count - 1].stack != stack) &&
	    !ARRAY_PUSH(timeline, (struct run){.stack = stack}))
		return false;
	struct run *run = &timeline->items[timeline->count - 1];
	run->weight = weight_sum(run->weight, report->by_amount ? sample->amount : 1);
	return true;
}

static void survey_sites(struct resolution *r)
{
	const struct ilmap_profile *profile = r->report->profile;
	bool on_dotnet_9 = false;
	for (uint32_t i = 0; i < interned_count(&profile->sites); i++) {
		const struct site *site = interned_at(&profile->sites, i),
				  *first = interned_at(&profile->sites, 0);
		bool superseded = site->origin == ORIGIN_EVENT && profile->by_origin[ORIGIN_RANDOM_ALLOCATION];
		r->sites[i] = (struct site_state){.valid_until = superseded ? INT64_MAX : INT64_MIN,
						  .stack = LEFT_OUT};
		r->several_processes |= site->process != first->process;
		on_dotnet_9 |= site->process->runtime && text_starts_with(site->process->runtime, "CoreCLR 9.");
	}
	r->report->tells_external = !on_dotnet_9 || profile->by_origin[ORIGIN_MANAGED_SAMPLE] ||
				    !profile->by_origin[ORIGIN_EXTERNAL_SAMPLE];
	const struct ilmap_trace *trace = ilmap_trace(profile->map);
	r->from_eventpipe = strcmp(trace->format, "nettrace") == 0 || strcmp(trace->format, "netperf") == 0;
}

static struct ilmap_error *play_back(struct resolution *r)
{
	struct report *report = r->report;
	const struct ilmap_profile *profile = report->profile;
	uint32_t empty;
	if (!(r->sites = ARENA_NEW(&r->places.arena, struct site_state, interned_count(&profile->sites))) ||
	    !intern_text(&report->texts, "", &empty))
		return error_no_memory();
	if (report->options.format == ILMAP_PROFILE_SPEEDSCOPE &&
	    !(report->timelines = calloc(interned_count(&profile->threads), sizeof(*report->timelines))))
		return error_no_memory();
	survey_sites(r);
	struct sample_reader reader = {.log = cursor_over(profile->log.bytes.items, profile->log.bytes.count)};
	for (const struct sample *sample = &reader.sample; sample_next(profile, &reader);) {
		struct site_state *state = &r->sites[sample->site];
		if (sample->time >= state->valid_until)
			TRY(resolve_site(r, interned_at(&profile->sites, sample->site), sample->time, state));
		if (state->stack != LEFT_OUT && !count_sample(report, sample, state->stack))
			return error_no_memory();
	}
	return NULL;
}

struct ilmap_error *report_resolve(struct report *report)
{
	if (!report->profile->log.bytes.count)
		return NULL;
	struct resolution *r = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory();
	r->report = r->places.report = report;
	struct ilmap_error *err = play_back(r);
	places_deinit(&r->places);
	array_deinit(&r->frames);
	free(r);
	return err;
}
