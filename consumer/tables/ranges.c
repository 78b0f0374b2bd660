#include "consumer/tables/ranges.h"

#include "base/arena.h"
#include "base/sort.h"

// The leaves of a version: its start's, and the one past its end.
struct leaves {
	uint32_t ends[2];
};

static bool find_leaves(struct range_tree *tree, const struct ilmap_version *const *versions, size_t count,
			struct leaves *leaves)
{
	CLEANUP(freep) struct sort_item *ends = alloc_large(2 * count * sizeof(*ends));
	if (!ends)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t start = versions[i]->start, size = MIN_OF(versions[i]->size, UINT64_MAX - start);
		ends[2 * i] = (struct sort_item){.key = start, .value = 2 * i};
		ends[2 * i + 1] = (struct sort_item){.key = start + size, .value = 2 * i + 1};
	}
	if (!sort_by_key(ends, 2 * count) ||
	    !(tree->bounds = reallocarray(NULL, 2 * count, sizeof(*tree->bounds))))
		return false;
	for (size_t i = 0; i < 2 * count; i++) {
		if (i == 0 || ends[i].key != ends[i - 1].key)
			tree->bounds[tree->bound_count++] = ends[i].key;
		leaves[ends[i].value / 2].ends[ends[i].value % 2] = (uint32_t)(tree->bound_count - 1);
	}
	return true;
}

static void add_to_node(struct range_tree *tree, size_t node, const struct ilmap_version *version)
{
	if (tree->lists) {
		tree->lists[tree->list_ends[node]] = version;
		tree->times[tree->list_ends[node]] = version->seen_ns;
	}
	tree->list_ends[node]++;
}

// Until there are lists, this only counts.
static void add_version(struct range_tree *tree, struct leaves leaves, const struct ilmap_version *version)
{
	size_t low = tree->bound_count + leaves.ends[0], high = tree->bound_count + leaves.ends[1];
	for (unsigned height = 1; low < high; low /= 2, high /= 2, height++) {
		if (low % 2)
			add_to_node(tree, low++, version);
		if (high % 2)
			add_to_node(tree, --high, version);
		tree->height = MAX_OF(tree->height, height);
	}
}

static bool put_in_order(const struct ilmap_version *const *versions, size_t count, struct sort_item *order)
{
	bool one_process = true;
	for (size_t i = 0; i < count; i++) {
		order[i] = (struct sort_item){.key = sort_key_signed(versions[i]->seen_ns), .value = i};
		one_process &= versions[i]->module->process == versions[0]->module->process;
	}
	if (!sort_by_key(order, count))
		return false;
	for (size_t i = 0; i < count && !one_process; i++)
		order[i].key = process_key(versions[order[i].value]->module->process);
	return one_process || sort_by_key(order, count);
}

static bool fill(struct range_tree *tree, const struct ilmap_version *const *versions, size_t count)
{
	CLEANUP(freep) struct leaves *leaves = calloc(count, sizeof(*leaves));
	CLEANUP(freep) struct sort_item *order = alloc_large(count * sizeof(*order));
	if (!leaves || !order || !find_leaves(tree, versions, count, leaves))
		return false;
	size_t node_count = 2 * tree->bound_count, total = 0;
	if (!(tree->list_ends = calloc(node_count + 1, sizeof(*tree->list_ends))))
		return false;
	for (size_t i = 0; i < count; i++)
		add_version(tree, leaves[i], versions[i]);
	for (size_t node = 0; node < node_count; node++) {
		size_t size = tree->list_ends[node];
		tree->list_ends[node] = (uint32_t)total;
		total += size;
	}
	if (total > UINT32_MAX || !put_in_order(versions, count, order) ||
	    !(tree->times = alloc_large(total * sizeof(*tree->times))) ||
	    !(tree->lists = alloc_large(total * sizeof(const struct ilmap_version *))))
		return false;
	for (size_t i = 0; i < count; i++)
		add_version(tree, leaves[order[i].value], versions[order[i].value]);
	return true;
}

bool range_tree_init(struct range_tree *tree, const struct ilmap_version *const *versions, size_t count)
{
	*tree = (struct range_tree){0};
	if (!count || fill(tree, versions, count))
		return true;
	range_tree_deinit(tree);
	return false;
}

void range_tree_deinit(struct range_tree *tree)
{
	free(tree->bounds);
	free(tree->list_ends);
	free(tree->times);
	free((void *)tree->lists);
	*tree = (struct range_tree){0};
}
