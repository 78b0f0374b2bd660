// The core file of a 64-bit little-endian Linux process, as the kernel, gcore or createdump writes it.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "parsers/image/view.h"

struct core_segment {
	uint64_t start, end;
	struct view bytes; // From `start` on. Shorter than the range where the writer left memory out.
	bool executable;
};

struct core_mapping {
	uint64_t start, end, file_offset;
	const char *path;
};

struct core_thread {
	uint64_t stack_pointer, instruction;
};

struct core {
	uint16_t machine; // As in the ELF header.
	uint32_t pid;	  // 0 is unknown.
	uint64_t entry;	  // Of the executable; 0 is unknown.
	// The first thread that a signal stopped, counted from 1 in the order of the file; 0 is none.
	uint32_t signalled_thread;
	bool cut;
	ARRAY(struct core_segment) segments; // By start.
	ARRAY(struct core_mapping) mappings; // By start.
	ARRAY(struct core_thread) threads;   // By stack pointer.
};

// The result points into the file. Deinitialise it after a failure too.
struct ilmap_error *core_parse(struct view file, struct core *ret);
void core_deinit(struct core *core);

// Both give NULL when nothing is at the address.
const struct core_segment *core_segment_at(const struct core *core, uint64_t address);
const struct core_mapping *core_mapping_at(const struct core *core, uint64_t address);

// The cursor has failed unless the core holds all the bytes.
struct cursor core_read(const struct core *core, uint64_t address, uint64_t size);
