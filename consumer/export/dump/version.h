// One code version as one line of JSON. This is most of a dump's bytes, so it is formatted directly.
#pragma once

#include <ilmap/resolve.h>

#include "base/writer.h"

struct version_form {
	bool standalone;	// For `jsonl`: the record also says what its module and trace are.
	const char *trace_name; // May be NULL.
};

// `code` is what symbols add, or NULL.
void dump_write_version(struct writer *w, const struct version_form *form, const struct ilmap_version *version,
			const struct ilmap_code *code);
