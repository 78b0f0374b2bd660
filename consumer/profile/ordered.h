// A report's stacks in the order of their frames' labels, with those that read the same merged.
#pragma once

#include "consumer/profile/report.h"

struct ordered_stack {
	struct stack stack;
	uint64_t weight;
};

struct ordered {
	struct arena arena;
	const char **labels; // Distinct, and sorted.
	size_t label_count;
	uint32_t *label_of; // By frame.
	struct ordered_stack *stacks;
	size_t stack_count;
};

struct ilmap_error *ordered_init(struct ordered *ordered, const struct report *report);
void ordered_deinit(struct ordered *ordered);
// How many frames, from the root, read the same.
size_t ordered_shared_depth(const struct ordered *ordered, struct stack a, struct stack b);
