// The thread table of nettrace 6, whose events name a thread and its process by an index.
#pragma once

#include "parsers/nettrace/sequences.h"

// A zeroed one is empty.
struct thread_table {
	struct thread_row *rows;
	const struct thread_row *recent[64];
	uint64_t definitions;
};

// A row without a pid gets `default_pid`. Clears `*sound` if the block cannot be read to its end.
struct ilmap_error *threads_read_block(struct thread_table *table, struct cursor body, uint32_t default_pid,
				       bool *sound);
// NULL if the index is not defined.
const struct os_thread *threads_find(struct thread_table *table, uint64_t index);
void threads_remove(struct thread_table *table, uint64_t index);
void threads_clear(struct thread_table *table);
