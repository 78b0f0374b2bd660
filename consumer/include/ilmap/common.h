// Errors, callbacks and the values that stand for "unknown".
#ifndef ILMAP_COMMON_H
#define ILMAP_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define ILMAP_API extern "C" __attribute__((visibility("default")))
#else
#define ILMAP_API __attribute__((visibility("default")))
#endif

/** An unknown or absent 32-bit number. */
#define ILMAP_NONE UINT32_MAX
/** An unknown or absent time. Times are nanoseconds from the trace's start. */
#define ILMAP_NO_TIME INT64_MIN

/** NULL is success; the caller destroys anything else. */
struct ilmap_error;

enum ilmap_error_code {
	ILMAP_ERROR_NO_MEMORY = 1,
	ILMAP_ERROR_SYSTEM,	 /**< A system call failed: see ilmap_error_errno. */
	ILMAP_ERROR_FORMAT,	 /**< The input is not what it must be. */
	ILMAP_ERROR_UNSUPPORTED, /**< The input is of a known kind or version that is not read. */
	ILMAP_ERROR_LIMIT,	 /**< The input is past a documented limit. */
	ILMAP_ERROR_ARGUMENT,
	ILMAP_ERROR_AMBIGUOUS, /**< Several traces or processes fit; the message lists them. */
	ILMAP_ERROR_CANCELLED,
};

ILMAP_API enum ilmap_error_code ilmap_error_code(const struct ilmap_error *err);
/** 0 unless the code is ILMAP_ERROR_SYSTEM. */
ILMAP_API int ilmap_error_errno(const struct ilmap_error *err);
/** One line that says what and where. It may quote the input, so escape it for a terminal. */
ILMAP_API const char *ilmap_error_message(const struct ilmap_error *err);
/** Accepts NULL. */
ILMAP_API void ilmap_error_destroy(struct ilmap_error *err);

enum ilmap_action {
	ILMAP_CONTINUE,
	ILMAP_STOP,   /**< Ends the input here and keeps what has been read. */
	ILMAP_CANCEL, /**< Fails with ILMAP_ERROR_CANCELLED. */
};

/** Callbacks run on any thread, but one at a time. Either may be NULL. */
struct ilmap_monitor {
	/** In bytes of input; `total` is 0 when unknown. */
	void (*progress)(void *context, uint64_t done, uint64_t total);
	/** Asked several times a second, also while waiting for input. */
	enum ilmap_action (*cancel)(void *context);
	void *context;
};

/** The library's release, such as "0.1.0". */
ILMAP_API const char *ilmap_release(void);

#endif
