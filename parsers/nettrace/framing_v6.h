// Finds the header and the blocks of nettrace 6 (NetTraceFormat.md), and the next event block after damage.
#pragma once

#include "parsers/nettrace/framing.h"

// Both are as in framing.h. The cursor stands after the magic and the reserved word.
struct ilmap_error *nettrace6_read_header(struct cursor *c, struct trace_facts *facts);
// `lost_sync` is that of the block before.
void nettrace6_next_block(struct piece piece, bool lost_sync, size_t *position, struct block *ret);

// UTF-8 after its length as a varint.
static inline struct cursor nettrace6_string(struct cursor *c)
{
	return cursor_split(c, (uint32_t)cursor_varint(c));
}

static inline bool nettrace6_string_is(struct cursor string, const char *text)
{
	return cursor_left(&string) == strlen(text) && memcmp(string.pos, text, strlen(text)) == 0;
}
