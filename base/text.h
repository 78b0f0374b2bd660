// Text from the input, as valid UTF-8. Whatever cannot be decoded becomes U+FFFD. NULL means no memory.
#pragma once

#include "base/arena.h"
#include "base/array.h"
#include "base/cursor.h"

char *text_from_utf16(struct arena *arena, struct utf16 text);
// For 8-bit text that ought to be UTF-8.
char *text_from_bytes(struct arena *arena, const void *bytes, size_t size);
// Appends the text as UTF-16LE with its terminator; false means no memory.
bool text_append_utf16(struct bytes *out, const char *text);

bool utf16_equals(struct utf16 text, const char *ascii);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
// The part after the last slash or backslash, since a trace may come from any system.
const char *path_base_name(const char *path);
