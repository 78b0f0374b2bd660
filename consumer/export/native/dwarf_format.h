// What the DWARF sections have in common. They are 32-bit DWARF 4, which every tool in use reads.
#pragma once

#include <dwarf.h>

#include "base/binary.h"

enum {
	DWARF_VERSION = 4,
	ADDRESS_SIZE = 8,
};

// Leaves room for the length of what follows. Pass the result to length_end.
static inline size_t length_begin(struct writer *out)
{
	write_u32(out, 0);
	return out->bytes.count;
}

static inline void length_end(struct writer *out, size_t start)
{
	patch_u32(out, start - sizeof(uint32_t), (uint32_t)(out->bytes.count - start));
}

// Appends `from`, and empties it.
static inline void writer_move(struct writer *to, struct writer *from)
{
	write_bytes(to, from->bytes.items, from->bytes.count);
	to->failed |= from->failed;
	from->bytes.count = 0;
}
