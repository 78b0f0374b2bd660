#include "consumer/export/perf/schedule.h"

enum {
	NS_PER_SECOND = 1000000000,
	// No other file's mapping fits a smaller gap, so a run that spans it hides none.
	MIN_RUN_GAP = 4096,
	PLACE_ALIGNMENT = 16,
};

void schedule_deinit(struct schedule *schedule)
{
	array_deinit(&schedule->leases);
	array_deinit(&schedule->changes);
}

// Never 0 or UINT64_MAX, which mean "always".
static uint64_t perf_time(const struct ilmap_trace *trace, int64_t time_ns)
{
	__extension__ __int128 time =
		(__int128)trace->start_ticks * NS_PER_SECOND / trace->ticks_per_second + time_ns;
	return time < 1 ? 1 : time > INT64_MAX ? INT64_MAX : (uint64_t)time;
}

static struct lease lease_for_lifetime(const struct ilmap_trace *trace, const struct placement *placement)
{
	const struct ilmap_version *version = placement->version;
	return (struct lease){
		.start = placement->address,
		.end = placement_end(placement),
		.from = version->flags & ILMAP_VERSION_LOAD_KNOWN ? perf_time(trace, version->seen_ns) : 1,
		.until = version_was_freed(version) ? perf_time(trace, version->unload_ns) : UINT64_MAX,
	};
}

static struct ilmap_error *make_leases(struct subject *subject, struct schedule *schedule)
{
	struct placements *code = &subject->code;
	uint64_t reach = 0, spare = 0;
	ARRAY_FOREACH (placement, code)
		spare = MAX_OF(spare, placement_end(placement));
	for (size_t i = 0; i < code->count; i++) {
		struct placement *placement = &code->items[i];
		struct lease lease = lease_for_lifetime(ilmap_trace(subject->map), placement);
		struct lease *last = i ? &schedule->leases.items[schedule->leases.count - 1] : NULL;
		bool shared = lease.start < reach || (i + 1 < code->count && placement[1].address < lease.end);
		lease.reach = reach = MAX_OF(reach, lease.end);
		if (shared) {
			if (spare > INT64_MAX)
				return error_new(ERROR_FORMAT,
						 "the trace has code outside a process's addresses");
			placement->address = ALIGN_UP(spare, PLACE_ALIGNMENT);
			spare = placement_end(placement);
		} else if (lease.until == UINT64_MAX) {
			if (last && !last->from && lease.start - last->end < MIN_RUN_GAP) {
				last->reach = last->end = lease.end;
				continue;
			}
			lease.from = 0;
		}
		lease.address = placement->address;
		if (!ARRAY_PUSH(&schedule->leases, lease))
			return error_no_memory();
	}
	return placements_sort(code) ? NULL : error_no_memory();
}

// Code whose load the trace lacks can have come only after the earlier owners of its range had gone. Two ranges
// overlap where the start of one lies in the other, so it is enough to know when each start last fell free.
static bool bound_unknown_loads(struct schedule *schedule)
{
	CLEANUP(array_deinit) ARRAY(struct sort_item) starts = {0};
	CLEANUP(array_deinit) ARRAY(struct sort_item) by_end = {0};
	ARRAY_FOREACH (lease, &schedule->leases) {
		bool is_new = !starts.count || starts.items[starts.count - 1].key != lease->start;
		if (lease->from &&
		    (!ARRAY_PUSH(&by_end, (struct sort_item){.key = lease->until, .pointer = lease}) ||
		     (is_new && !ARRAY_PUSH(&starts, (struct sort_item){.key = lease->start}))))
			return false;
	}
	if (!sort_by_key(by_end.items, by_end.count))
		return false;
	ARRAY_FOREACH (item, &by_end) {
		struct lease *lease = item->pointer;
		bool is_unknown = lease->from == 1;
		size_t i = PARTITION_POINT(j, starts.count, starts.items[j].key < lease->start);
		for (; i < starts.count && starts.items[i].key < lease->end; i++) {
			if (is_unknown)
				lease->from = MAX_OF(lease->from, starts.items[i].value);
			starts.items[i].value = lease->until;
		}
	}
	return true;
}

// The sort is stable, so at one time an end comes before the beginning that takes its place.
static bool list_changes(struct schedule *schedule)
{
	for (unsigned begins = 0; begins <= 1; begins++) {
		for (size_t i = 0; i < schedule->leases.count; i++) {
			const struct lease *lease = &schedule->leases.items[i];
			struct sort_item change = {.key = begins ? lease->from : lease->until,
						   .value = 2 * i + begins};
			if (lease->from && lease->from < lease->until && change.key != UINT64_MAX &&
			    !ARRAY_PUSH(&schedule->changes, change))
				return false;
		}
	}
	return sort_by_key(schedule->changes.items, schedule->changes.count);
}

struct ilmap_error *schedule_make(struct subject *subject, struct schedule *ret)
{
	if (!ilmap_trace(subject->map)->ticks_per_second)
		return error_new(ERROR_UNSUPPORTED,
				 "the trace does not say when it began on the system's clock");
	TRY(make_leases(subject, ret));
	return bound_unknown_loads(ret) && list_changes(ret) ? NULL : error_no_memory();
}
