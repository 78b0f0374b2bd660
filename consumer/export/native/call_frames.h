// Unwind rules as DWARF call frame information (section 6.4).
#pragma once

#include "base/writer.h"
#include "parsers/prolog/frames.h"

// The entry that starts .debug_frame, and to which all the others refer.
void write_common_frame(struct writer *out, const struct machine *machine);
void write_method_frame(struct writer *out, const struct machine *machine, uint64_t address, uint64_t size,
			const struct frame_rules *rules);
