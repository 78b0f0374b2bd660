#include "consumer/profile/ordered.h"

struct labelled {
	const char *label;
	uint32_t frame;
};

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct labelled *)a)->label, ((const struct labelled *)b)->label);
}

static bool order_labels(struct ordered *ordered, const struct report *report)
{
	size_t count = interned_count(&report->frames);
	struct labelled *frames = ARENA_NEW(&ordered->arena, struct labelled, count);
	ordered->labels = ARENA_NEW(&ordered->arena, const char *, count);
	ordered->label_of = ARENA_NEW(&ordered->arena, uint32_t, count);
	if (!frames || !ordered->labels || !ordered->label_of)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		frames[i] = (struct labelled){frame_label(&ordered->arena, report, i), i};
		if (!frames[i].label)
			return false;
	}
	qsort(frames, count, sizeof(*frames), compare_labels);
	for (size_t i = 0; i < count; i++) {
		if (i == 0 || compare_labels(&frames[i - 1], &frames[i]))
			ordered->labels[ordered->label_count++] = frames[i].label;
		ordered->label_of[frames[i].frame] = (uint32_t)ordered->label_count - 1;
	}
	return true;
}

size_t ordered_shared_depth(const struct ordered *ordered, struct stack a, struct stack b)
{
	size_t depth = 0, limit = MIN_OF(a.depth, b.depth);
	while (depth < limit && (a.frames[depth] == b.frames[depth] ||
				 ordered->label_of[a.frames[depth]] == ordered->label_of[b.frames[depth]]))
		depth++;
	return depth;
}

static int compare_stacks(const void *first, const void *second, void *context)
{
	const struct ordered *ordered = context;
	struct stack a = ((const struct ordered_stack *)first)->stack,
		     b = ((const struct ordered_stack *)second)->stack;
	size_t depth = ordered_shared_depth(ordered, a, b);
	if (depth == a.depth || depth == b.depth)
		return COMPARE(a.depth, b.depth);
	return COMPARE(ordered->label_of[a.frames[depth]], ordered->label_of[b.frames[depth]]);
}

struct ilmap_error *ordered_init(struct ordered *ordered, const struct report *report)
{
	size_t count = interned_count(&report->stacks);
	struct ordered_stack *stacks = ordered->stacks =
		ARENA_NEW(&ordered->arena, struct ordered_stack, count);
	if (!stacks || !order_labels(ordered, report))
		return error_no_memory();
	for (uint32_t i = 0; i < count; i++)
		stacks[i] = (struct ordered_stack){report_stack(report, i),
						   report_weight(report, report->totals.items[i])};
	qsort_r(stacks, count, sizeof(*stacks), compare_stacks, ordered);
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (kept && compare_stacks(&stacks[kept - 1], &stacks[i], ordered) == 0)
			stacks[kept - 1].weight = weight_sum(stacks[kept - 1].weight, stacks[i].weight);
		else
			stacks[kept++] = stacks[i];
	}
	ordered->stack_count = kept;
	return NULL;
}

void ordered_deinit(struct ordered *ordered)
{
	arena_deinit(&ordered->arena);
}
