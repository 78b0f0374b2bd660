// A frame of a stack trace as the runtime logs it when it has no PDB:
//    at Shop.Cart.Total(Int32 count) in shop.dll:token 0x6000012+0x5
// The log may hold it inside a JSON string or XML text, and so escaped.
#pragma once

#include <limits.h>

#include "base/cursor.h"
#include "base/writer.h"

#define LOG_FRAME_MARKER ":token 0x"
#define LOG_FRAME_BEFORE_PLACE " in "

enum {
	LOG_MAX_ESCAPE_SIZE = 12, // Of one byte, even when a JSON log is wrapped in another.
	// How far the part from " in " on can reach to either side of the marker's start.
	LOG_FRAME_REACH_BACK = 1024,
	LOG_FRAME_REACH_ON = 4096, // With the line that an earlier run has added.
};

struct log_frame {
	struct cursor before;		  // All the text up to " in ", so it ends with the method.
	const uint8_t *place, *place_end; // From the module's name to the end of the offset.
	char module[NAME_MAX + 1];
	uint32_t token, il_offset;
	unsigned backslashes; // How many stand for one in the text around the frame; 0 outside JSON.
	bool in_xml;
	bool has_line; // One has been added after the offset.
};

// `marker` points at a LOG_FRAME_MARKER inside `text`. False if that is not part of a frame.
bool log_frame_parse(struct cursor text, const uint8_t *marker, struct log_frame *ret);

// Undoes JSON and XML escapes, and drops the backslashes that the runtime puts into names. The text cannot
// grow.
size_t log_unescape(struct cursor text, uint8_t *out);

// Writes text that has no control characters, escaped as the frame is.
void log_frame_write_escaped(const struct log_frame *frame, const char *text, struct writer *out);
