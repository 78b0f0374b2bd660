// Finds each method's code, in a core or in its image, and writes the unwind rules that follow from it.
#pragma once

#include "base/sort.h"
#include "base/writer.h"
#include "consumer/export/native/subject.h"
#include "parsers/core/core.h"

// Threads may share it.
struct unwinder {
	const struct machine *machine;
	const struct core *core;
	struct precompiled *precompiled;
	// Versions that an on-stack replacement may take over from, by method.
	ARRAY(struct sort_item) replaceable;
	// By address. The value is the stack pointer of a fault that was handled on another stack, or 0.
	ARRAY(struct sort_item) faults;
};

// One thread's own. A zeroed one is empty.
struct unwinder_scratch {
	ARRAY(struct frame_mark) marks;
	struct frame_rules rules;
};

struct ilmap_error *unwinder_init(struct unwinder *unwinder, const struct subject *subject,
				  const struct machine *machine, const struct core *core);
void unwinder_deinit(struct unwinder *unwinder);
void unwinder_scratch_deinit(struct unwinder_scratch *scratch);

// The cursor has failed if the code is not at hand.
struct ilmap_error *unwinder_find_bytes(const struct unwinder *unwinder, const struct placement *placement,
					struct cursor *ret);

// `code` is zeroed for a placement without a version. `assumed` tells whether the rule is that of a chain of
// frame pointers, for want of a better one.
struct ilmap_error *unwinder_write(const struct unwinder *unwinder, struct unwinder_scratch *scratch,
				   const struct placement *placement, const struct ilmap_code *code,
				   struct writer *out, bool *assumed);
