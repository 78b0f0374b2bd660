// Tables and answers as JSON, in the forms that the installed schemas describe.
#ifndef ILMAP_JSON_H
#define ILMAP_JSON_H

#include <ilmap/resolve.h>

struct ilmap_dump_options {
	size_t size;
	bool lines;			 /**< One code version per line and nothing else: `jsonl`. */
	uint32_t threads;		 /**< 0 is one for each core. */
	const char *method;		 /**< Keeps only versions that match, as in ilmap_version_matches. */
	struct ilmap_resolver *resolver; /**< Adds what dlls and PDBs know. */
	const char *trace_name;		 /**< Put in each `jsonl` record, to tell traces apart. May be NULL. */
	struct ilmap_monitor monitor;	 /**< Progress counts code versions. */
};

ILMAP_API struct ilmap_error *ilmap_dump(const struct ilmap *map, const struct ilmap_dump_options *options,
					 int fd);

#endif
