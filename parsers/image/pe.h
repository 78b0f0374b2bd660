// A PE file as it lies on disk (ECMA-335 II.25). A view is zeroed when its part is absent or lies outside
// the file.
#pragma once

#include "parsers/image/view.h"

enum {
	PE_GUID_SIZE = 16
};

struct pe {
	struct view file;
	struct cursor sections;
	struct view exports, debug; // Two of the data directories.
	struct view metadata;	    // From the "BSJB" root on.
	struct view native_header;  // The CLI header's ManagedNativeHeader, from there to its section's end.
	uint32_t image_size;	    // Once loaded.
	uint16_t machine;
};

struct pe_codeview {
	const uint8_t *guid; // PE_GUID_SIZE bytes, as in the file.
	const char *path;    // Not checked to be UTF-8.
	uint32_t age;
	uint32_t time_stamp;
	bool portable; // Otherwise it names a Windows PDB.
};

// False if the bytes are no PE file. One without managed code parses, and has no metadata.
bool pe_parse(struct view file, struct pe *ret);

// What the file has of the section that holds an RVA, and that section's own RVA.
struct view pe_section(const struct pe *pe, uint32_t rva, uint32_t *section_rva);
// From an RVA to the end of what its section has in the file.
struct view pe_view_from(const struct pe *pe, uint32_t rva);
struct view pe_view(const struct pe *pe, uint32_t rva, uint32_t size);

// The RVA of an exported symbol, or 0.
uint32_t pe_export(const struct pe *pe, const char *name);

// Gives each CodeView entry in turn; start with `*position` 0. A ReadyToRun image may have one for its native
// code before that of its IL.
bool pe_next_codeview(const struct pe *pe, size_t *position, struct pe_codeview *ret);
// `deflated` is raw deflate data. `inflated_size` is only what the file claims.
bool pe_embedded_pdb(const struct pe *pe, struct cursor *deflated, uint32_t *inflated_size);
