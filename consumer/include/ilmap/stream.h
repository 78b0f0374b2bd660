// Reads an EventPipe stream as it comes, in memory that stays flat if dead code is forgotten.
// While one thread feeds or finishes a stream, no other may use it or its tables.
#ifndef ILMAP_STREAM_H
#define ILMAP_STREAM_H

#include <ilmap/tables.h>

struct ilmap_stream;

enum ilmap_change {
	ILMAP_CHANGE_LOAD,   /**< A version became known. Its table, if it has one, follows. */
	ILMAP_CHANGE_TABLE,  /**< A version got its table. */
	ILMAP_CHANGE_UNLOAD, /**< A lifetime ended. */
	ILMAP_CHANGE_REVIVE, /**< A rundown showed that an unload, already reported, was only the process's
				exit. */
};

struct ilmap_stream_options {
	size_t size;
	/** Code that has been dead for this long, in the trace's time, may be forgotten. 0 keeps everything. */
	int64_t forget_after_ns;
	/** Called from feed and finish, in time order. The version is valid only during the call. May be NULL.
	 */
	void (*changed)(void *context, enum ilmap_change change, const struct ilmap_version *version);
	void *context;
};

ILMAP_API struct ilmap_error *ilmap_stream_create(const struct ilmap_stream_options *options,
						  struct ilmap_stream **ret);
/** Takes any number of bytes. After an error the stream can only be destroyed. */
ILMAP_API struct ilmap_error *ilmap_stream_feed(struct ilmap_stream *stream, const void *bytes, size_t size);
/** Says that no more bytes come, and applies all that was held back. */
ILMAP_API struct ilmap_error *ilmap_stream_finish(struct ilmap_stream *stream);
/** Every event up to this time has been applied. ILMAP_NO_TIME before the first. */
ILMAP_API int64_t ilmap_stream_complete_until(const struct ilmap_stream *stream);
/**
 * The tables so far, for any call that takes a map. They, all that is borrowed from them and any resolver over
 * them last until the next feed or finish. Until the finish, versions are in the order in which they appeared.
 */
ILMAP_API const struct ilmap *ilmap_stream_tables(const struct ilmap_stream *stream);
/** Accepts NULL. */
ILMAP_API void ilmap_stream_destroy(struct ilmap_stream *stream);

#endif
