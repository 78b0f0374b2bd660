// The two forms of an answer.
#pragma once

#include <ilmap/answers.h>

#include "base/arena.h"
#include "base/writer.h"

// What one thread formats with.
struct answer_writer {
	struct writer out;
	// By version index, and shared by the threads: the JSON that all answers in a version have in common.
	_Atomic(const struct version_json *) *versions;
	struct arena arena; // Holds what this thread added to `versions`.
	struct writer scratch;
};

struct answer_format {
	void (*write_answer)(struct answer_writer *w, uint64_t address, const struct ilmap_location *location);
	// For text that is no query.
	void (*write_malformed)(struct writer *w, const char *text, const char *problem);
	// For an address at which several processes have code.
	void (*write_ambiguous)(struct writer *w, uint64_t address, const char *message);
};

extern const struct answer_format json_answers, text_answers;

// The frame of the version's own method, which has a name from the dll where the trace has none.
static inline const struct ilmap_frame *own_frame(const struct ilmap_span *span)
{
	return &span->frames[span->frame_count - 1];
}
