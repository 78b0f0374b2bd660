#include <ilmap/answers.h>

#include <unicode/utf8.h>

#include "base/writer.h"

// Characters that move the cursor, start a sequence, break the line or reorder what follows.
static const struct {
	UChar32 first, last;
} unsafe_ranges[] = {
	{0x00, 0x1f}, {0x7f, 0x9f}, {0x61c, 0x61c}, {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069},
};

static bool is_unsafe(UChar32 character)
{
	for (size_t i = 0; i < COUNT_OF(unsafe_ranges); i++) {
		if (character >= unsafe_ranges[i].first && character <= unsafe_ranges[i].last)
			return true;
	}
	return false;
}

static char *format_escape(char *out, char letter, uint32_t value, int digits)
{
	char hex[NUMBER_ROOM];
	format_hex(hex, value, digits);
	*out++ = '\\';
	*out++ = letter;
	return mempcpy(out, hex, (size_t)digits);
}

// Moves `*text` past one character, or one byte that starts none.
static char *escape_character(char *out, const char **text)
{
	const uint8_t *bytes = (const uint8_t *)*text;
	int32_t length = 0;
	UChar32 character;
	U8_NEXT(bytes, length, -1, character);
	*text += character < 0 ? 1 : length;
	if (character >= 0 && !is_unsafe(character))
		return mempcpy(out, bytes, (size_t)length);
	if (character < 0 || length == 1)
		return format_escape(out, 'x', bytes[0], 2);
	return format_escape(out, 'u', (uint32_t)character, 4);
}

const char *ilmap_escape(const char *text, char *buffer, size_t size)
{
	char *out = buffer;
	while (*text && (size_t)(out - buffer) + ILMAP_ESCAPE_MIN_SIZE <= size) {
		if (*text >= ' ' && *text <= '~')
			*out++ = *text++;
		else
			out = escape_character(out, &text);
	}
	*out = '\0';
	return text;
}
