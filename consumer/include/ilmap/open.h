// Reads a whole trace, or a dump of one. The content decides the format. A cut or damaged trace opens with what
// it holds, plus a diagnostic.
#ifndef ILMAP_OPEN_H
#define ILMAP_OPEN_H

#include <ilmap/tables.h>

struct ilmap_open_options {
	size_t size;
	uint32_t pid;	  /**< Keeps only this process, and fails if the trace lacks it. 0 keeps all. */
	uint32_t threads; /**< 0 is one for each core. The result is the same for any number. */
	/** The program that reads LTTng traces. NULL is the installed one. */
	const char *worker_path;
	struct ilmap_monitor monitor;
};

/** `path` is a file, a folder, an archive, or the net:// URL of a live LTTng session. */
ILMAP_API struct ilmap_error *ilmap_open(const char *path, const struct ilmap_open_options *options,
					 struct ilmap **ret);
/** Reads from the descriptor's position to its end, and leaves it open. It may be a pipe. */
ILMAP_API struct ilmap_error *ilmap_open_fd(int fd, const struct ilmap_open_options *options,
					    struct ilmap **ret);
/** The bytes are not needed after the call. */
ILMAP_API struct ilmap_error *ilmap_open_memory(const void *bytes, size_t size,
						const struct ilmap_open_options *options, struct ilmap **ret);
/** Accepts NULL. Ends the life of every pointer borrowed from the map. */
ILMAP_API void ilmap_close(struct ilmap *map);

#endif
