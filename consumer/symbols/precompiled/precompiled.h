// What ReadyToRun images add to a trace: tables for precompiled code, and the code that no event lists.
// Images are opened when an answer first needs them. Threads may share all of this.
#pragma once

#include <ilmap/precompiled.h>

#include "base/error.h"
#include "parsers/image/view.h"

struct image;
struct precompiled;

// Opens no file. Map and symbols must outlive it; with NULL symbols, no image is ever found.
struct ilmap_error *precompiled_create(const struct ilmap *map, struct ilmap_symbols *symbols,
				       struct precompiled **ret);
void precompiled_destroy(struct precompiled *precompiled);

// For a version of ILMAP_KIND_PRECOMPILED, from the trace or from here: sets `version`, `table` and `no_table`.
// The version is the one given, but for an ILMAP_VERSION_ENTRY_ONLY one whose image is at hand. That is
// replaced by a version from here, which has its size, token and module.
struct ilmap_error *precompiled_describe(struct precompiled *precompiled, const struct ilmap_version *version,
					 struct ilmap_code *code);

// For a query to which ilmap_lookup gave no version: sets `version`, `native_offset`, `doubt` and the
// candidates, or leaves the answer alone if no image has code there.
struct ilmap_error *precompiled_find(struct precompiled *precompiled, const struct ilmap_query *query,
				     struct ilmap_answer *answer);

enum {
	MAX_PEEKS = 32
};

// A hint for prefetching, which opens nothing and takes no lock: for each address, a version from here that has
// been made and may hold it, or NULL. Gives how many of the results it has set.
size_t precompiled_peek(const struct precompiled *precompiled, const uint64_t *addresses, size_t count,
			const struct ilmap_version **ret);

// Versions from here have the index ILMAP_NONE, and each has a slot, NULL at first, for the resolver's use.
_Atomic(const struct ilmap_code *) *precompiled_slot(const struct ilmap_version *version);

struct mapped_image {
	const struct ilmap_version *const *versions; // Every method, by start, whether or not events list it.
	size_t count;
};

// For callers that know from elsewhere, such as a core, that the byte at `file_offset` of the file at `path`
// was at `address`. For a bundle, the offset must be the start of a mapping.
// The list is empty if that is no ReadyToRun image, is not at hand, or disagrees with the
// trace.
struct ilmap_error *precompiled_mapped(struct precompiled *precompiled, const struct ilmap_process *process,
				       const char *path, uint64_t address, uint64_t file_offset,
				       struct mapped_image *ret);

// The same for callers that want only a few methods. The first gives NULL in place of an empty list. The second
// accepts that, and gives NULL if no method of the image is at the address.
struct ilmap_error *precompiled_place(struct precompiled *precompiled, const struct ilmap_process *process,
				      const char *path, uint64_t address, uint64_t file_offset,
				      struct image **ret);
struct ilmap_error *precompiled_method_in(struct precompiled *precompiled, struct image *image,
					  uint64_t address, const struct ilmap_version **ret);

// The machine code of a precompiled version, from the trace or from here; zeroed if its image is not at hand.
// Funclets start at the table's later prolog entries.
struct ilmap_error *precompiled_code(struct precompiled *precompiled, const struct ilmap_version *version,
				     struct view *ret);

// The resolver defines this.
struct precompiled *resolver_precompiled(struct ilmap_resolver *resolver);
