#include "consumer/export/native/elf_file.h"

#include <libelf.h>
#include <sys/mman.h>

#include "base/binary.h"
#include "base/hash.h"

static const struct section_kind {
	const char *name;
	Elf64_Word type;
	Elf_Type data_type;
	size_t alignment;
} part_kinds[PART_COUNT] = {
	[PART_INFO] = {".debug_info", SHT_PROGBITS, ELF_T_BYTE, 1},
	[PART_ABBREVIATIONS] = {".debug_abbrev", SHT_PROGBITS, ELF_T_BYTE, 1},
	[PART_LINES] = {".debug_line", SHT_PROGBITS, ELF_T_BYTE, 1},
	[PART_RANGES] = {".debug_aranges", SHT_PROGBITS, ELF_T_BYTE, 1},
	[PART_FRAMES] = {".debug_frame", SHT_PROGBITS, ELF_T_BYTE, 8},
	[PART_SYMBOLS] = {".symtab", SHT_SYMTAB, ELF_T_SYM, 8},
	[PART_NAMES] = {".strtab", SHT_STRTAB, ELF_T_BYTE, 1},
};
static const struct section_kind code_kind = {".text", SHT_NOBITS, ELF_T_BYTE, 1};
static const struct section_kind note_kind = {".note.gnu.build-id", SHT_NOTE, ELF_T_BYTE, 4};
static const struct section_kind section_names_kind = {".shstrtab", SHT_STRTAB, ELF_T_BYTE, 1};

struct elf_builder {
	Elf *elf;
	struct writer section_names, note;
};

static void elf_builder_deinit(struct elf_builder *builder)
{
	elf_end(builder->elf);
	writer_deinit(&builder->section_names);
	writer_deinit(&builder->note);
}

void elf_content_deinit(struct elf_content *content)
{
	array_deinit(&content->code);
	for (int part = 0; part < PART_COUNT; part++)
		writer_deinit(&content->parts[part]);
}

static struct ilmap_error *elf_failure(void)
{
	return error_new(ERROR_SYSTEM, "cannot lay out the ELF file: %s", elf_errmsg(-1));
}

// `bytes` may be the section names themselves, and so is read only once the name is there.
static Elf64_Shdr *add_section(struct elf_builder *builder, const struct section_kind *kind,
			       const struct bytes *bytes)
{
	Elf_Scn *section = elf_newscn(builder->elf);
	Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data = elf_newdata(section);
	if (!header || !data)
		return NULL;
	header->sh_name = (Elf64_Word)builder->section_names.bytes.count;
	header->sh_type = kind->type;
	write_text(&builder->section_names, kind->name);
	// lldb tells sections apart by name.
	if (kind == &code_kind && elf_ndxscn(section) != FIRST_CODE_SECTION)
		write_format(&builder->section_names, ".%zu", elf_ndxscn(section));
	write_u8(&builder->section_names, '\0');
	if (kind->type == SHT_SYMTAB) {
		header->sh_link = (Elf64_Word)elf_ndxscn(section) + 1; // The names follow.
		header->sh_info = 1;				       // No symbol but the null one is local.
	}
	data->d_buf = bytes->items;
	data->d_size = bytes->count;
	data->d_type = kind->data_type;
	data->d_align = kind->alignment;
	return header;
}

static void write_build_id(struct writer *note, const struct elf_content *content, uint8_t *build_id)
{
	XXH128_hash_t hashes[PART_COUNT];
	for (int part = 0; part < PART_COUNT; part++)
		hashes[part] = XXH3_128bits(content->parts[part].bytes.items, content->parts[part].bytes.count);
	XXH128_hash_t hash = XXH3_128bits_withSeed(hashes, sizeof(hashes), content->machine);
	store_u64(build_id, hash.low64);
	store_u64(build_id + sizeof(uint64_t), hash.high64);
	write_u32(note, sizeof(ELF_NOTE_GNU));
	write_u32(note, BUILD_ID_SIZE);
	write_u32(note, NT_GNU_BUILD_ID);
	write_bytes(note, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU));
	write_bytes(note, build_id, BUILD_ID_SIZE);
}

static bool add_sections(struct elf_builder *builder, const struct elf_content *content)
{
	write_u8(&builder->section_names, '\0');
	ARRAY_FOREACH (code, &content->code) {
		Elf64_Shdr *header =
			add_section(builder, &code_kind, &(struct bytes){.count = code->end - code->start});
		if (!header)
			return false;
		header->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
		header->sh_addr = code->start;
	}
	for (int part = 0; part < PART_COUNT; part++) {
		const struct bytes *bytes = &content->parts[part].bytes;
		if (bytes->count && !add_section(builder, &part_kinds[part], bytes))
			return false;
	}
	return add_section(builder, &note_kind, &builder->note.bytes) &&
	       add_section(builder, &section_names_kind, &builder->section_names.bytes);
}

// Segments repeat the code sections, whose offsets libelf gives once it has laid out the file.
static bool add_headers(Elf *elf, const struct elf_content *content)
{
	Elf64_Ehdr *header = elf64_getehdr(elf);
	Elf64_Phdr *segments = elf64_newphdr(elf, content->code.count);
	size_t section_count;
	if (!header || !segments || elf_getshdrnum(elf, &section_count))
		return false;
	header->e_ident[EI_DATA] = ELFDATA2LSB;
	header->e_type = ET_EXEC;
	header->e_machine = content->machine;
	header->e_version = EV_CURRENT;
	header->e_shstrndx = (Elf64_Half)(section_count - 1);
	if (elf_update(elf, ELF_C_NULL) < 0)
		return false;
	for (size_t i = 0; i < content->code.count; i++) {
		const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, FIRST_CODE_SECTION + i));
		segments[i] = (Elf64_Phdr){.p_type = PT_LOAD,
					   .p_flags = PF_R | PF_X,
					   .p_offset = section->sh_offset,
					   .p_vaddr = section->sh_addr,
					   .p_paddr = section->sh_addr,
					   .p_memsz = section->sh_size,
					   .p_align = 1};
	}
	return true;
}

static struct ilmap_error *copy_file(int from, size_t size, int to)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, from, 0);
	if (bytes == MAP_FAILED)
		return error_from_errno("cannot map the ELF file");
	struct ilmap_error *err = write_fully(to, bytes, size);
	munmap(bytes, size);
	return err;
}

struct ilmap_error *elf_file_write(const struct elf_content *content, int fd, uint8_t build_id[BUILD_ID_SIZE])
{
	for (int part = 0; part < PART_COUNT; part++) {
		if (content->parts[part].failed)
			return error_no_memory();
		if (content->parts[part].bytes.count > INT32_MAX)
			return error_new(ERROR_LIMIT, "%s would be larger than 2 GiB", part_kinds[part].name);
	}
	// libelf seeks, which the caller's descriptor may not allow.
	CLEANUP(closep) int memory = memfd_create("symbols", MFD_CLOEXEC);
	if (memory < 0)
		return error_from_errno("cannot create a file in memory");
	elf_version(EV_CURRENT);
	CLEANUP(elf_builder_deinit) struct elf_builder builder = {.elf = elf_begin(memory, ELF_C_WRITE, NULL)};
	write_build_id(&builder.note, content, build_id);
	if (!elf64_newehdr(builder.elf) || !add_sections(&builder, content) ||
	    !add_headers(builder.elf, content))
		return elf_failure();
	if (builder.note.failed || builder.section_names.failed)
		return error_no_memory();
	int64_t size = elf_update(builder.elf, ELF_C_WRITE);
	return size < 0 ? elf_failure() : copy_file(memory, (size_t)size, fd);
}
