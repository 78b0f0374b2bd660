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
	ARRAY_FOREACH (process, &index->processes) {
		ARRAY_FOREACH (run, &process->runs)
			range_tree_deinit(&run->tree);
		array_deinit(&process->runs);
		array_deinit(&process->versions);
	}
	array_deinit(&index->processes);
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
	while (index->processes.count < map->processes.count) {
		struct process_index added = {.process = map->processes.items[index->processes.count]};
		if (!ARRAY_PUSH(&index->processes, added))
			return false;
	}
	for (; index->version_count < map->versions.count; index->version_count++) {
		const struct ilmap_version *version = map->versions.items[index->version_count];
		struct process_index *process = &index->processes.items[version->module->process->index];
		if (version->size && !ARRAY_PUSH(&process->versions, version))
			return false;
	}
	return true;
}

static bool add_run(struct process_index *process)
{
	size_t first = process->indexed_count, end = process->versions.count;
	if (first == end)
		return true;
	while (process->runs.count) {
		struct tree_run *last = &process->runs.items[process->runs.count - 1];
		if (first - last->first_version > 2 * (end - first))
			break;
		first = last->first_version;
		range_tree_deinit(&last->tree);
		process->runs.count--;
	}
	struct tree_run run = {.first_version = first};
	if (!ARRAY_RESERVE(&process->runs, 1) ||
	    !range_tree_init(&run.tree, process->versions.items + first, end - first))
		return false;
	process->runs.items[process->runs.count++] = run;
	process->indexed_count = end;
	return true;
}

static int compare_processes(const void *left, const void *right)
{
	const struct ilmap_process *a = (*(const struct process_index *const *)left)->process;
	const struct ilmap_process *b = (*(const struct process_index *const *)right)->process;
	return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->index, b->index);
}

static bool index_processes(struct address_index *index)
{
	index->by_pid.count = 0;
	ARRAY_FOREACH (process, &index->processes) {
		if (!add_run(process) || (process->runs.count && !ARRAY_PUSH(&index->by_pid, process)))
			return false;
	}
	if (index->by_pid.count)
		qsort((void *)index->by_pid.items, index->by_pid.count, sizeof(const struct process_index *),
		      compare_processes);
	return true;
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
		     (add_versions(index, map) && index_processes(index) && add_losses(index, map));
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
