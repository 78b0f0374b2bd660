#include "consumer/profile/samples.h"

#include "base/binary.h"
#include "consumer/input/open.h"
#include "consumer/options.h"
#include "parsers/clr/sampled.h"
#include "parsers/system.h"

static struct ilmap_error *intern_stack(struct event_tap *tap, const uint64_t *frames, size_t count,
					uint32_t *ret)
{
	struct ilmap_profile *profile = CONTAINER_OF(tap, struct ilmap_profile, tap);
	if (!intern(&profile->stacks, frames, count * sizeof(*frames), ret))
		return error_no_memory();
	++*ret;
	return NULL;
}

static bool find_thread(struct ilmap_profile *profile, const struct ilmap_process *process,
			const struct record *record, uint32_t *ret)
{
	struct thread thread = {.id = record->thread, .pid = process->pid, .process = (uintptr_t)process};
	return intern(&profile->threads, &thread, sizeof(thread), ret) &&
	       (*ret < profile->waits.count || ARRAY_PUSH(&profile->waits, (struct open_wait){0}));
}

static bool log_sample(struct ilmap_profile *profile, const struct sample *sample)
{
	write_varint(&profile->log, (uint64_t)sample->time - (uint64_t)profile->last_time);
	write_varint(&profile->log, sample->site);
	write_varint(&profile->log, sample->thread);
	profile->last_time = sample->time;
	bool has_amount = profile->event == ILMAP_PROFILE_ALLOC || profile->event == ILMAP_PROFILE_CONTENTION;
	return !profile->log.failed && (!has_amount || ARRAY_PUSH(&profile->amounts, sample->amount));
}

static void end_wait(struct ilmap_profile *profile, struct open_wait *wait, int64_t time, uint64_t duration)
{
	if (wait->sample)
		profile->amounts.items[wait->sample - 1] =
			duration ? duration : (uint64_t)MAX_OF(time - wait->since, 0);
	wait->sample = 0;
}

static enum origin decode(const struct record *record, struct utf16 *type, uint64_t *amount)
{
	struct cursor payload = cursor_over(record->payload, record->size);
	if (record->provider == PROVIDER_SYSTEM)
		return ORIGIN_KERNEL_SAMPLE;
	if (record->provider == PROVIDER_SAMPLER)
		return thread_sample_is_external(payload) ? ORIGIN_EXTERNAL_SAMPLE : ORIGIN_MANAGED_SAMPLE;
	bool random = record->id == RUNTIME_ALLOCATION_SAMPLED;
	if (random || record->id == RUNTIME_ALLOCATION_TICK) {
		struct allocation allocation = random ? allocation_sampled_decode(payload, record->pointer_size)
						      : allocation_tick_decode(payload, record->pointer_size);
		*type = allocation.type;
		*amount = allocation.bytes;
	} else if (record->id == RUNTIME_EXCEPTION_THROWN) {
		*type = exception_type_decode(payload);
	}
	return random ? ORIGIN_RANDOM_ALLOCATION : ORIGIN_EVENT;
}

static struct ilmap_error *take_event(struct event_tap *tap, const struct ilmap_process *process,
				      const struct record *record)
{
	struct ilmap_profile *profile = CONTAINER_OF(tap, struct ilmap_profile, tap);
	if (profile->pid && process->pid != profile->pid)
		return NULL;
	struct sample sample = {.time = record->time};
	if (!find_thread(profile, process, record, &sample.thread))
		return error_no_memory();
	struct open_wait *wait = &profile->waits.items[sample.thread];
	if (profile->event == ILMAP_PROFILE_CONTENTION && record->id == RUNTIME_CONTENTION_STOP) {
		end_wait(profile, wait, record->time,
			 contention_duration_decode(cursor_over(record->payload, record->size)));
		return NULL;
	}
	wait->sample = 0;
	if (record->time < profile->from_ns || record->time >= profile->to_ns) {
		profile->out_of_range++;
		return NULL;
	}
	struct utf16 type = {0};
	struct site site = {.process = process, .stack = record->stack};
	site.origin = decode(record, &type, &sample.amount) & 0xfu;
	// The empty type is number 0.
	if ((type.length && !intern(&profile->types, type.bytes, type.length * sizeof(uint16_t), &site.type)) ||
	    !intern(&profile->sites, &site, sizeof(site), &sample.site) || !log_sample(profile, &sample))
		return error_no_memory();
	profile->by_origin[site.origin]++;
	if (profile->event == ILMAP_PROFILE_CONTENTION)
		*wait = (struct open_wait){.sample = profile->amounts.count, .since = record->time};
	return NULL;
}

