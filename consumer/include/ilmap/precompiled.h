// The ReadyToRun images of a trace's modules, and the code in them that no event lists.
#ifndef ILMAP_PRECOMPILED_H
#define ILMAP_PRECOMPILED_H

#include <ilmap/resolve.h>

/** Where a module's precompiled code lay, or why that is unknown. */
struct ilmap_image {
	const char *no_image; /**< NULL if an image was accepted; otherwise why not, as a short code. */
	const char *detail;   /**< The file that was accepted, or a sentence that says why none was. */
	uint64_t base, size;  /**< In the process; 0 unless an image was accepted. */
};

/** Looks for a module's image, and checks it against the trace. */
ILMAP_API struct ilmap_error *ilmap_resolve_image(struct ilmap_resolver *resolver,
						  const struct ilmap_module *module,
						  const struct ilmap_image **ret);

/**
 * Lists the code in a process's accepted images that the trace's own versions leave out or know only by its
 * entry point (ILMAP_VERSION_ENTRY_ONLY), ordered by start. Each version has a size, the lifetime of its module
 * and the index ILMAP_NONE, and can be passed to ilmap_resolve_version. The list lives as long as the resolver.
 */
ILMAP_API struct ilmap_error *ilmap_resolve_unlisted(struct ilmap_resolver *resolver,
						     const struct ilmap_process *process,
						     const struct ilmap_version *const **versions,
						     size_t *count);

#endif
