// An error is an object that a call returns: NULL is success, and the caller destroys anything else.
// Errors are for work that cannot go on. A damaged record is a diagnostic instead.
#pragma once

#include "base/macros.h"

// The values are those of the public enum ilmap_error_code.
enum error_code {
	ERROR_NO_MEMORY = 1,
	ERROR_SYSTEM,
	ERROR_FORMAT,
	ERROR_UNSUPPORTED,
	ERROR_LIMIT,
	ERROR_ARGUMENT,
	ERROR_AMBIGUOUS,
	ERROR_CANCELLED,
};

struct ilmap_error {
	enum error_code code;
	int system_errno; // 0 unless the code is ERROR_SYSTEM.
	const char *message;
};

// None of these fails: without memory for the message they give error_no_memory().
__attribute__((returns_nonnull)) struct ilmap_error *error_no_memory(void);
__attribute__((returns_nonnull))
PRINTF_LIKE(2) struct ilmap_error *error_new(enum error_code code, const char *format, ...);
// Appends ": " and the text of errno.
__attribute__((returns_nonnull)) PRINTF_LIKE(1) struct ilmap_error *error_from_errno(const char *format, ...);
// Consumes the error and gives one whose message starts with the context and ": ". Passes NULL through.
PRINTF_LIKE(2) struct ilmap_error *error_in(struct ilmap_error *err, const char *format, ...);

void error_destroy(struct ilmap_error *err);
DEFINE_GUARD(struct ilmap_error, error_destroy)
