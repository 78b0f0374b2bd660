// Splits what arrives on a descriptor into lines, and never waits for more input than one line needs.
#pragma once

#include "base/error.h"
#include "base/text_decoder.h"
#include "consumer/answers/query.h"

// Far above any query. A longer line comes cut to a little over this, so endless input takes flat memory.
#define MAX_LINE_LENGTH (4 * KIB)

struct line_reader {
	int fd;
	bool ended;
	struct text_decoder decoder;
	struct bytes text;
	size_t used;
};

// Reads once, which may block, and ends the life of earlier lines.
struct ilmap_error *line_reader_fill(struct line_reader *reader);
// False when no whole line is left. CR ends a line as LF does, so CRLF gives an empty one too.
bool line_reader_next(struct line_reader *reader, struct slice *ret);
void line_reader_deinit(struct line_reader *reader);
