#include "consumer/tables/join/bodies.h"

#include <utlist.h>

#include "consumer/tables/index.h"
#include "consumer/tables/join/modules.h"
#include "consumer/tables/join/versions.h"

// An exit unloads everything in one go, so a longer pause ends a burst.
enum {
	BURST_PAUSE_NS = 100000000
};

enum {
	CODE_ALIGNMENT = 16
};

// Ranges that overlap compare equal. Precompiled bodies go by start and method instead: nothing displaces them,
// and a compiler may fold several methods into one.
static inline int compare_bodies(const struct body *a, const struct body *b)
{
	if (a->precompiled != b->precompiled)
		return a->precompiled ? -1 : 1;
	if (a->precompiled && a->start != b->start)
		return COMPARE(a->start, b->start);
	// A symbol has no method id, and fits any.
	if (a->precompiled)
		return a->last && b->last ? COMPARE(a->last, b->last) : 0;
	return (a->start > b->last) - (a->last < b->start);
}

// The runtime hands out and frees addresses mostly in sequence, which a splay tree follows in constant time.
SPLAY_PROTOTYPE(body_tree, body, links, compare_bodies) // NOLINT: the library's own code.
SPLAY_GENERATE(body_tree, body, links, compare_bodies)	// NOLINT: the library's own code.

// Most events name a start that an earlier one named, and so need no search.
static inline struct body **recent_body(struct join *join, uint64_t start)
{
	return &join->recent_bodies[start / CODE_ALIGNMENT % RECENT_BODIES];
}

static inline struct body *find_body(struct join *join, struct process_record *process, struct body *probe)
{
	struct body **recent = recent_body(join, probe->start), *body = *recent;
	if (body && body->version && compare_bodies(body, probe) == 0 &&
	    body->version->module->process == &process->process)
		return body;
	return *recent = SPLAY_FIND(body_tree, &process->bodies, probe);
}

static bool is_open(const struct body *body)
{
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a spare body has no version.
	return body->version->end == ILMAP_END_NONE;
}

static void link_to_module(struct body *body)
{
	DL_APPEND(module_record_of(body->version->module)->open_bodies, body);
}

static void unlink_from_module(struct body *body)
{
	// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the body is in the list.
	DL_DELETE(module_record_of(body->version->module)->open_bodies, body);
}

static void close_body(const struct join *join, struct body *body, int64_t time, enum ilmap_end end)
{
	unlink_from_module(body);
	body->version->unload_ns = time;
	body->version->end = (uint8_t)end;
	announce(join, ILMAP_CHANGE_UNLOAD, body->version);
}

// Says whether an unload belongs to the process's burst, and starts a new burst if it should.
static bool join_burst(const struct event *event, bool dynamic)
{
	struct process_record *process = event->process;
	struct unload_burst *burst = &process->burst;
	const struct record *record = event->record;
	// The finalizer frees dynamic methods at any time, also beside an exit.
	bool same_thread = burst->thread == record->thread && (!dynamic || record->thread != RECORD_NO_THREAD);
	if (process->exiting)
		return same_thread || !dynamic;
	bool paused = record->time - burst->last_ns > BURST_PAUSE_NS;
	if (!same_thread && dynamic && burst->beyond_dynamic && !paused)
		return false;
	if (!same_thread || paused) {
		burst->thread = record->thread;
		burst->first_ns = record->time;
		burst->beyond_dynamic = false;
		burst->versions.count = 0;
	}
	burst->last_ns = record->time;
	burst->beyond_dynamic |= !dynamic;
	return true;
}

static struct ilmap_error *unload_body(const struct join *join, const struct event *event, struct body *body,
				       enum ilmap_end end)
{
	struct process_record *process = event->process;
	bool in_burst = join_burst(event, end == ILMAP_END_UNLOAD && version_is_dynamic(body->version));
	close_body(join, body, event->record->time, in_burst && process->exiting ? ILMAP_END_EXIT : end);
	if (in_burst && !process->exiting && !ARRAY_PUSH(&process->burst.versions, body->version))
		return error_no_memory();
	return NULL;
}

