#include "base/text.h"

#include <unicode/ustring.h>

enum {
	REPLACEMENT_CHARACTER = 0xfffd,
	UTF8_BYTES_PER_UNIT = 3,
	LOCAL_UNITS = 1024,
	MAX_UNITS = INT32_MAX / UTF8_BYTES_PER_UNIT - 1,
};

static char *from_units(struct arena *arena, const UChar *units, size_t length)
{
	size_t capacity = length * UTF8_BYTES_PER_UNIT + 1;
	char *text = arena_alloc(arena, capacity, 1);
	if (!text)
		return NULL;
	UErrorCode status = U_ZERO_ERROR;
	int32_t size = 0;
	u_strToUTF8WithSub(text, (int32_t)capacity, &size, units, (int32_t)length, REPLACEMENT_CHARACTER, NULL,
			   &status);
	arena_trim(arena, text + size + 1);
	return text;
}

char *text_from_utf16(struct arena *arena, struct utf16 text)
{
	if (text.length > MAX_UNITS)
		return NULL;
	// ICU wants aligned units.
	UChar local[LOCAL_UNITS];
	CLEANUP(freep) UChar *allocated = NULL;
	if (text.length > LOCAL_UNITS && !(allocated = reallocarray(NULL, text.length, sizeof(UChar))))
		return NULL;
	UChar *units = allocated ? allocated : local;
	if (!text.length)
		return arena_strdup(arena, "");
	memcpy(units, text.bytes, text.length * sizeof(UChar));
	return from_units(arena, units, text.length);
}

// Gives the units, terminated, for the caller to free.
static UChar *to_units(const char *bytes, size_t size, size_t *length)
{
	UChar *units = size <= MAX_UNITS ? reallocarray(NULL, size + 1, sizeof(UChar)) : NULL;
	if (!units)
		return NULL;
	UErrorCode status = U_ZERO_ERROR;
	int32_t count = 0;
	u_strFromUTF8WithSub(units, (int32_t)size + 1, &count, bytes, (int32_t)size, REPLACEMENT_CHARACTER,
			     NULL, &status);
	*length = (size_t)count;
	return units;
}

char *text_from_bytes(struct arena *arena, const void *bytes, size_t size)
{
	size_t length = 0;
	CLEANUP(freep) UChar *units = to_units(bytes, size, &length);
	return units ? from_units(arena, units, length) : NULL;
}

bool text_append_utf16(struct bytes *out, const char *text)
{
	size_t length = 0;
	CLEANUP(freep) UChar *units = to_units(text, strlen(text), &length);
	size_t size = (length + 1) * sizeof(UChar);
	return units && ARRAY_APPEND(out, units, size);
}

bool utf16_equals(struct utf16 text, const char *ascii)
{
	if (text.length != strlen(ascii))
		return false;
	for (size_t i = 0; i < text.length; i++) {
		if (load_u16(text.bytes + i * sizeof(uint16_t)) != (uint8_t)ascii[i])
			return false;
	}
	return true;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_base_name(const char *path)
{
	const char *name = path + strlen(path);
	while (name > path && name[-1] != '/' && name[-1] != '\\')
		name--;
	return name;
}
