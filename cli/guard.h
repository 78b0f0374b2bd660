// Runs a function on a variable when its scope ends.
#pragma once

#include <stdlib.h>

#define GUARD(function) __attribute__((cleanup(function)))

// Returns the status of a step that did not end in STATUS_DONE.
#define REQUIRE(step)                                                                                          \
	do {                                                                                                   \
		enum exit_status required_ = (step);                                                           \
		if (required_ != STATUS_DONE)                                                                  \
			return required_;                                                                      \
	} while (0)

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}