static void begin_exit(struct process_record *process, int64_t time)
{
	if (process->exiting)
		return;
	struct unload_burst *burst = &process->burst;
	bool exit_began_burst = burst->beyond_dynamic && time - burst->last_ns <= BURST_PAUSE_NS;
	process->exiting = true;
	process->process.exit_ns = exit_began_burst ? burst->first_ns : time;
	ARRAY_FOREACH (version, &burst->versions) {
		if (exit_began_burst && (*version)->end != ILMAP_END_NONE)
			(*version)->end = ILMAP_END_EXIT;
	}
	array_deinit(&burst->versions);
}

// An entry point or a symbol, which the method event of the same code completes.
static bool is_sketch(const struct ilmap_version *version)
{
	return (version->flags & ILMAP_VERSION_ENTRY_ONLY) ||
	       (!version->method_id && version->native_version == ILMAP_NONE);
}

static bool is_same_code(const struct body *body, const struct body *probe, const struct clr_method *method,
			 const struct module_record *module)
{
	const struct ilmap_version *version = body->version;
	if (version->start != method->start)
		return false;
	if (is_sketch(version) || (!method->size && body->precompiled))
		return (is_open(body) || version->end == ILMAP_END_EXIT) &&
		       (body->precompiled || version->size == method->size);
	return version->method_id == method->method_id && version->size == method->size &&
	       version->module == &module->module &&
	       (!body->name_hash || !probe->name_hash || body->name_hash == probe->name_hash);
}

// For an event that describes the same code as a body: whether it is also about the same lifetime.
static bool is_same_lifetime(const struct join *join, const struct event *event, const struct body *body)
{
	const struct ilmap_version *version = body->version;
	bool dynamic = version_is_dynamic(version);
	// When two threads compile one method, the loser reports the winner's code again.
	if (event->occasion == CLR_LOAD)
		return is_open(body) && !(dynamic && lost_since(join, version->seen_ns));
	if (is_open(body) || !dynamic || version->end != ILMAP_END_UNLOAD)
		return true;
	// Dynamic methods come back at the same place with the same id and name, but not without a load.
	return is_rundown(event->occasion) && event->process->process.loads_recorded &&
	       !lost_since(join, version->unload_ns);
}

static void displace(struct join *join, const struct event *event, struct body *body)
{
	if (is_open(body))
		close_body(join, body, event->record->time, ILMAP_END_REPLACED);
	else if (body->version->end == ILMAP_END_EXIT)
		body->version->end = ILMAP_END_UNLOAD;
}

static struct body *new_body(struct join *join, const struct body *model)
{
	struct body *body = join->spare_bodies;
	if (body)
		join->spare_bodies = body->next;
	else if (!(body = slab_alloc(&join->body_slab, &join->map->code, sizeof(*body))))
		return NULL;
	*body = *model;
	return body;
}

// Gives the probe's range to its version. `found` is a body that overlaps it, or NULL.
static struct body *take_range(struct join *join, const struct event *event, const struct body *probe,
			       struct body *found)
{
	struct body_tree *tree = &event->process->bodies;
	if (found && (found->precompiled || (found->start <= probe->start && probe->last <= found->last))) {
		displace(join, event, found);
		found->start = probe->start;
		found->last = probe->last;
		found->version = probe->version;
		found->name_hash = probe->name_hash;
		found->awaits_module = false;
		return found;
	}
	struct body *body = new_body(join, probe);
	while (body && (found = SPLAY_INSERT(body_tree, tree, body))) {
		displace(join, event, found);
		SPLAY_REMOVE(body_tree, tree, found);
		found->version = NULL;
		LL_PREPEND(join->spare_bodies, found);
	}
	*recent_body(join, probe->start) = body;
	return body;
}

static struct ilmap_error *meet_again(struct join *join, const struct event *event, struct body *body,
				      const struct clr_method *method)
{
	struct ilmap_version *version = body->version;
	bool revived = !is_open(body) && is_rundown(event->occasion) && !event->process->ended;
	if (revived) {
		version->unload_ns = ILMAP_NO_TIME;
		version->end = ILMAP_END_NONE;
		link_to_module(body);
	}
	if (!method->size)
		return NULL;
	TRY(version_learn(join, version, method));
	if (revived)
		announce(join, ILMAP_CHANGE_REVIVE, version);
	return NULL;
}

