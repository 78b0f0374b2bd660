// The ELF container of a symbol file: code ranges without their bytes, symbols, DWARF and a build id.
#pragma once

#include <elf.h>

#include "base/writer.h"

enum elf_part {
	PART_INFO,
	PART_ABBREVIATIONS,
	PART_LINES,
	PART_RANGES,
	PART_FRAMES,
	PART_SYMBOLS, // Elf64_Sym, in this machine's byte order.
	PART_NAMES,
	PART_COUNT,
};

enum {
	FIRST_CODE_SECTION = 1,
	BUILD_ID_SIZE = 16,
	// Where the code section of a file that has only one would lie, if it had bytes.
	ONLY_SECTION_OFFSET = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
};

struct code_section {
	uint64_t start, end;
};

struct elf_content {
	uint16_t machine;
	ARRAY(struct code_section) code;
	struct writer parts[PART_COUNT]; // An empty one is left out.
};

// The build id is a hash of the content.
struct ilmap_error *elf_file_write(const struct elf_content *content, int fd, uint8_t build_id[BUILD_ID_SIZE]);
void elf_content_deinit(struct elf_content *content);
