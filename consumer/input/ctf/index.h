// The packets of a recording, found from their headers alone.
#pragma once

#include "consumer/input/ctf/catalog.h"

struct indexed_packet {
	struct ctf_packet header; // `content_size` counts only the bytes that exist.
	const struct ctf_file *file;
	uint64_t offset;
	uint32_t stream;    // Below the index's `stream_count`.
	bool cut;	    // Some of its events are missing.
	bool breaks_stream; // What follows it in its file is missing or unreadable.
};

struct ctf_index {
	// Each packet that has events, once, in order of trace and then of time.
	ARRAY(struct indexed_packet) packets;
	uint32_t stream_count;
};

// Also tells the sink of the clock, and of every loss that the headers show.
struct ilmap_error *ctf_index_build(struct reading *reading, struct ctf_catalog *catalog,
				    struct ctf_index *ret);
void ctf_index_deinit(struct ctf_index *index);
