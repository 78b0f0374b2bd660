#include "base/sort.h"

#include <string.h>

#include "base/arena.h"

enum {
	DIGIT_BITS = 11,
	DIGIT_VALUES = 1 << DIGIT_BITS,
	INSERTION_LIMIT = 96,
};

static void insertion_sort(struct sort_item *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct sort_item item = items[i];
		size_t place = i;
		for (; place && items[place - 1].key > item.key; place--)
			items[place] = items[place - 1];
		items[place] = item;
	}
}

static void sort_by_digit(const struct sort_item *from, struct sort_item *to, size_t count, int shift)
{
	size_t places[DIGIT_VALUES] = {0};
	for (size_t i = 0; i < count; i++)
		places[from[i].key >> shift & (DIGIT_VALUES - 1)]++;
	for (size_t digit = 0, total = 0; digit < DIGIT_VALUES; digit++) {
		size_t size = places[digit];
		places[digit] = total;
		total += size;
	}
	for (size_t i = 0; i < count; i++)
		to[places[from[i].key >> shift & (DIGIT_VALUES - 1)]++] = from[i];
}

bool sort_by_key(struct sort_item *items, size_t count)
{
	if (count <= INSERTION_LIMIT) {
		insertion_sort(items, count);
		return true;
	}
	uint64_t varying_bits = 0;
	bool sorted = true;
	for (size_t i = 1; i < count; i++) {
		varying_bits |= items[i].key ^ items[0].key;
		sorted &= items[i - 1].key <= items[i].key;
	}
	if (sorted)
		return true;
	CLEANUP(freep) struct sort_item *spare = alloc_large(count * sizeof(*items));
	if (!spare)
		return false;
	struct sort_item *from = items, *to = spare;
	while (varying_bits) {
		int shift = __builtin_ctzll(varying_bits);
		sort_by_digit(from, to, count, shift);
		varying_bits &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
		struct sort_item *filled = to;
		to = from;
		from = filled;
	}
	if (from != items)
		memcpy(items, from, count * sizeof(*items));
	return true;
}
