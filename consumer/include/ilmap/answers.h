// Queries as people type them, and answers as text or JSON, one at a time or by the million.
#ifndef ILMAP_ANSWERS_H
#define ILMAP_ANSWERS_H

#include <ilmap/resolve.h>

/**
 * Reads ADDRESS[@NS]. The address is hexadecimal, with or without 0x, and may have the padding, quotes and
 * backtick that come with pasting. Gives NULL, or a static text that says what is wrong.
 */
ILMAP_API const char *ilmap_query_parse(const char *text, size_t length, struct ilmap_query *ret);

struct ilmap_answer_options {
	size_t size;
	bool json;	     /**< One line of JSON for each query. Otherwise text for people. */
	bool return_address; /**< Every address is a return address. */
	bool stack;	     /**< Every address but the first is. */
	uint32_t threads;    /**< 0 is one for each core. The output is the same for any number. */
};

/** How many queries there were, and how many of them got an error in place of an answer. */
struct ilmap_answer_totals {
	uint64_t queries, malformed, ambiguous;
	/** If any was ambiguous, the first of those, whose lookup fails with a list of the processes. */
	struct ilmap_query first_ambiguous;
};

/** Writes the answers, in order. `resolver` must be one for `map`. */
ILMAP_API struct ilmap_error *ilmap_answer_queries(const struct ilmap *map, struct ilmap_resolver *resolver,
						   const struct ilmap_answer_options *options,
						   const struct ilmap_query *queries, size_t count,
						   int output_fd, struct ilmap_answer_totals *ret);

/**
 * The same for one query on each line of `input_fd`, up to its end. Blank lines are skipped. A whole line is
 * answered without waiting for the next, so both descriptors may be pipes to one program.
 */
ILMAP_API struct ilmap_error *ilmap_answer_lines(const struct ilmap *map, struct ilmap_resolver *resolver,
						 const struct ilmap_answer_options *options, int input_fd,
						 int output_fd, struct ilmap_answer_totals *ret);

enum {
	ILMAP_ESCAPE_MIN_SIZE = 8
};

/**
 * Makes text safe for a terminal: control characters, direction overrides and bytes that are not UTF-8 become
 * escapes. Fills the buffer, of at least ILMAP_ESCAPE_MIN_SIZE bytes, with as much as fits and a terminator,
 * and gives the rest of the text.
 */
ILMAP_API const char *ilmap_escape(const char *text, char *buffer, size_t size);

#endif
