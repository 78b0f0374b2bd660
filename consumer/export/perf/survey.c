#include "consumer/export/perf/survey.h"

#include <inttypes.h>

#include "base/text.h"

enum {
	MAX_LISTED_PIDS = 20
};

// Only processes that show a sign of .NET get one, so memory does not grow with the recording.
struct candidate {
	uint32_t key; // Its pid.
	bool has_code, has_runtime;
	struct image_mapping *images;
	UT_hash_handle hh;
};

static void image_mapping_destroy(struct image_mapping *image)
{
	free(image->path);
	free(image);
}

static void candidate_destroy(struct candidate *candidate)
{
	HASH_DESTROY(candidate->images, image_mapping_destroy);
	free(candidate);
}

void survey_deinit(struct survey *survey)
{
	struct candidate *candidates = survey->candidates;
	HASH_DESTROY(candidates, candidate_destroy);
}

static bool holds_code(const struct placements *code, const struct perf_mapping *mapping)
{
	size_t first = PARTITION_POINT(i, code->count, code->items[i].address < mapping->start);
	if (first == code->count || code->items[first].address - mapping->start >= mapping->size)
		return false;
	return (code->items[first].version->kind == ILMAP_KIND_PRECOMPILED) !=
	       mapping_is_code_heap(mapping->path);
}

static bool note_mapping(struct survey *survey, const struct perf_mapping *mapping)
{
	bool has_code = holds_code(&survey->subject->code, mapping),
	     is_image = mapping_is_assembly(mapping->path);
	bool has_runtime = has_code || text_ends_with(mapping->path, "/libcoreclr.so");
	if (!has_runtime && !is_image)
		return true;
	struct candidate *candidate = HASH_GET_OR_ADD(survey->candidates, mapping->pid);
	if (!candidate)
		return false;
	candidate->has_code |= has_code;
	candidate->has_runtime |= has_runtime;
	if (!is_image)
		return true;
	struct image_mapping *image = HASH_GET_OR_ADD(candidate->images, mapping->start);
	if (image && !image->path) {
		image->file_offset = mapping->file_offset;
		image->size = mapping->size;
		image->path = mapping_file(mapping->path);
	}
	return image && image->path;
}

static struct ilmap_error *visit_records(void *context, struct cursor *records)
{
	struct perf_mapping mapping;
	for (struct perf_record record; perf_record_next(records, &record);) {
		if (perf_record_mapping(&record, &mapping) && !note_mapping(context, &mapping))
			return error_no_memory();
	}
	return NULL;
}

// In a container, the trace has another pid than perf saw from outside.
static struct ilmap_error *choose(struct survey *survey, uint32_t wanted_pid, const struct candidate **ret)
{
	uint32_t pid = wanted_pid ? wanted_pid : survey->subject->process->pid;
	*ret = HASH_GET(survey->candidates, pid);
	if (*ret && (*ret)->has_code)
		return NULL;
	CLEANUP(writer_deinit) struct writer list = {0};
	size_t count = 0;
	for (const struct candidate *candidate = survey->candidates; candidate;
	     candidate = candidate->hh.next) {
		if (candidate->has_code && ++count <= MAX_LISTED_PIDS) {
			write_format(&list, "%s%" PRIu32, count > 1 ? ", " : "", candidate->key);
			*ret = candidate;
		}
	}
	write_bytes(&list, "", 1);
	if (list.failed)
		return error_no_memory();
	if (!count)
		return error_new(ERROR_ARGUMENT,
				 "perf.data and the trace are not of the same run: no process in "
				 "perf.data has code at the trace's addresses");
	if (wanted_pid)
		return error_new(ERROR_ARGUMENT, "in perf.data the trace's code is in pid %s, not in %" PRIu32,
				 (const char *)list.bytes.items, wanted_pid);
	if (count > 1)
		return error_new(ERROR_AMBIGUOUS,
				 "%zu processes in perf.data have code at the trace's addresses: pid %s", count,
				 (const char *)list.bytes.items);
	return NULL;
}

bool survey_saw_runtime(struct survey *survey, uint32_t pid)
{
	const struct candidate *candidate = HASH_GET(survey->candidates, pid);
	return candidate && candidate->has_runtime;
}

struct ilmap_error *survey_recording(struct survey *survey, struct subject *subject,
				     struct recording *recording, uint32_t wanted_pid)
{
	survey->subject = subject;
	TRY(recording_walk(recording, visit_records, survey));
	const struct candidate *process;
	TRY(choose(survey, wanted_pid, &process));
	subject->report.pid = process->key;
	survey->images = process->images;
	return NULL;
}
