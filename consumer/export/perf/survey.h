// A first pass over perf.data, which finds the traced process in it.
#pragma once

#include "base/hash.h"
#include "consumer/export/native/subject.h"
#include "consumer/export/perf/recording.h"

struct image_mapping {
	uint64_t key; // Its start.
	uint64_t size, file_offset;
	char *path;
	UT_hash_handle hh;
};

struct survey {
	const struct subject *subject;
	struct candidate *candidates;
	const struct image_mapping *images; // The assemblies that the traced process mapped.
};

// Takes a subject with the trace's own code, sorted. Sets the report's pid to `wanted_pid`, or if that is 0 to
// the process that has executable memory where that code lies.
struct ilmap_error *survey_recording(struct survey *survey, struct subject *subject,
				     struct recording *recording, uint32_t wanted_pid);
void survey_deinit(struct survey *survey);

// Whether a process of the recording, traced or not, has a .NET runtime.
bool survey_saw_runtime(struct survey *survey, uint32_t pid);
