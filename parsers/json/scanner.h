// Walks JSON (RFC 8259) value by value through a small window, for files too large to be a jansson tree.
// jansson decodes only numbers that are not plain integers: it can abort if memory runs out within a string.
// Failure sticks, and ends every loop, so a reader checks `err` once.
#pragma once

#include <jansson.h>

#include "base/array.h"
#include "base/error.h"

// For one string. It equals the limit for a block of a trace.
#define SCAN_MAX_STRING_SIZE (64 * MIB)

enum scan_kind {
	SCAN_END, // Of the input, or after a failure.
	SCAN_OBJECT,
	SCAN_ARRAY,
	SCAN_STRING,
	SCAN_NUMBER,
	SCAN_TRUE,
	SCAN_FALSE,
	SCAN_NULL,
};

// UTF-8 without NUL. It is not terminated, and lasts until the next call of the scanner.
struct scan_text {
	const char *bytes;
	size_t length;
};

// Set `more` and `context`, and zero the rest.
struct scanner {
	// Appends further input, or sets `*ended`.
	struct ilmap_error *(*more)(void *context, struct bytes *window, bool *ended);
	void *context;
	struct ilmap_error *err;

	struct bytes window;
	const char *pos, *end;
	uint64_t window_offset;
	bool ended;
	bool just_entered;    // No comma comes before the next member or item.
	struct bytes decoded; // The latest string that was not plain ASCII.
};

// Skips a byte-order mark. Comes before any other call.
void scan_start(struct scanner *s);
void scanner_deinit(struct scanner *s);
// Takes the error, unless there is one already.
void scan_fail(struct scanner *s, struct ilmap_error *err);
uint64_t scan_offset(const struct scanner *s);

// Says what the next value is. Each of the calls below needs it to have given the matching kind.
enum scan_kind scan_peek(struct scanner *s);

// Enters an object or an array. Then each true result of scan_member or scan_item stands before a value, which
// the caller must read or skip.
void scan_enter(struct scanner *s);
bool scan_item(struct scanner *s);
// Sets `*index` to the key's place in a table whose entries, `stride` bytes apart, start with a struct
// scan_text, or to `count`. The search starts at the index that it holds, so keys in order cost one comparison.
bool scan_member(struct scanner *s, const struct scan_text *keys, size_t stride, size_t count, size_t *index);
// For keys that are data: appends the key to `key`.
bool scan_any_member(struct scanner *s, struct bytes *key);

struct scan_text scan_string(struct scanner *s);
// False, with the number skipped, if it is not a whole one of 64 bits.
bool scan_integer(struct scanner *s, bool *negative, uint64_t *magnitude);
// Skips a value of any kind.
void scan_skip(struct scanner *s);
