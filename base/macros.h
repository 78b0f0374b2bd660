// Scope guards and small expressions that every layer uses.
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

// Guards start initialised and never share a function with goto.
#define CLEANUP(function) __attribute__((cleanup(function)))

// Moves a pointer out of its guard, which is left NULL and so disarmed.
#define TAKE(pointer)                                                                                          \
	({                                                                                                     \
		__auto_type taken_ = (pointer);                                                                \
		(pointer) = NULL;                                                                              \
		taken_;                                                                                        \
	})

// Defines destroy##p, the guard for a pointer whose destructor accepts NULL.
#define DEFINE_GUARD(type, destroy)                                                                            \
	static inline void destroy##p(type **pointer)                                                          \
	{                                                                                                      \
		destroy(*pointer);                                                                             \
	}

// Returns the error, if any, of a call that gives a struct ilmap_error.
#define TRY(call)                                                                                              \
	do {                                                                                                   \
		struct ilmap_error *tried_ = (call);                                                           \
		if (tried_)                                                                                    \
			return tried_;                                                                         \
	} while (0)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define UNUSED __attribute__((unused))

// These evaluate an argument twice.
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ALIGN_UP(value, power_of_two) (((value) + ((power_of_two)-1)) / (power_of_two) * (power_of_two))

#define CACHE_LINE 64
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}
