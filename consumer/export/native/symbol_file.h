// Writes the ELF symbol file of a subject whose code is sorted and does not overlap.
#pragma once

#include "consumer/export/native/elf_file.h"
#include "consumer/export/native/unwinder.h"

struct symbol_file_options {
	const struct machine *machine;
	const struct unwinder *unwinder; // NULL for no unwind rules.
	bool one_section;		 // perf knows only one distance between offsets and addresses.
	unsigned threads;
	struct ilmap_monitor monitor;
};

// Fills in the counts of the subject's report.
struct ilmap_error *symbol_file_write(struct subject *subject, const struct symbol_file_options *options,
				      int fd, struct elf_identity *ret);

// Tells the monitor, and asks it whether to go on.
struct ilmap_error *export_progress(const struct ilmap_monitor *monitor, uint64_t done, uint64_t total);