static bool want_event(struct event_filter *filter, enum ilmap_profile_event event)
{
	bool *runtime = filter->wanted[PROVIDER_RUNTIME];
	switch (event) {
	case ILMAP_PROFILE_SAMPLES:
		filter->wanted[PROVIDER_SAMPLER][SAMPLER_THREAD_SAMPLE] = true;
		return filter->wanted[PROVIDER_SYSTEM][SYSTEM_CPU_SAMPLE] = true;
	case ILMAP_PROFILE_ALLOC:
		return runtime[RUNTIME_ALLOCATION_TICK] = runtime[RUNTIME_ALLOCATION_SAMPLED] = true;
	case ILMAP_PROFILE_EXCEPTION:
		return runtime[RUNTIME_EXCEPTION_THROWN] = true;
	case ILMAP_PROFILE_CONTENTION:
		return runtime[RUNTIME_CONTENTION_START] = runtime[RUNTIME_CONTENTION_STOP] = true;
	}
	return false;
}

// A wait that never ends, as in a deadlock, has lasted to the end of the trace, unless its end may be lost.
static void end_open_waits(struct ilmap_profile *profile)
{
	if (ilmap_loss_count(profile->map))
		return;
	ARRAY_FOREACH (wait, &profile->waits)
		end_wait(profile, wait, ilmap_trace(profile->map)->end_ns, 0);
}

DEFINE_GUARD(struct ilmap_profile, ilmap_profile_close)

static struct ilmap_error *profile_open(const char *path, int fd, const struct ilmap_profile_options *given,
					struct ilmap_profile **ret)
{
	struct ilmap_profile_options options = OPTIONS_FROM(struct ilmap_profile_options, given);
	CLEANUP(ilmap_profile_closep) struct ilmap_profile *profile = calloc(1, sizeof(*profile));
	uint32_t empty;
	if (!profile || !intern(&profile->types, NULL, 0, &empty))
		return error_no_memory();
	if (!want_event(&profile->tap.wanted, options.event))
		return error_new(ERROR_ARGUMENT, "there is no event %d to profile", options.event);
	profile->tap.intern_stack = intern_stack;
	profile->tap.event = take_event;
	profile->event = options.event;
	profile->from_ns = options.has_range ? options.from_ns : INT64_MIN;
	profile->to_ns = options.has_range ? options.to_ns : INT64_MAX;
	profile->pid = OPTIONS_FROM(struct ilmap_open_options, options.open).pid;
	TRY(open_tapped(path, fd, options.open, &profile->tap, &profile->map));
	end_open_waits(profile);
	*ret = TAKE(profile);
	return NULL;
}

struct ilmap_error *ilmap_profile_open(const char *path, const struct ilmap_profile_options *options,
				       struct ilmap_profile **ret)
{
	return profile_open(path, -1, options, ret);
}

struct ilmap_error *ilmap_profile_open_fd(int fd, const struct ilmap_profile_options *options,
					  struct ilmap_profile **ret)
{
	return profile_open(NULL, fd, options, ret);
}

const struct ilmap *ilmap_profile_tables(const struct ilmap_profile *profile)
{
	return profile->map;
}

void ilmap_profile_close(struct ilmap_profile *profile)
{
	if (!profile)
		return;
	ilmap_close(profile->map);
	interner_deinit(&profile->stacks);
	interner_deinit(&profile->types);
	interner_deinit(&profile->sites);
	interner_deinit(&profile->threads);
	writer_deinit(&profile->log);
	array_deinit(&profile->amounts);
	array_deinit(&profile->waits);
	free(profile);
}
