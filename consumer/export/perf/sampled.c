#include "consumer/export/perf/sampled.h"

#include <linux/perf_event.h>

enum {
	RECENT_ADDRESSES = 1 << 14
};

struct marks {
	const struct placements *code;
	uint64_t *reach;  // For each placement, the greatest end up to it.
	bool *is_hit;	  // An address lies in code, and this is the last placement that starts at or below it.
	uint64_t *recent; // Call chains repeat most of their addresses.
};

static void marks_deinit(struct marks *marks)
{
	free(marks->reach);
	free(marks->is_hit);
	free(marks->recent);
}

static void mark(const struct marks *marks, uint64_t address)
{
	const struct placements *code = marks->code;
	size_t last = PARTITION_POINT(i, code->count, code->items[i].address <= address) - 1;
	marks->is_hit[last] |= address < marks->reach[last];
}

// Every word of a sample counts as an address, which covers call chains, branch stacks and registers alike.
static struct ilmap_error *visit_records(void *context, struct cursor *records)
{
	const struct marks marks = *(const struct marks *)context;
	uint64_t low = marks.code->items->address, span = marks.reach[marks.code->count - 1] - low;
	for (struct perf_record record; perf_record_next(records, &record);) {
		size_t size = record.type == PERF_RECORD_SAMPLE ? cursor_left(&record.body) : 0;
		for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
			uint64_t address = load_u64(record.body.pos + offset);
			uint64_t *recent = &marks.recent[address % RECENT_ADDRESSES];
			if (address - low < span && *recent != address) {
				*recent = address;
				mark(&marks, address);
			}
		}
	}
	return NULL;
}

struct ilmap_error *keep_sampled(struct placements *code, struct recording *recording)
{
	CLEANUP(marks_deinit)
	struct marks marks = {
		.code = code,
		.reach = calloc(code->count, sizeof(*marks.reach)),
		.is_hit = calloc(code->count, sizeof(*marks.is_hit)),
		.recent = calloc(RECENT_ADDRESSES, sizeof(*marks.recent)),
	};
	if (!marks.reach || !marks.is_hit || !marks.recent)
		return error_no_memory();
	for (size_t i = 0; i < code->count; i++)
		marks.reach[i] = MAX_OF(i ? marks.reach[i - 1] : 0, placement_end(&code->items[i]));
	TRY(recording_walk(recording, visit_records, &marks));
	// Lifetimes overlap, so a hit also counts for the earlier placements that reach its start.
	uint64_t next_hit = UINT64_MAX;
	for (size_t i = code->count; i-- > 0;) {
		next_hit = marks.is_hit[i] ? code->items[i].address : next_hit;
		marks.is_hit[i] = next_hit < placement_end(&code->items[i]);
	}
	size_t kept = 0;
	for (size_t i = 0; i < code->count; i++) {
		if (marks.is_hit[i])
			code->items[kept++] = code->items[i];
	}
	code->count = MAX_OF(kept, 1); // A symbol file needs a section.
	return NULL;
}
