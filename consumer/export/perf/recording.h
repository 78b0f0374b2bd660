// An open perf.data, whose records are read through a buffer of fixed size.
#pragma once

#include <ilmap/common.h>

#include "parsers/perf/perf_data.h"

struct recording {
	int fd;
	uint64_t size;
	struct bytes front; // All that precedes the records.
	struct perf_file file;
	uint8_t *buffer;
	struct ilmap_monitor monitor;
};

// Start with `fd` -1, and deinitialise after a failure too.
struct ilmap_error *recording_open(struct recording *recording, const char *path);
void recording_deinit(struct recording *recording);

// Takes as many whole records as `records` has, and leaves the cursor after them. They lie in `buffer`.
typedef struct ilmap_error *record_visitor(void *context, struct cursor *records);
struct ilmap_error *recording_walk(struct recording *recording, record_visitor *visit, void *context);

// Writes the parts around the records, for a file whose records are `growth` bytes longer.
struct ilmap_error *recording_write_front(struct recording *recording, uint64_t growth, int fd);
struct ilmap_error *recording_write_back(struct recording *recording, uint64_t growth, int fd);
