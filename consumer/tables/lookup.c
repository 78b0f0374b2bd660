// From an address, and perhaps a time, to the version that had it.
#include <inttypes.h>

#include "base/writer.h"
#include "consumer/tables/doubt.h"
#include "consumer/tables/index.h"
#include "consumer/tables/tables.h"

enum {
	PROCESSES_TO_LIST = 20,
	MAX_TREE_HEIGHT = 34,
	TYPICAL_TABLE_LINES = 4,
};

#define NO_MORE_PIDS (UINT64_C(1) << 32)

struct search {
	const struct address_index *index;
	uint64_t address;
	int64_t time; // Or ILMAP_NO_TIME.
	// Every version that ever had the address.
	size_t list_count;
	struct version_list lists[MAX_TREE_RUNS * MAX_TREE_HEIGHT];
};

// Of process_key, with both ends.
struct key_range {
	uint64_t first, last;
};

static void find_lists(struct search *search)
{
	search->list_count = 0;
	for (size_t i = 0; i < search->index->run_count; i++) {
		struct range_walk walk = range_walk_from(&search->index->runs[i].tree, search->address);
		for (struct version_list list; range_walk_next(&walk, &list);)
			search->lists[search->list_count++] = list;
	}
}

static struct key_range keys_of_pid(uint64_t pid)
{
	return (struct key_range){.first = pid << 32, .last = pid << 32 | UINT32_MAX};
}

static inline struct version_list list_within(const struct search *search, size_t number, struct key_range keys)
{
	struct version_list list = search->lists[number];
	if (search->index->by_pid.count == 1)
		return list;
	size_t first = PARTITION_POINT(i, list.count, process_key(list.items[i]->module->process) < keys.first);
	size_t end = PARTITION_POINT(i, list.count, process_key(list.items[i]->module->process) <= keys.last);
	return (struct version_list){
		.items = list.items + first, .times = list.times + first, .count = end - first};
}

// Gives the lowest pid from `from` on that ever had the address.
static uint64_t next_pid(const struct search *search, uint64_t from)
{
	uint64_t next = NO_MORE_PIDS;
	for (size_t i = 0; i < search->list_count && from < NO_MORE_PIDS; i++) {
		struct version_list list = list_within(search, i, (struct key_range){from << 32, UINT64_MAX});
		if (list.count)
			next = MIN_OF(next, (uint64_t)list.items[0]->module->process->pid);
	}
	return next;
}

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

static void add_owners(const struct search *search, struct key_range keys, struct ilmap_answer *answer)
{
	for (size_t i = 0; i < search->list_count; i++)
		add_candidates(answer, list_within(search, i, keys));
}

// The owners of an address follow one another in time, so only the two around the time can be the answer.
static void find_owner_at(const struct search *search, struct key_range process, struct ilmap_answer *answer)
{
	const struct ilmap_version *before = NULL, *after = NULL;
	size_t count = 0;
	for (size_t number = 0; number < search->list_count; number++) {
		struct version_list list = list_within(search, number, process);
		size_t seen = PARTITION_POINT(i, list.count, list.times[i] <= search->time);
		if (seen && (!before || is_later(list.items[seen - 1], before)))
			before = list.items[seen - 1];
		if (seen < list.count && (!after || is_later(after, list.items[seen])))
			after = list.items[seen];
		count += list.count;
	}
	if (after && (after->flags & ILMAP_VERSION_LOAD_KNOWN))
		after = NULL;
	const struct ilmap_version *owner = before && !has_ended(before, search->time) ? before : after;
	if (!owner)
		return;
	answer->version = owner;
	if (owner == before && after)
		answer->doubt = ILMAP_DOUBT_LOAD_UNKNOWN;
	// A compiler may fold methods with equal code into one body, which then has all their names at once.
	if (count > 1 && owner->kind == ILMAP_KIND_PRECOMPILED && owner->module->unload_ns == ILMAP_NO_TIME)
		add_owners(search, process, answer);
}

static bool starts_by(const struct sort_item *item, struct key_range keys, int64_t time)
{
	const struct ilmap_process *process = item->pointer;
	return item->key < keys.first || (item->key <= keys.last && process->start_ns <= time);
}

static void search_pid(const struct search *search, uint64_t pid, struct ilmap_answer *answer)
{
	answer->version = NULL;
	answer->doubt = ILMAP_CERTAIN;
	answer->candidate_count = 0;
	struct key_range keys = keys_of_pid(pid);
	if (search->time == ILMAP_NO_TIME) {
		add_owners(search, keys, answer);
		answer->version = answer->candidate_count ? answer->candidates[0] : NULL;
		return;
	}
	const struct sort_item *processes = search->index->by_pid.items;
	size_t started =
		PARTITION_POINT(i, search->index->by_pid.count, starts_by(&processes[i], keys, search->time));
	uint64_t key = started ? processes[started - 1].key : 0;
	if (started && key >= keys.first)
		find_owner_at(search, (struct key_range){key, key}, answer);
}

static struct ilmap_error *several_processes(const struct search *search)
{
	CLEANUP(writer_deinit) struct writer list = {0};
	size_t listed = 0;
	for (uint64_t pid = next_pid(search, 0); pid != NO_MORE_PIDS && listed < PROCESSES_TO_LIST;
	     pid = next_pid(search, pid + 1)) {
		struct ilmap_answer answer;
		search_pid(search, pid, &answer);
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
			 search->address, (int)list.bytes.count, (char *)list.bytes.items);
}

static struct ilmap_error *search_all(const struct search *search, struct ilmap_answer *ret)
{
	for (uint64_t pid = next_pid(search, 0); pid != NO_MORE_PIDS; pid = next_pid(search, pid + 1)) {
		struct ilmap_answer other, *answer = ret->version ? &other : ret;
		search_pid(search, pid, answer);
		if (answer == &other && other.version)
			return several_processes(search);
	}
	return NULL;
}

struct ilmap_error *ilmap_lookup(const struct ilmap *map, const struct ilmap_query *query,
				 struct ilmap_answer *ret)
{
	TRY(index_update(map));
	const struct address_index *index = map->index;
	struct search search; // Too large to zero.
	search.index = index;
	search.address = query->address - ((query->flags & ILMAP_QUERY_RETURN_ADDRESS) != 0);
	search.time =
		query->flags & ILMAP_QUERY_TIME ? MAX_OF(query->time_ns, ILMAP_NO_TIME + 1) : ILMAP_NO_TIME;
	find_lists(&search);
	ret->version = NULL;
	ret->native_offset = ret->candidate_count = 0;
	ret->region = ILMAP_REGION_NO_MAP;
	ret->il_offset = ILMAP_NONE;
	ret->doubt = ILMAP_CERTAIN;
	if (index->by_pid.count == 1) {
		const struct ilmap_process *only = index->by_pid.items[0].pointer;
		if (!query->pid || query->pid == only->pid)
			search_pid(&search, only->pid, ret);
	} else if (query->pid) {
		search_pid(&search, query->pid, ret);
	} else {
		TRY(search_all(&search, ret));
	}
	const struct ilmap_version *version = ret->version;
	if (!version)
		return NULL;

	// A table's entries lie right after it.
	for (size_t line = 0; version->table && line < TYPICAL_TABLE_LINES; line++)
		__builtin_prefetch((const char *)version->table + line * CACHE_LINE);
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
