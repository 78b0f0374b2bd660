#include "parsers/core/core.h"

#include <elf.h>

#define FIELD(type, bits, bytes, member) load_u##bits((bytes) + offsetof(type, member))

enum {
	NOTE_ALIGNMENT = 4,
	PSINFO_PID_OFFSET = 24,
	STATUS_SIGNAL_OFFSET = 12,
	STATUS_REGISTERS_OFFSET = 112,
	FILE_NOTE_ENTRY_SIZE = 3 * sizeof(uint64_t),
	MAX_NOTES_SIZE = 1 << 30,
};

static int compare_segments(const void *a, const void *b)
{
	return COMPARE(((const struct core_segment *)a)->start, ((const struct core_segment *)b)->start);
}

static int compare_mappings(const void *a, const void *b)
{
	return COMPARE(((const struct core_mapping *)a)->start, ((const struct core_mapping *)b)->start);
}

static int compare_threads(const void *a, const void *b)
{
	return COMPARE(((const struct core_thread *)a)->stack_pointer,
		       ((const struct core_thread *)b)->stack_pointer);
}

// NT_PRSTATUS holds a struct user_regs_struct.
static bool read_thread(struct core *core, struct cursor note)
{
	enum {
		X64_RIP = 16,
		X64_RSP = 19,
		ARM64_SP = 31,
		ARM64_PC = 32,
	};
	bool is_x64 = core->machine == EM_X86_64;
	struct cursor signal = cursor_at(note, STATUS_SIGNAL_OFFSET);
	if (cursor_u16(&signal) && !core->signalled_thread)
		core->signalled_thread = (uint32_t)core->threads.count + 1;
	cursor_take(&note, STATUS_REGISTERS_OFFSET);
	struct cursor stack = cursor_at(note, sizeof(uint64_t) * (is_x64 ? X64_RSP : ARM64_SP));
	struct cursor instruction = cursor_at(note, sizeof(uint64_t) * (is_x64 ? X64_RIP : ARM64_PC));
	struct core_thread thread = {cursor_u64(&stack), cursor_u64(&instruction)};
	return stack.overrun || ARRAY_PUSH(&core->threads, thread);
}

// NT_FILE: a count, a page size, the ranges, then the paths.
static bool read_mappings(struct core *core, struct cursor note)
{
	uint64_t count = cursor_u64(&note), page_size = cursor_u64(&note);
	if (count > cursor_left(&note) / FILE_NOTE_ENTRY_SIZE)
		return true;
	struct cursor ranges = cursor_split(&note, count * FILE_NOTE_ENTRY_SIZE);
	while (cursor_left(&ranges) && !note.overrun) {
		struct core_mapping mapping;
		mapping.start = cursor_u64(&ranges);
		mapping.end = cursor_u64(&ranges);
		mapping.file_offset = cursor_u64(&ranges) * page_size;
		mapping.path = cursor_string(&note);
		if (!note.overrun && mapping.start < mapping.end && !ARRAY_PUSH(&core->mappings, mapping))
			return false;
	}
	return true;
}

static void read_auxiliary_vector(struct core *core, struct cursor note)
{
	while (cursor_left(&note)) {
		uint64_t type = cursor_u64(&note), value = cursor_u64(&note);
		if (type == AT_ENTRY)
			core->entry = value;
	}
}

static bool read_notes(struct core *core, struct cursor notes)
{
	while (cursor_left(&notes)) {
		size_t name_size = cursor_u32(&notes), size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		struct cursor name = cursor_split(&notes, ALIGN_UP(name_size, NOTE_ALIGNMENT));
		struct cursor note = cursor_split(&notes, size);
		cursor_take(&notes, -size % NOTE_ALIGNMENT);
		if (note.overrun || strcmp(cursor_string(&name), "CORE") != 0)
			continue;
		if (type == NT_PRPSINFO) {
			cursor_take(&note, PSINFO_PID_OFFSET);
			core->pid = cursor_u32(&note);
		} else if (type == NT_AUXV) {
			read_auxiliary_vector(core, note);
		} else if ((type == NT_PRSTATUS && !read_thread(core, note)) ||
			   (type == NT_FILE && !core->mappings.count && !read_mappings(core, note))) {
			return false;
		}
	}
	return true;
}

