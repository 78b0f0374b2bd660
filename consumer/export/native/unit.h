// One DWARF compilation unit: neighbouring methods with their inline frames and lines. It is built apart from
// the other units, so that threads can share the work. A zeroed unit is ready to begin.
#pragma once

#include "consumer/export/native/line_table.h"

// An inlined call.
struct scope {
	const struct ilmap_frame *frame; // NULL stands for frames that the runtime lost.
	struct position call;
	uint32_t call_il;
	uint32_t start;	    // From the start of the method.
	size_t size_offset; // Where its size goes in `info`.
};

struct unit {
	struct writer info;
	struct line_table lines;
	struct origin *origins;
	struct arena arena;
	ARRAY(struct scope) open, wanted; // Outermost first.
};

void write_abbreviations(struct writer *out);

void unit_begin(struct unit *unit, uint64_t start, uint64_t end);
// Methods come in ascending order. `code` is zeroed when only the name is known. Gives whether it has source
// lines.
bool unit_add_method(struct unit *unit, const char *name, uint64_t address, uint64_t size,
		     const struct ilmap_code *code);
// Appends the unit to .debug_info, .debug_line and .debug_aranges.
void unit_finish(struct unit *unit, struct writer *info, struct writer *lines, struct writer *ranges);
void unit_deinit(struct unit *unit);
