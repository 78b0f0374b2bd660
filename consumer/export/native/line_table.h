// The line table of one DWARF 4 unit (section 6.2). A zeroed table is empty.
#pragma once

#include <ilmap/resolve.h>

#include "base/arena.h"
#include "base/binary.h"

// File 0 is no position.
struct position {
	uint32_t file, line, column;
};

struct line_table {
	struct line_file *files, *last_file;
	struct arena arena;
	struct writer file_names, program;
	// The registers of the state machine, while a sequence is open.
	struct position position;
	uint64_t address, end;
	bool has_source; // Set when a real source file is used.
};

// The frame's source line, or else line 1 of a file that is named after its IL offset. The offset cannot serve
// as the line, since tools take line 0 to mean "as before".
struct position line_table_position(struct line_table *table, const struct ilmap_frame *frame);
// Ranges come in ascending order.
void line_table_add(struct line_table *table, uint64_t start, uint64_t end, struct position position);
// Appends the table to `out`, and empties it.
void line_table_finish(struct line_table *table, struct writer *out);
void line_table_deinit(struct line_table *table);
