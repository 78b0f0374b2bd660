// The file that `perf record` writes (tools/perf/Documentation/perf.data-file-format.txt in Linux): a header,
// the events' attributes, the records, then a table of feature sections and those sections.
#pragma once

#include "base/sort.h"
#include "base/writer.h"
#include "parsers/image/view.h"

#define PERF_RECORD_COMMAND "`perf record -k mono -g -o perf.data ...`"

enum {
	PERF_HEADER_SIZE = 104,
	PERF_DATA_SIZE_OFFSET = 48,
	PERF_SECTION_SIZE = 16, // An offset and a size.
	PERF_BUILD_ID_ROOM = 20,
};

// Which fields the records of one event have.
struct perf_layout {
	uint64_t sample_type, read_format;
};

struct perf_file {
	uint64_t attributes_offset, attributes_size, attribute_size;
	uint64_t data_offset, data_size;
	unsigned feature_count;
	ARRAY(struct perf_layout) layouts; // Of each event. The first also stands for records that name none.
	// Only where the layouts differ: each id with the index of its event, by id.
	ARRAY(struct sort_item) ids;
};

struct perf_record {
	uint32_t type;
	uint16_t misc;
	struct cursor body;
};

struct perf_mapping {
	uint32_t pid;
	uint64_t start, size, file_offset;
	const char *path;
	const uint8_t *build_id; // Only written.
	uint8_t build_id_size;
};

// Both refuse, with the command that helps, whatever cannot be matched to a trace. The second takes the bytes
// up to `data_offset`. Deinitialise after a failure too.
struct ilmap_error *perf_header_parse(struct cursor header, uint64_t file_size, struct perf_file *ret);
struct ilmap_error *perf_attributes_parse(struct view front, struct perf_file *perf);
void perf_file_deinit(struct perf_file *file);

// False, with the cursor where it was, unless a whole record follows.
bool perf_record_next(struct cursor *records, struct perf_record *ret);
// In nanoseconds of CLOCK_MONOTONIC. 0 for a record that has none, which perf applies as soon as it reads it.
uint64_t perf_record_time(const struct perf_file *file, const struct perf_record *record);
// The return addresses in the user's part of a sample's call chain, 8 bytes each, and the sample's process.
// Empty for any other record.
struct cursor perf_record_callers(const struct perf_file *file, const struct perf_record *record,
				  uint32_t *pid);
// False unless the record maps code into a process.
bool perf_record_mapping(const struct perf_record *record, struct perf_mapping *ret);

// Writes the record of an executable mapping, whose path is shorter than PATH_MAX.
void perf_mapping_write(struct writer *out, const struct perf_file *file, const struct perf_mapping *mapping,
			uint64_t time);
