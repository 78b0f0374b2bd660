// The files of one ETW recording, and an index of their buffers.
//
// A file is not in time order, but each buffer is. So the buffers are indexed by the time of their first record
// and then read in that order, which keeps only those in memory that overlap. A pipe or an archive's member
// cannot be read twice: its buffers are sifted as they pass, and what matters of them waits, past the
// first few megabytes in a spool.
#pragma once

#include "base/arena.h"
#include "consumer/input/format.h"
#include "consumer/input/spool.h"
#include "parsers/etl/sift.h"

struct etl_file {
	const char *name;
	const char *path;   // NULL unless it is a file on disk.
	const char *prefix; // Starts a diagnostic, if the recording has several files.
	struct etl_logfile logfile;
	struct source *source; // Where indexed buffers are read from; NULL if they came as a stream.

	// What the walk along the buffers found.
	uint64_t offset, expanded_size;
	uint64_t buffers, highest_sequence;
	uint64_t bad_headers, first_bad_header;
	uint16_t flags; // Of all buffers together.
	bool searching; // For the next buffer, after one whose size is damaged.
	bool ended, cut;
};

struct etl_slot {
	struct etl_buffer buffer;
	uint64_t offset;
	uint64_t ticks;	     // Of its first record; 0 until known.
	uint64_t next_ticks; // The same for the next buffer of its CPU; UINT64_MAX if there is none.
	struct etl_run *run; // NULL until sifted, while spooled, and once merged.
	uint64_t spool_offset;
	uint32_t spooled_size; // 0 unless the run is in the spool.
	uint32_t file;
};

struct etl_recording {
	struct reading *reading;
	struct arena names;
	ARRAY(struct etl_file) files;
	ARRAY(struct etl_slot) slots;
	size_t held_size; // Of the runs that streams have left in memory.
	struct spool spool;
};

// Both add the buffers of a file to the index. The first needs the file's `source`.
struct ilmap_error *etl_index_file(struct etl_recording *recording, uint32_t number);
struct ilmap_error *etl_index_stream(struct etl_recording *recording, uint32_t file, struct source *stream);
struct ilmap_error *etl_index_sort(struct etl_recording *recording);

// Gives everything in the sorted index to the sink.
struct ilmap_error *etl_replay(struct etl_recording *recording);

// About so many bytes, after decompression, make a piece of work for one thread.
#define ETL_PIECE_SIZE (256 * KIB)
#define ETL_SOLO_PIECES 2
