#include "consumer/export/native/core_match.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

#include "parsers/core/code_header.h"

enum verdict {
	UNTOLD,	      // The core has the memory, but nothing in it names a method.
	CONFIRMED,    // The runtime's header there names the same method,
	CONTRADICTED, // or another.
	UNMAPPED,
	VERDICT_COUNT,
};

enum {
	// A shorter gap without a header is padding, or the data of the method before it.
	MIN_GAP = 64,
	BODY_ALIGNMENT = 8,
	HEADERS_SIZE = 4 * KIB,
	SECTION_ALIGNMENT = 64 * KIB,
	MAX_SEGMENT_DRIFT = 2 * MIB,
};

static enum verdict judge(const struct core *core, const struct ilmap_version *version)
{
	struct code_header header;
	if (version->method_id && code_header_read(core, version->start, &header))
		return header.method_id == version->method_id ? CONFIRMED : CONTRADICTED;
	return core_segment_at(core, version->start) || core_mapping_at(core, version->start) ? UNTOLD
											      : UNMAPPED;
}

// A pid alone proves nothing: in containers every process is pid 1, and seen from the host it has another. And
// a core that was taken while the process ran on lacks the later code.
static bool belongs(const size_t *counts, bool pids_differ)
{
	if (pids_differ)
		return counts[CONFIRMED] && !counts[CONTRADICTED] && !counts[UNMAPPED];
	if (counts[CONFIRMED] || counts[CONTRADICTED])
		return counts[CONFIRMED] > counts[CONTRADICTED];
	return counts[UNTOLD] >= counts[UNMAPPED];
}

static struct ilmap_error *mismatch(const struct subject *subject, const struct core *core,
				    const size_t *counts, bool pids_differ)
{
	if (pids_differ)
		return error_new(ERROR_ARGUMENT,
				 "core and trace are not of the same process: the core is of pid %" PRIu32
				 ", the trace of pid %" PRIu32,
				 core->pid, subject->process->pid);
	return error_new(
		ERROR_ARGUMENT,
		"core and trace are not of the same process: %zu of the trace's methods are not in the core",
		counts[CONTRADICTED] + counts[UNMAPPED]);
}

struct ilmap_error *core_match(struct subject *subject, const struct core *core)
{
	size_t counts[VERDICT_COUNT] = {0}, kept = 0;
	ARRAY_FOREACH (placement, &subject->code) {
		enum verdict verdict = judge(core, placement->version);
		counts[verdict]++;
		if (verdict != CONTRADICTED)
			subject->code.items[kept++] = *placement;
	}
	subject->code.count = kept;
	bool pids_differ =
		core->pid && subject->process->pid != ILMAP_NONE && core->pid != subject->process->pid;
	if (!belongs(counts, pids_differ))
		return mismatch(subject, core, counts, pids_differ);
	struct ilmap_export_report *report = &subject->report;
	report->contradicted = counts[CONTRADICTED];
	report->pid = core->pid;
	report->crashed_thread = core->signalled_thread;
	report->core_cut = core->cut;
	const struct core_mapping *program = core_mapping_at(core, core->entry);
	snprintf(report->executable, sizeof(report->executable), "%s", program ? program->path : "");
	return NULL;
}

// A single-file program maps the images that it holds from its own executable, beside its native code.
static bool may_be_image(const struct core *core, const struct core_mapping *mapping)
{
	const struct core_mapping *program = core_mapping_at(core, core->entry);
	if (!program || strcmp(mapping->path, program->path) != 0)
		return mapping_is_assembly(mapping->path);
	// The native part lies at one distance from its place in the file, give or take its segments'
	// alignment.
	uint64_t drift = (mapping->start - mapping->file_offset) - (program->start - program->file_offset);
	return drift + MAX_SEGMENT_DRIFT > 2 * (uint64_t)MAX_SEGMENT_DRIFT;
}

