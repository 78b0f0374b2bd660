// The files of a recording, sorted into traces by the UUID that each one carries. Their names play no part, so
// rotation chunks and snapshots of one trace come together wherever they lie.
#pragma once

#include "base/array.h"
#include "base/hash.h"
#include "consumer/input/format.h"
#include "consumer/input/spool.h"
#include "parsers/ctf/metadata.h"

struct ctf_uuid {
	uint8_t bytes[CTF_UUID_SIZE];
};

struct ctf_trace {
	struct ctf_uuid key;
	UT_hash_handle hh;
	const char *name;	      // Of its metadata file; NULL while none is known.
	struct ctf_metadata metadata; // The longest: LTTng only appends to it.
	struct arena arena;	      // Holds the metadata.
};

struct ctf_file {
	const struct ctf_trace *trace; // NULL if the start of the file does not tell.
	const char *name;
	const char *path; // NULL if the bytes are in the spool.
	uint64_t offset, size;
};

// Starts zeroed, but for the descriptor, which is -1.
struct ctf_catalog {
	struct ctf_trace *traces;
	ARRAY(struct ctf_file) files;
	struct arena names;
	struct spool spool; // Members of archives, so that no name from an archive reaches the disk.
	// The file on disk that was read last.
	int open_fd;
	const char *open_path;
};

static inline bool ctf_trace_is_read(const struct ctf_trace *trace)
{
	return trace && trace->name && trace->metadata.domain == CTF_DOMAIN_USER;
}

struct ilmap_error *ctf_catalog_add(struct ctf_catalog *catalog, struct source *part);
// NULL unless the trace's metadata is there.
const struct ctf_trace *ctf_catalog_find(const struct ctf_catalog *catalog, const uint8_t *uuid);
// Fails unless the files make one recording that can be read.
struct ilmap_error *ctf_catalog_check(const struct ctf_catalog *catalog);
// Gives fewer bytes only where the file ends.
struct ilmap_error *ctf_catalog_read(struct ctf_catalog *catalog, const struct ctf_file *file, void *buffer,
				     size_t size, uint64_t offset, size_t *ret);
void ctf_catalog_deinit(struct ctf_catalog *catalog);
