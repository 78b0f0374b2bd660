#include "parsers/image/pe.h"

enum {
	DOS_MAGIC = 0x5a4d, // "MZ"
	DOS_PE_OFFSET_FIELD = 0x3c,
	PE_MAGIC = 0x4550,     // "PE\0\0"
	FILE_HEADER_SIZE = 24, // With the magic number.
	OPTIONAL_MAGIC_32 = 0x10b,
	OPTIONAL_MAGIC_64 = 0x20b,
	OPTIONAL_IMAGE_SIZE_FIELD = 56,
	OPTIONAL_DIRECTORY_COUNT_FIELD_32 = 92,
	OPTIONAL_DIRECTORY_COUNT_FIELD_64 = 108,
	SECTION_HEADER_SIZE = 40,
	SECTION_NAME_SIZE = 8,
	MAX_SECTIONS = 96, // The Windows loader's limit, which also keeps pe_view_from quick.

	DIRECTORY_SIZE = 8,
	DIRECTORY_EXPORTS = 0,
	DIRECTORY_DEBUG = 6,
	DIRECTORY_CLI = 14,
	CLI_METADATA_FIELD = 8,
	CLI_NATIVE_HEADER_FIELD = 64,
	EXPORT_NAME_COUNT_FIELD = 24,

	DEBUG_ENTRY_SIZE = 28,
	MAX_DEBUG_ENTRIES = 64, // Compilers write about five.
	DEBUG_CODEVIEW = 2,
	DEBUG_EMBEDDED_PDB = 17,
	CODEVIEW_MAGIC = 0x53445352, // "RSDS"
	CODEVIEW_PORTABLE_MINOR = 0x504d,
	EMBEDDED_PDB_MAGIC = 0x4244504d, // "MPDB"
};

static const struct view absent;

static uint32_t u32_at(struct view view, uint64_t offset)
{
	struct cursor c = view_read(view, offset, sizeof(uint32_t));
	return cursor_u32(&c);
}

struct view pe_section(const struct pe *pe, uint32_t rva, uint32_t *section_rva)
{
	for (struct cursor sections = pe->sections; rva && cursor_left(&sections);) {
		struct cursor header =
			cursor_at(cursor_split(&sections, SECTION_HEADER_SIZE), SECTION_NAME_SIZE);
		uint32_t loaded_size = cursor_u32(&header), start = cursor_u32(&header);
		uint32_t stored_size = cursor_u32(&header), offset = cursor_u32(&header);
		uint32_t size = loaded_size ? MIN_OF(loaded_size, stored_size) : stored_size;
		uint64_t from = (uint64_t)offset + (rva - start);
		// A file that is cut short keeps the part of the section that it has.
		uint64_t to = MIN_OF((uint64_t)offset + size, pe->file.size);
		if (rva >= start && from < to) {
			*section_rva = start;
			return view_slice(pe->file, offset, to - offset);
		}
	}
	*section_rva = rva;
	return absent;
}

struct view pe_view_from(const struct pe *pe, uint32_t rva)
{
	uint32_t start;
	struct view section = pe_section(pe, rva, &start);
	return view_slice(section, rva - start, section.size - (rva - start));
}

struct view pe_view(const struct pe *pe, uint32_t rva, uint32_t size)
{
	return view_slice(pe_view_from(pe, rva), 0, size);
}

static struct view directory_at(const struct pe *pe, struct view header, size_t offset)
{
	return pe_view(pe, u32_at(header, offset), u32_at(header, offset + sizeof(uint32_t)));
}

static struct view data_directory(const struct pe *pe, struct view optional, uint32_t index)
{
	size_t count_field = (uint16_t)u32_at(optional, 0) == OPTIONAL_MAGIC_32
				     ? OPTIONAL_DIRECTORY_COUNT_FIELD_32
				     : OPTIONAL_DIRECTORY_COUNT_FIELD_64;
	if (index >= u32_at(optional, count_field))
		return absent;
	return directory_at(pe, optional, count_field + sizeof(uint32_t) + (size_t)index * DIRECTORY_SIZE);
}

