// A first pass over perf.data, which finds the traced process in it.
#pragma once

#include "consumer/export/native/subject.h"
#include "consumer/export/perf/recording.h"

struct survey {
	const struct subject *subject;
	struct candidate *candidates;
};

// Takes a subject with the trace's own code, sorted. Sets the report's pid to `wanted_pid`, or if that is 0 to
// the process that has executable memory where that code lies, and adds the images which it mapped.
struct ilmap_error *survey_recording(struct survey *survey, struct subject *subject,
				     struct recording *recording, uint32_t wanted_pid);
void survey_deinit(struct survey *survey);

// Whether a process of the recording, traced or not, has a .NET runtime.
bool survey_saw_runtime(struct survey *survey, uint32_t pid);