static struct ilmap_error *read_program_headers(struct core *core, struct view file, struct cursor headers)
{
	uint64_t notes_size = 0;
	for (const uint8_t *header; (header = cursor_take(&headers, sizeof(Elf64_Phdr)));) {
		uint32_t type = FIELD(Elf64_Phdr, 32, header, p_type);
		uint64_t offset = MIN_OF(FIELD(Elf64_Phdr, 64, header, p_offset), file.size);
		uint64_t wanted = FIELD(Elf64_Phdr, 64, header, p_filesz);
		uint64_t present = MIN_OF(wanted, file.size - offset);
		core->cut |= present < wanted;
		struct core_segment segment = {
			.start = FIELD(Elf64_Phdr, 64, header, p_vaddr),
			.bytes = view_slice(file, offset, present),
			.executable = FIELD(Elf64_Phdr, 32, header, p_flags) & PF_X,
		};
		segment.end = segment.start + FIELD(Elf64_Phdr, 64, header, p_memsz);
		if (type == PT_LOAD && segment.start < segment.end && !ARRAY_PUSH(&core->segments, segment))
			return error_no_memory();
		if (type != PT_NOTE)
			continue;
		if ((notes_size += present) > MAX_NOTES_SIZE)
			return error_new(ERROR_LIMIT, "the core's notes are larger than 1 GiB");
		if (!read_notes(core, view_read(file, offset, present)))
			return error_no_memory();
	}
	return NULL;
}

// A count that does not fit the file header stands in the first section header.
static uint64_t count_program_headers(struct view file, const uint8_t *header)
{
	uint16_t count = FIELD(Elf64_Ehdr, 16, header, e_phnum);
	if (count != PN_XNUM)
		return count;
	struct cursor section = view_read(file, FIELD(Elf64_Ehdr, 64, header, e_shoff), sizeof(Elf64_Shdr));
	return section.overrun ? count : FIELD(Elf64_Shdr, 32, section.pos, sh_info);
}

struct ilmap_error *core_parse(struct view file, struct core *ret)
{
	*ret = (struct core){0};
	const uint8_t *header = view_read(file, 0, sizeof(Elf64_Ehdr)).pos;
	if (!header || memcmp(header, ELFMAG, SELFMAG) != 0)
		return error_new(ERROR_FORMAT,
				 "not an ELF core file; unpack a compressed one first, for example "
				 "with `coredumpctl dump -o core`");
	if (header[EI_CLASS] != ELFCLASS64 || header[EI_DATA] != ELFDATA2LSB)
		return error_new(ERROR_UNSUPPORTED, "only cores of 64-bit little-endian processes are read");
	if (FIELD(Elf64_Ehdr, 16, header, e_type) != ET_CORE)
		return error_new(ERROR_FORMAT, "an ELF file, but not a core");
	ret->machine = FIELD(Elf64_Ehdr, 16, header, e_machine);
	struct cursor headers = view_read(file, FIELD(Elf64_Ehdr, 64, header, e_phoff),
					  count_program_headers(file, header) * sizeof(Elf64_Phdr));
	if (headers.overrun || FIELD(Elf64_Ehdr, 16, header, e_phentsize) != sizeof(Elf64_Phdr))
		return error_new(ERROR_FORMAT, "the core's program headers are cut short or damaged");
	TRY(read_program_headers(ret, file, headers));
	if (ret->segments.count)
		qsort(ret->segments.items, ret->segments.count, sizeof(struct core_segment), compare_segments);
	if (ret->threads.count)
		qsort(ret->threads.items, ret->threads.count, sizeof(struct core_thread), compare_threads);
	if (ret->mappings.count)
		qsort(ret->mappings.items, ret->mappings.count, sizeof(struct core_mapping), compare_mappings);
	return NULL;
}

void core_deinit(struct core *core)
{
	array_deinit(&core->segments);
	array_deinit(&core->mappings);
	array_deinit(&core->threads);
}

#define RANGE_AT(array, address)                                                                               \
	({                                                                                                     \
		size_t after_ = PARTITION_POINT(i, (array).count, (array).items[i].start <= (address));        \
		after_ && (address) < (array).items[after_ - 1].end ? &(array).items[after_ - 1] : NULL;       \
	})

const struct core_segment *core_segment_at(const struct core *core, uint64_t address)
{
	return RANGE_AT(core->segments, address);
}

const struct core_mapping *core_mapping_at(const struct core *core, uint64_t address)
{
	return RANGE_AT(core->mappings, address);
}

struct cursor core_read(const struct core *core, uint64_t address, uint64_t size)
{
	const struct core_segment *first = core_segment_at(core, address);
	if (!first)
		return (struct cursor){.overrun = true};
	// Code can straddle two mappings. Those that adjoin in memory adjoin in the file too, when both are
	// whole.
	struct view bytes = first->bytes;
	uint64_t offset = address - first->start;
	for (const struct core_segment *next = first + 1;
	     next < core->segments.items + core->segments.count && bytes.bytes && offset + size > bytes.size &&
	     next->start == first->start + bytes.size && next->bytes.bytes == bytes.bytes + bytes.size;
	     next++)
		bytes.size += next->bytes.size;
	return view_read(bytes, offset, size);
}
