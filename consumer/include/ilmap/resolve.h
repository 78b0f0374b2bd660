// Answers from a trace and its symbols together: source lines, inline frames and precompiled code.
#ifndef ILMAP_RESOLVE_H
#define ILMAP_RESOLVE_H

#include <ilmap/lookup.h>
#include <ilmap/symbols.h>

/** Threads may share it. What it gives lives as long as it does. */
struct ilmap_resolver;

struct ilmap_frame {
	const char *type, *name;
	const struct ilmap_module *module; /**< NULL when unknown, but may also be a stand-in. */
	uint32_t token;			   /**< 0 is unknown. */
	/**
	 * Of the statement in the innermost frame, and of the call in the others; or ILMAP_NONE. It counts the
	 * dll's IL, unless `no_line` is ILMAP_NO_LINE_IL_REWRITTEN.
	 */
	uint32_t il_offset;
	struct ilmap_line line;
	enum ilmap_no_line no_line;
	bool gap; /**< The runtime lost the link: unknown frames may lie between this one and the next. */
};

/**
 * A range of a version's code, from its start, in which every byte has the same answer. Region and IL offset
 * are the table's or, for code to which that gives no offset, the inline data's.
 */
struct ilmap_span {
	uint32_t start, end;
	enum ilmap_region region;
	uint32_t il_offset; /**< In the version's own method; ILMAP_NONE unless the region is IL. */
	const struct ilmap_frame *frames; /**< Innermost first; the last is the version's own method. */
	uint32_t frame_count;		  /**< At least 1. */
};

/** Whether a version was compiled from the IL in its dll. */
enum ilmap_il_state {
	ILMAP_IL_STATE_UNKNOWN,
	ILMAP_IL_STATE_ORIGINAL,
	ILMAP_IL_STATE_CHANGED,
};

/** All that is known of one version's code. */
struct ilmap_code {
	const struct ilmap_version *version;
	const struct ilmap_table *table; /**< The version's own, one from its ReadyToRun image, or NULL. */
	const char *no_table;		 /**< For precompiled code without a table, why, as a short code. */
	const struct ilmap_span *spans;	 /**< Ascending, not empty, and covering the code without holes. */
	uint32_t span_count;
	enum ilmap_il_state il_state;
	/** The version's inline tree with the names, call sites and lines that its symbols add, or NULL. */
	const struct ilmap_inlines *inlines;
};

struct ilmap_location {
	/**
	 * Region and IL offset are the span's. The version may be one that only an image tells of, whose
	 * index is ILMAP_NONE.
	 */
	struct ilmap_answer answer;
	const struct ilmap_code *code; /**< NULL when no method is there. */
	const struct ilmap_span *span; /**< Likewise. */
};

/** Map and symbols must outlive it. With NULL symbols it opens no file. */
ILMAP_API struct ilmap_error *ilmap_resolver_create(const struct ilmap *map, struct ilmap_symbols *symbols,
						    struct ilmap_resolver **ret);
/** Accepts NULL. */
ILMAP_API void ilmap_resolver_destroy(struct ilmap_resolver *resolver);

/** ilmap_lookup, with symbols. */
ILMAP_API struct ilmap_error *ilmap_resolve(struct ilmap_resolver *resolver, const struct ilmap_query *query,
					    struct ilmap_location *ret);
ILMAP_API struct ilmap_error *ilmap_resolve_version(struct ilmap_resolver *resolver,
						    const struct ilmap_version *version,
						    const struct ilmap_code **ret);

/** ilmap_resolve_version for a walk over many versions: the resolver does not keep the result. */
ILMAP_API struct ilmap_error *ilmap_code_create(struct ilmap_resolver *resolver,
						const struct ilmap_version *version, struct ilmap_code **ret);
/** Accepts NULL. Strings outlive the code. */
ILMAP_API void ilmap_code_destroy(struct ilmap_code *code);

/** The span that holds a byte of the code; past the end, the last. */
ILMAP_API const struct ilmap_span *ilmap_code_span(const struct ilmap_code *code, uint32_t native_offset);

/** The line of an entry of `code->table`, also of one whose row is empty and so lies in no span. */
ILMAP_API struct ilmap_error *ilmap_code_entry_line(const struct ilmap_code *code, uint32_t entry,
						    struct ilmap_line *ret);

/** The word that the JSON uses. NULL for values out of range. */
ILMAP_API const char *ilmap_il_state_name(enum ilmap_il_state state);

#endif
