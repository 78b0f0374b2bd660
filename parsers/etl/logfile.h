// The frame of an ETW log. It is a chain of buffers, each a header and then the records of one CPU. There is no
// file header: the first record of the first buffer describes the session.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	ETL_BUFFER_HEADER_SIZE = 72,
	// So many bytes of a buffer are enough for etl_buffer_first_ticks.
	ETL_BUFFER_PROBE_SIZE = 192,
};

enum etl_buffer_flags {
	ETL_BUFFER_EVENTS_LOST = 0x02,
	ETL_BUFFER_BUFFER_LOST = 0x04,
	ETL_BUFFER_WIDE_CPU = 0x20,
	ETL_BUFFER_COMPRESSED = 0x40,
};

struct etl_buffer {
	uint64_t sequence;
	uint32_t size;	 // In the file, with the header.
	uint32_t filled; // After decompression, with the header.
	uint16_t cpu;
	uint16_t flags;
};

enum etl_mode {
	ETL_MODE_CIRCULAR = 0x2,
	ETL_MODE_NEW_FILE = 0x8, // The session goes on in another file when this one is full.
	ETL_MODE_COMPRESSED = 0x4000000,
};

#define FILETIME_PER_SECOND UINT64_C(10000000)

struct etl_logfile {
	uint64_t boot_time, start_time, end_time; // FILETIMEs. The end is 0 if the session was never stopped.
	uint64_t start_ticks, ticks_per_second;
	uint32_t buffer_size; // Before compression.
	uint32_t cpu_count, mode;
	uint32_t buffers_written, buffers_lost, events_lost;
	bool fixed_size;		     // Every buffer takes `buffer_size` bytes of the file.
	bool is_rundown;		     // Going by the names of the session and its file.
	const char *arch;		     // Of the machine, or NULL if the header does not tell.
	const char *unsupported_compression; // The name of the algorithm, if it is not XPRESS.
};

bool etl_recognise(const uint8_t *head, size_t size);
// False if the bytes end too soon or make no sense.
bool etl_logfile_decode(const uint8_t *head, size_t size, struct etl_logfile *ret);
// False for a time that nanoseconds since 1970 cannot hold.
bool etl_utc_ns(uint64_t filetime, int64_t *ret);
// Whether two logs were recorded together, so that their ticks can be merged.
bool etl_same_recording(const struct etl_logfile *a, const struct etl_logfile *b);

// `header` has ETL_BUFFER_HEADER_SIZE bytes.
struct etl_buffer etl_buffer_decode(const uint8_t *header);
// Searches a compressed log after damage. Gives the offset of the first likely header, or where fewer bytes
// than a header are left.
size_t etl_buffer_find(const struct etl_logfile *logfile, const uint8_t *bytes, size_t size);
bool etl_buffer_filled_is_sane(const struct etl_buffer *buffer);
// The time of the first record, which is the buffer's earliest. `bytes` start at the buffer's header.
bool etl_buffer_first_ticks(const struct etl_buffer *buffer, const uint8_t *bytes, size_t size, uint64_t *ret);
