#include "consumer/tables/join/sorter.h"

#include "base/arena.h"

#define FIRST_CHUNK_SIZE (256 * KIB)

struct held_record {
	struct record record;
	struct held_record *next; // In its run.
	uint8_t payload[];
};

struct sorter_chunk {
	struct sorter_chunk *next, *next_spare;
	size_t size, used;
	size_t runs; // Those with records left.
	_Alignas(struct held_record) uint8_t bytes[];
};

static bool is_earlier(const struct sorter_run *a, const struct sorter_run *b)
{
	return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

static void sift_up(struct sorter_run *heap, size_t place)
{
	struct sorter_run run = heap[place];
	for (; place && is_earlier(&run, &heap[(place - 1) / 2]); place = (place - 1) / 2)
		heap[place] = heap[(place - 1) / 2];
	heap[place] = run;
}

static void sift_down(struct sorter_run *heap, size_t count, struct sorter_run run)
{
	size_t place = 0;
	for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
		child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
		if (!is_earlier(&heap[child], &run))
			break;
		heap[place] = heap[child];
	}
	heap[place] = run;
}

static void retire_if_drained(struct sorter *sorter, struct sorter_chunk *chunk)
{
	if (chunk->runs)
		return;
	chunk->used = 0;
	if (chunk != sorter->filling) {
		chunk->next_spare = sorter->spare;
		sorter->spare = chunk;
	}
}

static bool start_chunk(struct sorter *sorter, size_t needed)
{
	struct sorter_chunk *chunk = sorter->spare, *full = sorter->filling;
	if (chunk && chunk->size >= needed) {
		sorter->spare = chunk->next_spare;
	} else {
		size_t usual = sorter->chunks ? large_chunk_size(sorter->reserved) : FIRST_CHUNK_SIZE;
		size_t size = ALIGN_UP(sizeof(*chunk) + needed, usual);
		if (!(chunk = alloc_large(size)))
			return false;
		*chunk = (struct sorter_chunk){.next = sorter->chunks, .size = size - sizeof(*chunk)};
		sorter->chunks = chunk;
		sorter->reserved += size;
	}
	sorter->filling = chunk;
	sorter->last = NULL;
	if (full)
		retire_if_drained(sorter, full);
	return true;
}

bool sorter_add(struct sorter *sorter, const struct record *record, uint32_t payload_size)
{
	size_t size = ALIGN_UP(sizeof(struct held_record) + payload_size, _Alignof(struct held_record));
	if (UNLIKELY(!sorter->filling || size > sorter->filling->size - sorter->filling->used) &&
	    !start_chunk(sorter, size))
		return false;
	struct sorter_chunk *chunk = sorter->filling;
	struct held_record *held = (struct held_record *)(void *)(chunk->bytes + chunk->used);
	held->record = *record;
	held->next = NULL;
	if (record->kind == RECORD_EVENT) {
		held->record.payload =
			payload_size ? memcpy(held->payload, record->payload, payload_size) : held->payload;
		held->record.size = payload_size;
	}
	if (sorter->last && sorter->last->record.time <= record->time) {
		sorter->last->next = held;
	} else {
		struct sorter_run run = {
			.time = record->time, .serial = sorter->runs_begun++, .next = held, .chunk = chunk};
		if (!ARRAY_PUSH(&sorter->heap, run))
			return false;
		sift_up(sorter->heap.items, sorter->heap.count - 1);
		chunk->runs++;
	}
	sorter->last = held;
	chunk->used += size;
	return true;
}

const struct record *sorter_next(struct sorter *sorter, int64_t until)
{
	if (!sorter->heap.count || sorter->heap.items[0].time > until)
		return NULL;
	struct sorter_run run = sorter->heap.items[0];
	struct held_record *held = run.next;
	if (held->next) {
		run.next = held->next;
		run.time = held->next->record.time;
	} else {
		if (held == sorter->last)
			sorter->last = NULL;
		run.chunk->runs--;
		retire_if_drained(sorter, run.chunk);
		run = sorter->heap.items[--sorter->heap.count];
	}
	sift_down(sorter->heap.items, sorter->heap.count, run);
	return &held->record;
}

void sorter_deinit(struct sorter *sorter)
{
	while (sorter->chunks) {
		struct sorter_chunk *next = sorter->chunks->next;
		free(sorter->chunks);
		sorter->chunks = next;
	}
	array_deinit(&sorter->heap);
	*sorter = (struct sorter){0};
}