static struct body probe_for(const struct clr_method *method)
{
	struct body probe = {.start = method->start,
			     .precompiled = method_kind(method) == ILMAP_KIND_PRECOMPILED};
	uint64_t extent = MIN_OF((uint64_t)MAX_OF(method->size, 1U) - 1, UINT64_MAX - method->start);
	probe.last = probe.precompiled ? method->method_id : method->start + extent;
	if (method->name.bytes)
		probe.name_hash =
			(uint32_t)hash_bytes(method->name.bytes, method->name.length * sizeof(uint16_t)) | 1;
	return probe;
}

struct ilmap_error *bodies_apply(struct join *join, const struct event *event, const struct clr_method *method,
				 struct ilmap_version **ret)
{
	struct module_record *module = module_for(join, event, method->instance, method->module_id);
	if (!module)
		return error_no_memory();
	struct body probe = probe_for(method), *body = find_body(join, event->process, &probe);
	bool same_code = body && is_same_code(body, &probe, method, module);
	if (same_code && is_sketch(body->version) && method->size && method->method_id) {
		index_reset(join->map->index);
		body->name_hash = 0;
		body->last = probe.last;
		if (is_open(body))
			unlink_from_module(body);
		version_complete(body->version, event, method, module);
		if (is_open(body))
			link_to_module(body);
	}
	if (same_code && is_same_lifetime(join, event, body)) {
		body->name_hash = MAX_OF(body->name_hash, probe.name_hash);
		TRY(meet_again(join, event, body, method));
	} else {
		TRY(version_create(join, event, method, module, &probe.version));
		if (!(body = take_range(join, event, &probe, body)))
			return error_no_memory();
		link_to_module(body);
		announce(join, ILMAP_CHANGE_LOAD, body->version);
	}
	body->awaits_module |= is_rundown(event->occasion);
	*ret = body->version;
	return event->occasion == CLR_UNLOAD && is_open(body) ? unload_body(join, event, body, ILMAP_END_UNLOAD)
							      : NULL;
}

bool bodies_has_code_at(struct join *join, struct process_record *process, const struct clr_method *method)
{
	struct body probe = probe_for(method);
	const struct body *body = find_body(join, process, &probe);
	return body && body->start == method->start && body->version->size == method->size;
}

struct ilmap_error *bodies_unload_module(struct join *join, const struct event *event,
					 struct module_record *module, bool exits)
{
	join_burst(event, false);
	if (exits)
		begin_exit(event->process, event->record->time);
	while (module->open_bodies)
		TRY(unload_body(join, event, module->open_bodies, ILMAP_END_MODULE_UNLOAD));
	return NULL;
}

void bodies_change_module(struct join *join, const struct event *event, struct module_record *former,
			  struct module_record *successor)
{
	if (former->module.unload_ns == ILMAP_NO_TIME)
		former->module.unload_ns = event->record->time;
	while (former->open_bodies) {
		struct body *body = former->open_bodies;
		// A rundown lists a module's methods before the module.
		if (is_rundown(event->occasion) && body->awaits_module) {
			body->awaits_module = false;
			unlink_from_module(body);
			body->version->module = &successor->module;
			link_to_module(body);
		} else {
			close_body(join, body, event->record->time, ILMAP_END_REPLACED);
		}
	}
}

void bodies_end_process(struct join *join, struct process_record *process, int64_t time)
{
	if (process->ended)
		return;
	begin_exit(process, time);
	process->ended = true;
	struct body *body;
	SPLAY_FOREACH (body, body_tree, &process->bodies) {
		if (is_open(body))
			close_body(join, body, time, ILMAP_END_EXIT);
	}
}

struct ilmap_error *bodies_move(struct join *join, struct process_record *process,
				struct ilmap_version *const *moved)
{
	ARRAY_KEEP_IF(&process->burst.versions, version, (*version = moved[(*version)->index]));
	memset((void *)join->recent_bodies, 0, sizeof(join->recent_bodies));
	struct body_tree old_tree = process->bodies;
	SPLAY_INIT(&process->bodies);
	struct body *old;
	SPLAY_FOREACH (old, body_tree, &old_tree) {
		if (!moved[old->version->index])
			continue;
		struct body *body = new_body(join, old);
		if (!body)
			return error_no_memory();
		body->version = moved[old->version->index];
		SPLAY_INSERT(body_tree, &process->bodies, body);
		if (is_open(body))
			link_to_module(body);
	}
	return NULL;
}
