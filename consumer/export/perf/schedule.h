// Which part of the symbol file perf must find at each of the process's addresses, at each time.
//
// One file serves every lifetime of an address. Code that had its address to itself lies there in the file too,
// and other code gets a place past the end. Code that stayed to the end in an address of its own is mapped in
// long runs, and other code for its lifetime.
#pragma once

#include "base/sort.h"
#include "consumer/export/native/subject.h"

struct lease {
	uint64_t start, end;  // In the process.
	uint64_t address;     // In the symbol file.
	uint64_t from, until; // On perf's clock; 0 and UINT64_MAX for a run.
	uint64_t reach;	      // The greatest `end` of this lease and all before it.
};

struct schedule {
	ARRAY(struct lease) leases; // By start.
	// The beginnings and ends of leases, by time. The value is twice the index, plus 1 for a beginning.
	ARRAY(struct sort_item) changes;
};

// Takes a subject with all its lifetimes, sorted, and moves its code to where the symbol file has it.
struct ilmap_error *schedule_make(struct subject *subject, struct schedule *ret);
void schedule_deinit(struct schedule *schedule);
