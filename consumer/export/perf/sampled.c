#include "consumer/export/perf/sampled.h"

#include <linux/perf_event.h>

#include "consumer/symbols/precompiled/precompiled.h"

enum {
	RECENT_ADDRESSES = 1 << 14
};

// A mapping's image is opened when the first sample falls in it.
struct mapped {
	const struct image_mapping *mapping;
	struct image *image;
	bool tried;
};

struct unlisted {
	const struct ilmap_version *key;
	UT_hash_handle hh;
};

struct marks {
	const struct subject *subject;
	uint64_t *reach;  // For each placement, the greatest end up to it.
	bool *is_hit;	  // An address lies in code, and this is the last placement that starts at or below it.
	uint64_t *recent; // Call chains repeat most of their addresses.
	uint64_t low, high;	     // No code is outside.
	ARRAY(struct mapped) images; // By start.
	struct unlisted *unlisted;   // The sampled methods of images.
};

static void marks_deinit(struct marks *marks)
{
	free(marks->reach);
	free(marks->is_hit);
	free(marks->recent);
	array_deinit(&marks->images);
	HASH_DESTROY(marks->unlisted, free);
}

static int compare_mapped(const void *a, const void *b)
{
	return COMPARE(((const struct mapped *)a)->mapping->key, ((const struct mapped *)b)->mapping->key);
}

static bool marks_init(struct marks *marks, const struct survey *survey)
{
	const struct placements *code = &marks->subject->code;
	marks->reach = calloc(code->count, sizeof(*marks->reach));
	marks->is_hit = calloc(code->count, sizeof(*marks->is_hit));
	marks->recent = calloc(RECENT_ADDRESSES, sizeof(*marks->recent));
	if (!marks->reach || !marks->is_hit || !marks->recent)
		return false;
	for (size_t i = 0; i < code->count; i++)
		marks->high = marks->reach[i] = MAX_OF(marks->high, placement_end(&code->items[i]));
	// An image that the trace places has a listed method in it, and is smaller than 4 GiB.
	marks->low = code->items->address - MIN_OF(code->items->address, UINT32_MAX);
	marks->high += MIN_OF(UINT64_MAX - marks->high, UINT32_MAX);
	for (const struct image_mapping *mapping = survey->images; mapping; mapping = mapping->hh.next) {
		marks->low = MIN_OF(marks->low, mapping->key);
		marks->high = MAX_OF(marks->high, mapping->key + mapping->size);
		if (!ARRAY_PUSH(&marks->images, (struct mapped){.mapping = mapping}))
			return false;
	}
	if (marks->images.count)
		qsort(marks->images.items, marks->images.count, sizeof(struct mapped), compare_mapped);
	return true;
}

// By perf's mapping, which needs no event of the module; or else by the trace, as for a single-file program.
static struct ilmap_error *find_precompiled(struct marks *marks, uint64_t address,
					    const struct ilmap_version **ret)
{
	struct precompiled *precompiled = resolver_precompiled(marks->subject->resolver);
	const struct ilmap_process *process = marks->subject->process;
	size_t after = PARTITION_POINT(i, marks->images.count, marks->images.items[i].mapping->key <= address);
	struct mapped *mapped = after ? &marks->images.items[after - 1] : NULL;
	if (mapped && address - mapped->mapping->key < mapped->mapping->size) {
		const struct image_mapping *mapping = mapped->mapping;
		if (!mapped->tried)
			TRY(precompiled_place(precompiled, process, mapping->path, mapping->key,
					      mapping->file_offset, &mapped->image));
		mapped->tried = true;
		if (mapped->image)
			return precompiled_method_in(precompiled, mapped->image, address, ret);
	}
	struct ilmap_answer answer = {0};
	TRY(precompiled_find(precompiled, &(struct ilmap_query){.address = address, .pid = process->pid},
			     &answer));
	*ret = answer.version && answer.version->module->process == process ? answer.version : NULL;
	return NULL;
}

static struct ilmap_error *mark(struct marks *marks, uint64_t address)
{
	const struct placements *code = &marks->subject->code;
	size_t after = PARTITION_POINT(i, code->count, code->items[i].address <= address);
	if (after && address < marks->reach[after - 1]) {
		marks->is_hit[after - 1] = true;
		const struct placement *last = &code->items[after - 1];
		if (address < placement_end(last) && !version_was_freed(last->version))
			return NULL;
	}
	const struct ilmap_version *version;
	TRY(find_precompiled(marks, address, &version));
	return !version || HASH_GET_OR_ADD(marks->unlisted, version) ? NULL : error_no_memory();
}

// Every word of a sample counts as an address, which covers call chains, branch stacks and registers alike.
static struct ilmap_error *visit_records(void *context, struct cursor *records)
{
	struct marks *marks = context;
	const uint64_t low = marks->low, span = marks->high - low;
	for (struct perf_record record; perf_record_next(records, &record);) {
		size_t size = record.type == PERF_RECORD_SAMPLE ? cursor_left(&record.body) : 0;
		for (size_t offset = 0; offset + sizeof(uint64_t) <= size; offset += sizeof(uint64_t)) {
			uint64_t address = load_u64(record.body.pos + offset);
			uint64_t *recent = &marks->recent[address % RECENT_ADDRESSES];
			if (address - low < span && *recent != address) {
				*recent = address;
				TRY(mark(marks, address));
			}
		}
	}
	return NULL;
}

static void keep_hit(struct placements *code, bool *is_hit)
{
	// Lifetimes overlap, so a hit also counts for the earlier placements that reach its start.
	uint64_t next_hit = UINT64_MAX;
	for (size_t i = code->count; i-- > 0;) {
		next_hit = is_hit[i] ? code->items[i].address : next_hit;
		is_hit[i] = next_hit < placement_end(&code->items[i]);
	}
	ARRAY_KEEP_IF(code, placement, is_hit[placement - code->items]);
	code->count = MAX_OF(code->count, 1); // A symbol file needs a section.
}

struct ilmap_error *keep_sampled(struct subject *subject, const struct survey *survey,
				 struct recording *recording)
{
	CLEANUP(marks_deinit) struct marks marks = {.subject = subject};
	if (!marks_init(&marks, survey))
		return error_no_memory();
	TRY(recording_walk(recording, visit_records, &marks));
	keep_hit(&subject->code, marks.is_hit);
	for (const struct unlisted *method = marks.unlisted; method; method = method->hh.next)
		TRY(subject_add(subject, method->key));
	return subject_sort(subject);
}
