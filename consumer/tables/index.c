#include "consumer/tables/index.h"

#include "consumer/tables/tables.h"

struct address_index *index_create(void)
{
	struct address_index *index = calloc(1, sizeof(*index));
	if (index)
		pthread_mutex_init(&index->building, NULL);
	return index;
}

void index_reset(struct address_index *index)
{
	while (index->run_count)
		range_tree_deinit(&index->runs[--index->run_count].tree);
	array_deinit(&index->by_pid);
	array_deinit(&index->losses);
	index->version_count = index->loss_count = 0;
	index_outdate(index);
}

void index_destroy(struct address_index *index)
{
	if (!index)
		return;
	index_reset(index);
	pthread_mutex_destroy(&index->building);
	free(index);
}

static bool add_versions(struct address_index *index, const struct ilmap *map)
{
	size_t first = index->version_count, end = map->versions.count;
	if (first == end)
		return true;
	for (; index->run_count; index->run_count--) {
		struct tree_run *last = &index->runs[index->run_count - 1];
		if (first - last->first_version > 2 * (end - first))
			break;
		first = last->first_version;
		range_tree_deinit(&last->tree);
	}
	struct tree_run *run = &index->runs[index->run_count++];
	run->first_version = first;
	index->version_count = end;
	return range_tree_init(&run->tree, (const struct ilmap_version *const *)map->versions.items + first,
			       end - first);
}

static bool add_processes(struct address_index *index, const struct ilmap *map)
{
	if (index->by_pid.count == map->processes.count)
		return true;
	while (index->by_pid.count < map->processes.count) {
		struct ilmap_process *process = map->processes.items[index->by_pid.count];
		if (!ARRAY_PUSH(&index->by_pid,
				(struct sort_item){.key = process_key(process), .pointer = process}))
			return false;
	}
	return sort_by_key(index->by_pid.items, index->by_pid.count);
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct time_range *)left)->from, ((const struct time_range *)right)->from);
}

static bool add_losses(struct address_index *index, const struct ilmap *map)
{
	if (index->loss_count == map->losses.count)
		return true;
	for (; index->loss_count < map->losses.count; index->loss_count++) {
		const struct ilmap_loss *loss = &map->losses.items[index->loss_count];
		if (!ARRAY_PUSH(&index->losses, (struct time_range){.from = loss->from_ns, .to = loss->to_ns}))
			return false;
	}
	qsort(index->losses.items, index->losses.count, sizeof(*index->losses.items), compare_starts);
	struct time_range *merged = index->losses.items;
	ARRAY_FOREACH (range, &index->losses) {
		if (range == merged || range->from <= merged->to)
			merged->to = MAX_OF(merged->to, range->to);
		else
			*++merged = *range;
	}
	index->losses.count = (size_t)(merged + 1 - index->losses.items);
	return true;
}

struct ilmap_error *index_update(const struct ilmap *map)
{
	struct address_index *index = map->index;
	if (index->current)
		return NULL;
	pthread_mutex_lock(&index->building);
	bool built = index->current ||
		     (add_versions(index, map) && add_processes(index, map) && add_losses(index, map));
	if (built)
		index->current = true;
	else
		index_reset(index);
	pthread_mutex_unlock(&index->building);
	return built ? NULL : error_no_memory();
}

bool index_has_loss(const struct address_index *index, struct time_range range)
{
	const struct time_range *losses = index->losses.items;
	size_t begun = PARTITION_POINT(i, index->losses.count, losses[i].from <= range.to);
	return begun && losses[begun - 1].to >= range.from;
}
