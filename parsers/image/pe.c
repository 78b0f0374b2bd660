#include "parsers/image/pe.h"

enum {
	DOS_MAGIC = 0x5a4d, // "MZ"
	DOS_PE_OFFSET_FIELD = 0x3c,
	PE_MAGIC = 0x4550, // "PE\0\0"
	OPTIONAL_MAGIC_32 = 0x10b,
	OPTIONAL_MAGIC_64 = 0x20b,
	OPTIONAL_IMAGE_SIZE_FIELD = 56,
	OPTIONAL_DIRECTORY_COUNT_FIELD_32 = 92,
	OPTIONAL_DIRECTORY_COUNT_FIELD_64 = 108,
	SECTION_HEADER_SIZE = 40,
	SECTION_NAME_SIZE = 8,
	MAX_SECTIONS = 96, // The Windows loader's limit, which also keeps pe_at quick.

	DIRECTORY_SIZE = 8,
	DIRECTORY_EXPORTS = 0,
	DIRECTORY_DEBUG = 6,
	DIRECTORY_CLI = 14,
	CLI_METADATA_FIELD = 8,
	CLI_NATIVE_HEADER_FIELD = 64,
	EXPORT_NAME_COUNT_FIELD = 24,

	DEBUG_ENTRY_SIZE = 28,
	DEBUG_CODEVIEW = 2,
	DEBUG_EMBEDDED_PDB = 17,
	CODEVIEW_MAGIC = 0x53445352, // "RSDS"
	CODEVIEW_PORTABLE_MINOR = 0x504d,
	EMBEDDED_PDB_MAGIC = 0x4244504d, // "MPDB"
};

static const struct cursor absent = {.overrun = true};

static uint32_t u32_at(struct cursor c, size_t offset)
{
	cursor_take(&c, offset);
	return cursor_u32(&c);
}

struct cursor pe_at(const struct pe *pe, uint32_t rva)
{
	for (struct cursor sections = pe->sections; rva && cursor_left(&sections);) {
		struct cursor header =
			cursor_at(cursor_split(&sections, SECTION_HEADER_SIZE), SECTION_NAME_SIZE);
		uint32_t loaded_size = cursor_u32(&header), start = cursor_u32(&header);
		uint32_t stored_size = cursor_u32(&header), offset = cursor_u32(&header);
		uint32_t size = loaded_size ? MIN_OF(loaded_size, stored_size) : stored_size;
		if (rva >= start && rva - start < size) {
			// A file that is cut short keeps the part of the section that it has.
			struct cursor rest = cursor_at(pe->file, offset);
			return cursor_at(cursor_split(&rest, MIN_OF(size, cursor_left(&rest))), rva - start);
		}
	}
	return absent;
}

struct cursor pe_range(const struct pe *pe, uint32_t rva, uint32_t size)
{
	struct cursor rest = pe_at(pe, rva);
	return cursor_split(&rest, size);
}

struct cursor pe_directory(const struct pe *pe, struct cursor *from)
{
	uint32_t rva = cursor_u32(from), size = cursor_u32(from);
	return pe_range(pe, rva, size);
}

// `directories` starts at their count.
static struct cursor data_directory(const struct pe *pe, struct cursor directories, uint32_t index)
{
	if (index >= cursor_u32(&directories))
		return absent;
	cursor_take(&directories, (size_t)index * DIRECTORY_SIZE);
	return pe_directory(pe, &directories);
}

bool pe_parse(const void *bytes, size_t size, struct pe *ret)
{
	*ret = (struct pe){.file = cursor_over(bytes, size)};
	struct cursor dos = ret->file, c = cursor_at(ret->file, u32_at(ret->file, DOS_PE_OFFSET_FIELD));
	if (cursor_u16(&dos) != DOS_MAGIC || cursor_u32(&c) != PE_MAGIC)
		return false;
	ret->machine = cursor_u16(&c);
	size_t section_count = cursor_u16(&c);
	cursor_take(&c, 3 * sizeof(uint32_t)); // The time stamp, and the place and size of the symbol table.
	size_t optional_size = cursor_u16(&c);
	cursor_u16(&c); // Characteristics.
	struct cursor optional = cursor_split(&c, optional_size);
	ret->sections = cursor_split(&c, section_count * SECTION_HEADER_SIZE);
	ret->image_size = u32_at(optional, OPTIONAL_IMAGE_SIZE_FIELD);

	uint16_t magic = (uint16_t)u32_at(optional, 0);
	if (c.overrun || section_count > MAX_SECTIONS ||
	    (magic != OPTIONAL_MAGIC_32 && magic != OPTIONAL_MAGIC_64))
		return false;
	struct cursor directories =
		cursor_at(optional, magic == OPTIONAL_MAGIC_32 ? OPTIONAL_DIRECTORY_COUNT_FIELD_32
							       : OPTIONAL_DIRECTORY_COUNT_FIELD_64);
	ret->exports = data_directory(ret, directories, DIRECTORY_EXPORTS);
	ret->debug = data_directory(ret, directories, DIRECTORY_DEBUG);

	struct cursor cli = data_directory(ret, directories, DIRECTORY_CLI);
	struct cursor metadata_field = cursor_at(cli, CLI_METADATA_FIELD);
	ret->metadata = pe_directory(ret, &metadata_field);
	ret->native_header = pe_at(ret, u32_at(cli, CLI_NATIVE_HEADER_FIELD));
	return true;
}

uint32_t pe_export(const struct pe *pe, const char *name)
{
	struct cursor c = cursor_at(pe->exports, EXPORT_NAME_COUNT_FIELD);
	uint32_t count = cursor_u32(&c);
	struct cursor addresses = pe_at(pe, cursor_u32(&c));
	struct cursor names = pe_at(pe, cursor_u32(&c));
	struct cursor ordinals = pe_at(pe, cursor_u32(&c));
	size_t name_size = strlen(name) + 1;
	for (uint32_t i = 0; i < count && !names.overrun; i++) {
		struct cursor text = pe_at(pe, cursor_u32(&names));
		size_t ordinal = cursor_u16(&ordinals);
		const uint8_t *candidate = cursor_take(&text, name_size);
		if (candidate && !ordinals.overrun && memcmp(candidate, name, name_size) == 0)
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
	while (*position < cursor_left(&pe->debug) / DEBUG_ENTRY_SIZE) {
		struct cursor c = cursor_at(pe->debug, (*position)++ * DEBUG_ENTRY_SIZE);
		cursor_u32(&c); // Characteristics.
		ret->time_stamp = cursor_u32(&c);
		cursor_u16(&c); // The major version.
		ret->minor = cursor_u16(&c);
		uint32_t type = cursor_u32(&c), size = cursor_u32(&c);
		cursor_u32(&c); // The RVA, which is 0 for data that is not loaded.
		struct cursor rest = cursor_at(pe->file, cursor_u32(&c));
		ret->data = cursor_split(&rest, size);
		if (type == wanted_type && cursor_u32(&ret->data) == magic)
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
