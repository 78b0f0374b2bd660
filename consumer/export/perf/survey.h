// A first pass over perf.data, which finds the traced process in it.
#pragma once

#include "consumer/export/native/subject.h"
#include "consumer/export/perf/recording.h"

// Takes a subject with the trace's own code, sorted. Sets the report's pid to `wanted_pid`, or if that is 0 to
// the process that has executable memory where that code lies, and adds the images which it mapped.
struct ilmap_error *survey_recording(struct subject *subject, struct recording *recording, uint32_t wanted_pid);
