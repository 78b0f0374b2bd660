// From an address, and perhaps a time, to the version that had it.
#include <inttypes.h>

#include "base/writer.h"
#include "consumer/tables/doubt.h"
#include "consumer/tables/index.h"
#include "consumer/tables/tables.h"

enum {
	PROCESSES_TO_LIST = 20
};

struct search {
	uint64_t address;
	int64_t time; // Or ILMAP_NO_TIME.
};

static bool has_ended(const struct ilmap_version *version, int64_t time)
{
	return version->end != ILMAP_END_NONE && version->end != ILMAP_END_EXIT && time > version->unload_ns;
}

bool ilmap_version_alive(const struct ilmap_version *version, int64_t time_ns)
{
	return (!(version->flags & ILMAP_VERSION_LOAD_KNOWN) || time_ns >= version->seen_ns) &&
	       !has_ended(version, time_ns);
}

static bool is_later(const struct ilmap_version *a, const struct ilmap_version *b)
{
	return a->seen_ns != b->seen_ns ? a->seen_ns > b->seen_ns : a->index > b->index;
}

static void add_candidates(struct ilmap_answer *answer, struct version_list list)
{
	size_t kept = MIN_OF(answer->candidate_count, (size_t)ILMAP_MAX_CANDIDATES);
	answer->candidate_count += list.count;
	for (size_t i = list.count; i--;) {
		size_t place = kept;
		for (; place && is_later(list.items[i], answer->candidates[place - 1]); place--) {
			if (place < ILMAP_MAX_CANDIDATES)
				answer->candidates[place] = answer->candidates[place - 1];
		}
		if (place == ILMAP_MAX_CANDIDATES)
			return;
		answer->candidates[place] = list.items[i];
		kept += kept < ILMAP_MAX_CANDIDATES;
	}
}

// Adds every version that ever had the address.
static void add_owners(const struct process_index *process, uint64_t address, struct ilmap_answer *answer)
{
	ARRAY_FOREACH (run, &process->runs) {
		struct range_walk walk = range_walk_from(&run->tree, address);
		for (struct version_list list; range_walk_next(&walk, &list);)
			add_candidates(answer, list);
	}
}

// The owners of an address follow one another in time, so only the two around the time can be the answer.
static void find_owner_at(const struct process_index *process, struct search search,
			  struct ilmap_answer *answer)
{
	const struct ilmap_version *before = NULL, *after = NULL;
	size_t count = 0;
	ARRAY_FOREACH (run, &process->runs) {
		struct range_walk walk = range_walk_from(&run->tree, search.address);
		for (struct version_list list; range_walk_next(&walk, &list); count += list.count) {
			size_t seen = PARTITION_POINT(i, list.count, list.items[i]->seen_ns <= search.time);
			if (seen && (!before || is_later(list.items[seen - 1], before)))
				before = list.items[seen - 1];
			if (seen < list.count && (!after || is_later(after, list.items[seen])))
				after = list.items[seen];
		}
	}
	if (after && (after->flags & ILMAP_VERSION_LOAD_KNOWN))
		after = NULL;
	const struct ilmap_version *owner = before && !has_ended(before, search.time) ? before : after;
	if (!owner)
		return;
	answer->version = owner;
	if (owner == before && after)
		answer->doubt = ILMAP_DOUBT_LOAD_UNKNOWN;
	// A compiler may fold methods with equal code into one body, which then has all their names at once.
	if (count > 1 && owner->kind == ILMAP_KIND_PRECOMPILED && owner->module->unload_ns == ILMAP_NO_TIME)
		add_owners(process, search.address, answer);
}

// Searches the lifetimes of one pid, which start at `first`, and gives the place after them.
static size_t search_pid(const struct address_index *index, size_t first, struct search search,
			 struct ilmap_answer *answer)
{
	const struct process_index *const *processes = index->by_pid.items + first;
	size_t count = PARTITION_POINT(i, index->by_pid.count - first,
				       processes[i]->process->pid == processes[0]->process->pid);
	answer->version = NULL;
	answer->doubt = ILMAP_CERTAIN;
	answer->candidate_count = 0;
	if (search.time != ILMAP_NO_TIME) {
		size_t started = PARTITION_POINT(i, count, processes[i]->process->start_ns <= search.time);
		if (started)
			find_owner_at(processes[started - 1], search, answer);
		return first + count;
	}
	for (size_t i = 0; i < count; i++)
		add_owners(processes[i], search.address, answer);
	if (answer->candidate_count)
		answer->version = answer->candidates[0];
	return first + count;
}

static struct ilmap_error *several_processes(const struct address_index *index, struct search search)
{
	CLEANUP(writer_deinit) struct writer list = {0};
	size_t listed = 0;
	for (size_t next = 0; next < index->by_pid.count && listed < PROCESSES_TO_LIST;) {
		struct ilmap_answer answer;
		next = search_pid(index, next, search, &answer);
		if (!answer.version)
			continue;
		const struct ilmap_process *process = answer.version->module->process;
		write_format(&list, "%s%" PRIu32, listed++ ? ", " : "", process->pid);
		if (process->name)
			write_format(&list, " (%s)", process->name);
	}
	if (list.failed)
		return error_no_memory();
	return error_new(ERROR_AMBIGUOUS, "several processes have code at 0x%" PRIx64 "; choose a pid of %.*s",
			 search.address, (int)list.bytes.count, (char *)list.bytes.items);
}

static struct ilmap_error *search_all(const struct address_index *index, struct search search,
				      struct ilmap_answer *ret)
{
	size_t next = 0;
	while (next < index->by_pid.count && !ret->version)
		next = search_pid(index, next, search, ret);
	while (next < index->by_pid.count) {
		struct ilmap_answer other;
		next = search_pid(index, next, search, &other);
		if (other.version)
			return several_processes(index, search);
	}
	return NULL;
}

struct ilmap_error *ilmap_lookup(const struct ilmap *map, const struct ilmap_query *query,
				 struct ilmap_answer *ret)
{
	TRY(index_update(map));
	const struct address_index *index = map->index;
	struct search search = {
		.address = query->address - ((query->flags & ILMAP_QUERY_RETURN_ADDRESS) != 0),
		.time = query->flags & ILMAP_QUERY_TIME ? MAX_OF(query->time_ns, ILMAP_NO_TIME + 1)
							: ILMAP_NO_TIME,
	};
	ret->version = NULL;
	ret->native_offset = ret->candidate_count = 0;
	ret->region = ILMAP_REGION_NO_MAP;
	ret->il_offset = ILMAP_NONE;
	ret->doubt = ILMAP_CERTAIN;
	if (query->pid) {
		size_t first = PARTITION_POINT(i, index->by_pid.count,
					       index->by_pid.items[i]->process->pid < query->pid);
		if (first < index->by_pid.count && index->by_pid.items[first]->process->pid == query->pid)
			search_pid(index, first, search, ret);
	} else {
		TRY(search_all(index, search, ret));
	}
	const struct ilmap_version *version = ret->version;
	if (!version)
		return NULL;

	if (ret->candidate_count > 1)
		ret->doubt = ILMAP_DOUBT_REUSED;
	else
		ret->candidate_count = 0;
	if (ret->doubt == ILMAP_CERTAIN)
		ret->doubt = doubt_about(map, version, search.time);
	uint32_t entry;
	ret->native_offset = query->address - version->start;
	ret->region = ilmap_table_find(version->table, (uint32_t)(search.address - version->start), &entry);
	if (ret->region == ILMAP_REGION_IL)
		ret->il_offset = (uint32_t)version->table->entries[entry].il;
	return NULL;
}