bool pe_parse(struct view file, struct pe *ret)
{
	*ret = (struct pe){.file = file};
	uint64_t start = u32_at(file, DOS_PE_OFFSET_FIELD);
	struct cursor c = view_read(file, start, FILE_HEADER_SIZE);
	if ((uint16_t)u32_at(file, 0) != DOS_MAGIC || cursor_u32(&c) != PE_MAGIC)
		return false;
	ret->machine = cursor_u16(&c);
	size_t section_count = cursor_u16(&c);
	cursor_take(&c, 3 * sizeof(uint32_t)); // The time stamp, and the place and size of the symbol table.
	size_t optional_size = cursor_u16(&c);
	struct view optional = view_slice(file, start + FILE_HEADER_SIZE, optional_size);
	uint16_t magic = (uint16_t)u32_at(optional, 0);
	if (section_count > MAX_SECTIONS || (magic != OPTIONAL_MAGIC_32 && magic != OPTIONAL_MAGIC_64))
		return false;
	ret->sections =
		view_read(file, start + FILE_HEADER_SIZE + optional_size, section_count * SECTION_HEADER_SIZE);
	ret->image_size = u32_at(optional, OPTIONAL_IMAGE_SIZE_FIELD);
	ret->exports = data_directory(ret, optional, DIRECTORY_EXPORTS);
	ret->debug = data_directory(ret, optional, DIRECTORY_DEBUG);

	struct view cli = data_directory(ret, optional, DIRECTORY_CLI);
	ret->metadata = directory_at(ret, cli, CLI_METADATA_FIELD);
	ret->native_header = pe_view_from(ret, u32_at(cli, CLI_NATIVE_HEADER_FIELD));
	return !ret->sections.overrun;
}

uint32_t pe_export(const struct pe *pe, const char *name)
{
	struct cursor c = view_read(pe->exports, EXPORT_NAME_COUNT_FIELD, 4 * sizeof(uint32_t));
	uint32_t count = cursor_u32(&c);
	struct view addresses = pe_view_from(pe, cursor_u32(&c));
	struct cursor names =
		view_read(pe_view_from(pe, cursor_u32(&c)), 0, (uint64_t)count * sizeof(uint32_t));
	struct cursor ordinals =
		view_read(pe_view_from(pe, cursor_u32(&c)), 0, (uint64_t)count * sizeof(uint16_t));
	size_t name_size = strlen(name) + 1;
	while (cursor_left(&names) && cursor_left(&ordinals)) {
		struct cursor text = view_read(pe_view_from(pe, cursor_u32(&names)), 0, name_size);
		size_t ordinal = cursor_u16(&ordinals);
		if (!text.overrun && memcmp(text.pos, name, name_size) == 0)
			return u32_at(addresses, ordinal * sizeof(uint32_t));
	}
	return 0;
}

struct debug_entry {
	struct cursor data; // After its magic number.
	uint32_t time_stamp;
	uint16_t minor;
};

static bool next_debug_entry(const struct pe *pe, uint32_t wanted_type, uint32_t magic, size_t *position,
			     struct debug_entry *ret)
{
	while (*position < MIN_OF(pe->debug.size / DEBUG_ENTRY_SIZE, MAX_DEBUG_ENTRIES)) {
		struct cursor c = view_read(pe->debug, (*position)++ * DEBUG_ENTRY_SIZE, DEBUG_ENTRY_SIZE);
		cursor_u32(&c); // Characteristics.
		ret->time_stamp = cursor_u32(&c);
		cursor_u16(&c); // The major version.
		ret->minor = cursor_u16(&c);
		uint32_t type = cursor_u32(&c), size = cursor_u32(&c);
		cursor_u32(&c); // The RVA, which is 0 for data that is not loaded.
		if (type != wanted_type)
			continue;
		ret->data = view_read(pe->file, cursor_u32(&c), size);
		if (cursor_u32(&ret->data) == magic)
			return true;
	}
	return false;
}

bool pe_next_codeview(const struct pe *pe, size_t *position, struct pe_codeview *ret)
{
	for (struct debug_entry entry;
	     next_debug_entry(pe, DEBUG_CODEVIEW, CODEVIEW_MAGIC, position, &entry);) {
		ret->guid = cursor_take(&entry.data, PE_GUID_SIZE);
		ret->age = cursor_u32(&entry.data);
		ret->path = cursor_string(&entry.data);
		ret->time_stamp = entry.time_stamp;
		ret->portable = entry.minor == CODEVIEW_PORTABLE_MINOR;
		if (!entry.data.overrun)
			return true;
	}
	return false;
}

bool pe_embedded_pdb(const struct pe *pe, struct cursor *deflated, uint32_t *inflated_size)
{
	size_t position = 0;
	struct debug_entry entry;
	if (!next_debug_entry(pe, DEBUG_EMBEDDED_PDB, EMBEDDED_PDB_MAGIC, &position, &entry))
		return false;
	*inflated_size = cursor_u32(&entry.data);
	*deflated = entry.data;
	return !entry.data.overrun;
}
