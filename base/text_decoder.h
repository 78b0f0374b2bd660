// Turns a text file, a piece at a time, into UTF-8. It is UTF-16 if it starts with that byte-order mark, as the
// files of Windows PowerShell do. The mark is kept. A zeroed decoder is at the start of a file.
#pragma once

#include "base/array.h"

#define UTF8_BYTE_ORDER_MARK "\xef\xbb\xbf"

enum text_encoding {
	ENCODING_UNDECIDED,
	ENCODING_UTF8,
	ENCODING_UTF16_LE,
	ENCODING_UTF16_BE,
};

struct text_decoder {
	enum text_encoding encoding;
	struct bytes held; // What is not yet a whole character.
};

// Appends to `out`. A size of 0 is the end of the file. False means no memory.
bool text_decode(struct text_decoder *decoder, const void *bytes, size_t size, struct bytes *out);
void text_decoder_deinit(struct text_decoder *decoder);
