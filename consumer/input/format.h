// How a kind of trace is found and read. Files, folders and archives are walked elsewhere, and every file or
// member whose first bytes a format recognises is handed to it as a part.
#pragma once

#include <ilmap/open.h>

#include "consumer/input/source.h"
#include "parsers/blocks.h"

// One call of ilmap_open.
struct reading {
	struct ilmap_open_options options;
	struct record_sink *sink; // Where a trace's records go.
	struct ilmap *tables;	  // For a format that holds tables.
	const char *path;	  // What the caller named, if it is a path or a URL.
	bool stopped;		  // The monitor asked to end the input here.
	uint64_t bytes_done, bytes_total;
	uint64_t bytes_expanded; // By archives and decompressors.
};

struct input_format {
	const char *name;
	bool (*recognise)(const uint8_t *head, size_t size);
	// Without this, a second part is another trace, and an error.
	bool has_parts;
	// It fills `tables` itself and uses no sink. They are put in order afterwards.
	bool holds_tables;
	// `*state` is NULL at the first part. The source is valid only during the call.
	struct ilmap_error *(*read_part)(struct reading *reading, void **state, struct source *part);
	// Both may be NULL. `finish` follows the last part; `destroy` follows whatever happened, if there is a
	// state.
	struct ilmap_error *(*finish)(struct reading *reading, void *state);
	void (*destroy)(void *state);

	// For a recorder that leaves only a folder of this name when nothing was recorded. Where there is no
	// part of any format, that is an empty trace, and `finish` gets no state.
	const char *empty_folder;
	// A glob for the paths of parts, so that one whose first bytes are damaged is not overlooked.
	const char *part_pattern;
	// For a format that can also be named by a URL that starts with one of these, which end in NULL.
	const char *const *url_prefixes;
	struct ilmap_error *(*read_url)(struct reading *reading, const char *url);
	// For a format that ilmap_stream can read.
	const struct block_format *blocks;
};

// Each is one line of the table in formats.c.
extern const struct input_format nettrace_input, netperf_input, etl_input, ctf_input, dump_input;

// Drives a block format over a whole source, on as many threads as the options allow.
struct ilmap_error *read_blocks(struct reading *reading, const struct block_format *format,
				struct source *source);

// Reports progress and asks the monitor, which may set `stopped` or cancel. Sources do this by themselves in
// `fill`; a format that waits or works without them calls it several times a second.
struct ilmap_error *reading_poll(struct reading *reading);

// A source over a descriptor, which it does not close.
struct fd_source {
	struct source source;
	struct reading *reading;
	int fd;
	uint64_t base; // Where the descriptor stood at the start.
};

// Also reads the head. `path` may be NULL; it and `name` must outlive the source.
struct ilmap_error *fd_source_init(struct fd_source *source, struct reading *reading, int fd, const char *name,
				   const char *path);