// The runtime also maps whole assemblies as data, and those must not be taken for code.
static bool is_executable(const struct core *core, const struct core_mapping *mapping)
{
	// createdump has segments for only some pages of a mapping.
	size_t first = PARTITION_POINT(i, core->segments.count, core->segments.items[i].end <= mapping->start);
	if (first < core->segments.count && core->segments.items[first].start < mapping->end)
		return core->segments.items[first].executable;
	// gcore has none. A loaded image starts with its page of headers, and its code is the next section.
	const struct core_mapping *headers = mapping > core->mappings.items ? mapping - 1 : NULL;
	return headers && strcmp(headers->path, mapping->path) == 0 &&
	       headers->end - headers->start == HEADERS_SIZE &&
	       mapping->start - headers->start == SECTION_ALIGNMENT;
}

struct ilmap_error *core_add_images(struct subject *subject, const struct core *core,
				    struct placements *missing)
{
	ARRAY_FOREACH (mapping, &core->mappings) {
		if (!may_be_image(core, mapping) || !is_executable(core, mapping))
			continue;
		bool found;
		TRY(subject_add_image(subject, mapping->path, mapping->start, mapping->file_offset, &found));
		struct placement whole = {.address = mapping->start, .size = mapping->end - mapping->start};
		if (!found && !ARRAY_PUSH(missing, whole))
			return error_no_memory();
	}
	return NULL;
}

static bool is_code_heap(const struct core *core, const struct core_segment *segment)
{
	const struct core_mapping *mapping = core_mapping_at(core, segment->start);
	if (!segment->executable || segment->start > INT64_MAX ||
	    (mapping && !mapping_is_code_heap(mapping->path)))
		return false;
	const uint8_t *magic = view_read(segment->bytes, 0, SELFMAG).pos;
	return !magic || memcmp(magic, ELFMAG, SELFMAG) != 0; // The vDSO is no file either.
}

static bool add_unknown(struct placements *gaps, uint64_t start, uint64_t end, bool is_body)
{
	struct placement gap = {.address = start, .size = MIN_OF(end - start, UINT32_MAX)};
	return (!is_body && gap.size < MIN_GAP) || ARRAY_PUSH(gaps, gap);
}

// The runtime's headers give away the bodies that were compiled before the trace began, or too late for it.
static bool cover_gap(const struct core *core, uint64_t start, uint64_t end, struct placements *gaps)
{
	const struct core_segment *segment = core_segment_at(core, start);
	uint64_t held_end = segment ? MIN_OF(end, segment->start + segment->bytes.size) : start;
	bool is_body = false;
	struct code_header header;
	for (uint64_t at = ALIGN_UP(start + sizeof(uint64_t), BODY_ALIGNMENT); at > start && at < held_end;
	     at += BODY_ALIGNMENT) {
		if (!code_header_read(core, at, &header))
			continue;
		if (!add_unknown(gaps, start, at, is_body))
			return false;
		start = at;
		is_body = true;
	}
	return add_unknown(gaps, start, end, is_body);
}

static bool cover_regions(const struct core *core, const struct placements *code,
			  const struct placements *regions, struct placements *gaps)
{
	size_t next = 0;
	uint64_t covered = 0;
	ARRAY_FOREACH (region, regions) {
		covered = MAX_OF(covered, region->address);
		while (covered < placement_end(region)) {
			while (next < code->count && placement_end(&code->items[next]) <= covered)
				next++;
			bool more = next < code->count && code->items[next].address < placement_end(region);
			uint64_t end = more ? code->items[next].address : placement_end(region);
			if (covered < end && !cover_gap(core, covered, end, gaps))
				return false;
			covered = more ? placement_end(&code->items[next]) : end;
		}
	}
	return true;
}

struct ilmap_error *core_cover_gaps(struct subject *subject, const struct core *core,
				    struct placements *regions)
{
	ARRAY_FOREACH (segment, &core->segments) {
		struct placement heap = {.address = segment->start, .size = segment->end - segment->start};
		if (is_code_heap(core, segment) && !ARRAY_PUSH(regions, heap))
			return error_no_memory();
	}
	CLEANUP(array_deinit) struct placements gaps = {0};
	if (!placements_sort(regions) || !cover_regions(core, &subject->code, regions, &gaps) ||
	    !ARRAY_APPEND(&subject->code, gaps.items, gaps.count) || !placements_sort(&subject->code))
		return error_no_memory();
	return NULL;
}
