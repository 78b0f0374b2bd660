// From an address to its code version and IL offset, and back, by the trace alone.
#ifndef ILMAP_LOOKUP_H
#define ILMAP_LOOKUP_H

#include <ilmap/tables.h>

enum ilmap_query_flags {
	ILMAP_QUERY_TIME = 0x1,		  /**< `time_ns` is set. */
	ILMAP_QUERY_RETURN_ADDRESS = 0x2, /**< Look up the byte before the address. */
};

struct ilmap_query {
	uint64_t address;
	int64_t time_ns;
	uint32_t pid; /**< 0 is any process. */
	uint32_t flags;
};

enum ilmap_region {
	ILMAP_REGION_NO_MAP,
	ILMAP_REGION_IL,
	ILMAP_REGION_PROLOG,
	ILMAP_REGION_EPILOG,
	ILMAP_REGION_UNMAPPED,
	ILMAP_REGION_PAST_CAP,
};

/** Why other code may have been at the address. */
enum ilmap_doubt {
	ILMAP_CERTAIN,
	ILMAP_DOUBT_REUSED,	  /**< Several versions had it, and the query has no time. */
	ILMAP_DOUBT_LOAD_UNKNOWN, /**< The trace does not say when this code took it. */
	ILMAP_DOUBT_EVENTS_LOST,
	ILMAP_DOUBT_TRACE_CUT,
	ILMAP_DOUBT_FILTERED, /**< The dump leaves out other methods, or the stream has forgotten some. */
};

enum {
	ILMAP_MAX_CANDIDATES = 16
};

struct ilmap_answer {
	const struct ilmap_version *version; /**< NULL when no method is there. */
	uint64_t native_offset;		     /**< The address minus the start, also for a return address. */
	enum ilmap_region region;
	uint32_t il_offset; /**< ILMAP_NONE unless the region is ILMAP_REGION_IL. */
	enum ilmap_doubt doubt;
	/** With ILMAP_DOUBT_REUSED, how many versions had the address, and the latest of them, latest first. */
	size_t candidate_count;
	const struct ilmap_version *candidates[ILMAP_MAX_CANDIDATES];
};

/**
 * An address in no method is an answer. Fails with ILMAP_ERROR_AMBIGUOUS when several processes have code
 * there. The first call builds the index, and so can run out of memory.
 */
ILMAP_API struct ilmap_error *ilmap_lookup(const struct ilmap *map, const struct ilmap_query *query,
					   struct ilmap_answer *ret);

/** What a table, which may be NULL, says of one byte. `entry` is set to an index or ILMAP_NONE; it may be NULL.
 */
ILMAP_API enum ilmap_region ilmap_table_find(const struct ilmap_table *table, uint32_t native_offset,
					     uint32_t *entry);

/**
 * Gives in turn the rows that hold code of an IL offset: those of the greatest offset at or below it that has
 * any code. Start with `*position` 0. False when there are no more.
 */
ILMAP_API bool ilmap_table_next_range(const struct ilmap_table *table, uint32_t code_size, uint32_t il_offset,
				      size_t *position, struct ilmap_row *ret);

/** Whether the version had its address at a time. Code whose load is unknown counts as loaded from the start.
 */
ILMAP_API bool ilmap_version_alive(const struct ilmap_version *version, int64_t time_ns);

// The words that the JSON uses. NULL for ILMAP_CERTAIN and values out of range.
ILMAP_API const char *ilmap_region_name(enum ilmap_region region);
ILMAP_API const char *ilmap_doubt_name(enum ilmap_doubt doubt);

#endif
