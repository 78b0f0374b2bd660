// A profile of the trace's own stacks, by method, IL offset and source line.
#ifndef ILMAP_PROFILE_H
#define ILMAP_PROFILE_H

#include <ilmap/open.h>
#include <ilmap/resolve.h>

/** A trace's tables, and its samples of one event. Read-only once open, so threads may share it. */
struct ilmap_profile;

enum ilmap_profile_event {
	ILMAP_PROFILE_SAMPLES,
	ILMAP_PROFILE_ALLOC,
	ILMAP_PROFILE_EXCEPTION,
	ILMAP_PROFILE_CONTENTION,
};

struct ilmap_profile_options {
	size_t size;
	enum ilmap_profile_event event;
	/** Keeps only samples from `from_ns` up to, but without, `to_ns`. */
	bool has_range;
	int64_t from_ns, to_ns;
	const struct ilmap_open_options *open; /**< May be NULL. */
};

/** Like ilmap_open, in the same single pass. A trace without the event opens, but cannot be written. */
ILMAP_API struct ilmap_error *ilmap_profile_open(const char *path, const struct ilmap_profile_options *options,
						 struct ilmap_profile **ret);
ILMAP_API struct ilmap_error *ilmap_profile_open_fd(int fd, const struct ilmap_profile_options *options,
						    struct ilmap_profile **ret);
/** They live as long as the profile. */
ILMAP_API const struct ilmap *ilmap_profile_tables(const struct ilmap_profile *profile);
/** Accepts NULL. */
ILMAP_API void ilmap_profile_close(struct ilmap_profile *profile);

enum ilmap_profile_format {
	ILMAP_PROFILE_TOP,
	ILMAP_PROFILE_FOLDED,
	ILMAP_PROFILE_PPROF,
	ILMAP_PROFILE_SPEEDSCOPE,
	ILMAP_PROFILE_FLAMEGRAPH,
};

/** What tells two frames of one method apart. */
enum ilmap_profile_detail {
	ILMAP_PROFILE_BY_LINE, /**< The IL offset stands in where there is no line. */
	ILMAP_PROFILE_BY_IL,
	ILMAP_PROFILE_BY_METHOD,
};

enum ilmap_profile_weight {
	/** Bytes for allocations; time for contention, except in the folded format; otherwise the count. */
	ILMAP_PROFILE_WEIGHT_DEFAULT,
	ILMAP_PROFILE_WEIGHT_COUNT,
	ILMAP_PROFILE_WEIGHT_AMOUNT, /**< Bytes or nanoseconds, for the events that have them. */
};

struct ilmap_profile_write_options {
	size_t size;
	enum ilmap_profile_format format;
	enum ilmap_profile_detail detail;
	enum ilmap_profile_weight weight;
	bool tiers;	/**< Each tier of a method is a method of its own. */
	bool raw_names; /**< Keeps the compiler's names for lambdas and state machines, and type arguments. */
	uint32_t top_rows;  /**< 0 is 20. */
	const char *method; /**< Keeps only samples with a frame that matches, as in ilmap_version_matches. */
	/** Over ilmap_profile_tables. NULL gives IL offsets but no lines. With one, `top` reads source files.
	 */
	struct ilmap_resolver *resolver;
};

/** Fails with ILMAP_ERROR_ARGUMENT, and says how to record the event, if there is no sample to write. */
ILMAP_API struct ilmap_error *ilmap_profile_write(const struct ilmap_profile *profile,
						  const struct ilmap_profile_write_options *options, int fd);

#endif
