// The process that a symbol file describes, and where its code lies.
#pragma once

#include <ilmap/export.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/error.h"
#include "parsers/prolog/frames.h"

struct placement {
	uint64_t address, size;		     // In the symbol file. The sum does not overflow.
	const struct ilmap_version *version; // NULL for code that nothing names.
	bool is_lead_in; // One byte that stands for the first instruction of the code after it: see faults.h.
};

struct placements {
	struct placement *items;
	size_t count, capacity;
};

static inline uint64_t placement_end(const struct placement *placement)
{
	return placement->address + placement->size;
}

// Stably, by address. False means no memory.
bool placements_sort(struct placements *placements);

struct subject {
	const struct ilmap *map;
	struct ilmap_resolver *resolver;
	const struct ilmap_process *process;
	struct placements code;
	struct arena arena; // Holds the versions that only a core tells of.
	struct ilmap_export_report report;
};

void subject_deinit(struct subject *subject);
// Copies as much of the report as the caller has room for. Accepts NULL.
void subject_report(const struct subject *subject, struct ilmap_export_report *ret);

// Takes `wanted`, or else the one process that has code. A time that is not NULL and a pid that is not 0 help
// to tell several apart.
struct ilmap_error *subject_choose(struct subject *subject, const struct ilmap_process *wanted,
				   const int64_t *at_ns, uint32_t pid);
// Any of the three may know it: the trace, `arch` (or NULL) and `elf_machine` (or 0). They must agree.
struct ilmap_error *subject_machine(struct subject *subject, const char *arch, uint16_t elf_machine,
				    const struct machine **ret);

struct ilmap_error *subject_add(struct subject *subject, const struct ilmap_version *version);
// Adds every lifetime of the process's code that the trace lists, in order of address.
struct ilmap_error *subject_add_listed(struct subject *subject);
// Adds the rest of the images whose place the trace gives away.
struct ilmap_error *subject_add_unlisted(struct subject *subject);
// Adds the methods of the image whose byte `file_offset` a core has at `address`, if it is at hand.
struct ilmap_error *subject_add_image(struct subject *subject, const char *path, uint64_t address,
				      uint64_t file_offset, bool *found);
// Orders the code, and drops what was added twice.
struct ilmap_error *subject_sort(struct subject *subject);
// Keeps the sorted code of one moment, which does not overlap. NULL is the end.
void subject_keep_moment(struct subject *subject, const int64_t *at_ns);
// Keeps the code that matches a pattern of ilmap_version_matches. NULL keeps all.
struct ilmap_error *subject_keep_matching(struct subject *subject, const char *pattern);

// Whether the version gave up its address while the process ran.
bool version_was_freed(const struct ilmap_version *version);
// A mapping's name without the kernel's remark on a deleted file. NULL means no memory.
char *mapping_file(const char *path);
// Whether a mapping's name is that of an assembly, or of memory in which the runtime may put what it compiles.
bool mapping_is_assembly(const char *path);
bool mapping_is_code_heap(const char *path);
