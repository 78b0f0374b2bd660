// Writes the ELF symbol file of a subject whose code is sorted and does not overlap.
#pragma once

#include "consumer/export/native/elf_file.h"
#include "consumer/export/native/unwinder.h"

struct symbol_file_options {
	const struct machine *machine;
	const struct unwinder *unwinder; // NULL for no unwind rules.
	// Makes each address its own file offset. perf converts between the two for a sample, but forgets to
	// for the callers that `perf report` lists by default, and would find no lines for them.
	bool flat;
	unsigned threads;
	struct ilmap_monitor monitor;
};

// Fills in the counts of the subject's report.
struct ilmap_error *symbol_file_write(struct subject *subject, const struct symbol_file_options *options,
				      int fd, uint8_t build_id[BUILD_ID_SIZE]);

// Tells the monitor, and asks it whether to go on.
struct ilmap_error *export_progress(const struct ilmap_monitor *monitor, uint64_t done, uint64_t total);
