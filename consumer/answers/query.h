// The text of one query.
#pragma once

#include <ilmap/answers.h>

struct slice {
	const char *start, *end;
};

// Drops white space and byte-order marks from both ends.
struct slice slice_trim(struct slice text);
