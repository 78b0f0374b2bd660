// Public options structs start with their size, so that callers built against any release can pass theirs.
#pragma once

#include <string.h>

#include "base/macros.h"

// Gives a whole struct by value from a pointer that may be NULL: fields that the caller lacks are zero.
#define OPTIONS_FROM(type, given)                                                                              \
	({                                                                                                     \
		type whole_ = {0};                                                                             \
		if (given)                                                                                     \
			memcpy(&whole_, (given), MIN_OF((given)->size, sizeof(whole_)));                       \
		whole_.size = sizeof(whole_);                                                                  \
		whole_;                                                                                        \
	})

// The word for an enum value in a table of words, or NULL.
#define WORD_FOR(words, value) ((size_t)(value) < COUNT_OF(words) ? (words)[value] : NULL)
