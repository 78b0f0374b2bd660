// JSON values for records that are written by the million, where a jansson tree would take most of the run.
#pragma once

#include <jansson.h>

#include "base/writer.h"

// NULL is written as null. Control characters, C1 ones too, are escaped, so the text is safe on a terminal.
void write_json_string(struct writer *w, const char *text);
// Writes a tree on one line and drops the reference. NULL, which is how jansson fails, fails the writer.
void write_json_tree(struct writer *w, json_t *tree);

// Writes "0x…" with its quotes.
static inline void write_json_hex(struct writer *w, uint64_t value, int min_digits)
{
	char *out = writer_room(w, NUMBER_ROOM + sizeof("\"0x\""));
	if (out) {
		out = format_hex(FORMAT_LITERAL(out, "\"0x"), value, min_digits);
		writer_advance(w, FORMAT_LITERAL(out, "\""));
	}
}
