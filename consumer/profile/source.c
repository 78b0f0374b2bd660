#include "consumer/profile/source.h"

#include <ctype.h>
#include <unicode/utf8.h>

#include "base/file.h"
#include "base/text.h"
#include "base/text_decoder.h"

#define MAX_SOURCE_SIZE (16 * MIB)

enum {
	MAX_SHOWN_BYTES = 100
};

// The path comes from a PDB, which must not be able to have just any file printed.
static bool is_source_path(const char *path)
{
	static const char *const extensions[] = {".cs", ".vb", ".fs", ".fsx", ".csx", ".razor", ".cshtml"};
	for (size_t i = 0; i < COUNT_OF(extensions); i++) {
		if (text_ends_with(path, extensions[i]))
			return true;
	}
	return false;
}

// As UTF-8, and terminated.
static bool read_source(const char *path, struct bytes *text)
{
	CLEANUP(closep) int fd = -1;
	uint64_t size = 0;
	CLEANUP(error_destroyp) struct ilmap_error *err = file_open_regular(path, &fd, &size);
	CLEANUP(array_deinit) struct bytes raw = {0};
	if (err || size > MAX_SOURCE_SIZE || !ARRAY_RESERVE(&raw, size))
		return false;
	err = file_read_at(fd, raw.items, (size_t)size, 0, &raw.count);
	CLEANUP(text_decoder_deinit) struct text_decoder decoder = {0};
	return !err && raw.count && text_decode(&decoder, raw.items, raw.count, text) &&
	       text_decode(&decoder, raw.items, 0, text) && ARRAY_PUSH(text, 0);
}

// Columns count UTF-16 units from 1. A statement starts and ends at something other than a space.
static bool is_solid_at(const char *text, size_t length, uint32_t column)
{
	for (size_t i = 0; i < length; i++) {
		uint32_t units = U8_IS_TRAIL(text[i]) ? 0 : U8_COUNT_TRAIL_BYTES(text[i]) == 3 ? 2 : 1;
		if (units && column <= units)
			return !isspace((unsigned char)text[i]);
		column -= units;
	}
	return false;
}

const char *source_text(struct arena *arena, const struct ilmap_line *line)
{
	CLEANUP(array_deinit) struct bytes file = {0};
	if (!line || !is_source_path(line->file) || !read_source(line->file, &file))
		return NULL;
	const char *text = (const char *)file.items;
	text += text_starts_with(text, UTF8_BYTE_ORDER_MARK) ? strlen(UTF8_BYTE_ORDER_MARK) : 0;
	for (uint32_t number = 1; number < line->line && *text; number++) {
		text += strcspn(text, "\r\n");
		text += text_starts_with(text, "\r\n") ? 2 : *text != '\0';
	}
	size_t length = strcspn(text, "\r\n"), indentation = strspn(text, " \t");
	if (!is_solid_at(text, length, line->column) ||
	    (line->end_line == line->line && !is_solid_at(text, length, line->end_column - 1)))
		return NULL;
	size_t shown = MIN_OF(length - indentation, (size_t)MAX_SHOWN_BYTES);
	while (shown && (U8_IS_TRAIL(text[indentation + shown]) ||
			 isspace((unsigned char)text[indentation + shown - 1])))
		shown--;
	bool shortened = length - indentation > MAX_SHOWN_BYTES;
	return arena_printf(arena, "%.*s%s", (int)shown, text + indentation, shortened ? " ..." : "");
}
