// An open Portable PDB. A method's lines are decoded when first asked for. Threads may share it.
#pragma once

#include "consumer/symbols/files/image_bytes.h"
#include "consumer/symbols/files/memo.h"
#include "consumer/symbols/files/source_paths.h"
#include "parsers/image/pdb.h"

struct pdb_file {
	struct pdb pdb;
	struct image_bytes bytes;
	struct source_maps source_maps;
	struct memo methods;
	struct pdb_documents *documents; // Under the lock of `methods`.
};

// The visible sequence points of a method, by ascending offset.
struct method_lines {
	const uint32_t *offsets;
	const struct ilmap_line *lines;
	uint32_t count;
	uint32_t il_size;	    // 0 if the PDB does not tell.
	enum ilmap_no_line no_line; // Why the count is 0.
};

// Takes the bytes over, also when it fails. The maps must outlive it.
struct ilmap_error *pdb_file_create(struct image_bytes bytes, struct source_maps source_maps,
				    struct pdb_file **ret);
void pdb_file_destroy(struct pdb_file *file);
DEFINE_GUARD(struct pdb_file, pdb_file_destroy)

struct ilmap_error *pdb_file_method(struct pdb_file *file, uint32_t token, struct method_lines *ret);

// How many points lie at or below an offset. Offsets for which that is equal share their statement.
static inline size_t method_lines_passed(const struct method_lines *method, uint32_t il_offset)
{
	return PARTITION_POINT(i, method->count, method->offsets[i] <= il_offset);
}

// Code under a hidden point belongs to the visible one before it, as in the runtime's stack traces.
enum ilmap_no_line method_lines_find(const struct method_lines *method, uint32_t il_offset,
				     struct ilmap_line *ret);
