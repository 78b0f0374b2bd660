// From the file's stack ids, which last until the next sequence point, to the sink's.
#pragma once

#include "base/array.h"
#include "base/cursor.h"
#include "parsers/records.h"

struct file_stack {
	uint32_t file_id;
	uint32_t sink_id; // 0 until an event that is wanted uses it.
	size_t offset, size;
};

// A zeroed one is empty.
struct stack_table {
	ARRAY(struct file_stack) stacks; // Ascending by file id.
	struct bytes bytes;
	ARRAY(uint64_t) frames;
};

// Clears `*sound` if the block's body cannot be read to its end.
struct ilmap_error *stacks_read_block(struct stack_table *table, struct cursor body, bool *sound);
// Gives the sink's id of a stack, or 0 for an empty one.
struct ilmap_error *stacks_intern(struct stack_table *table, struct record_sink *sink, struct cursor frames,
				  unsigned pointer_size, uint32_t *ret);
// Replaces the file's id in each event by the sink's, or by 0.
struct ilmap_error *stacks_translate(struct stack_table *table, struct record_sink *sink,
				     struct record *records, size_t count);
void stacks_clear(struct stack_table *table);
void stacks_deinit(struct stack_table *table);
