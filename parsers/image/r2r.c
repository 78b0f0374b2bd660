#include "parsers/image/r2r.h"

#include <limits.h>

#include "base/array.h"

enum {
	R2R_MAGIC = 0x525452, // "RTR\0"
	VERSIONED_HEADER_SIZE = 8,
	OLDEST_MAJOR = 3,  // .NET Core 3
	NEWEST_MAJOR = 16, // .NET 10. The next one changes the encoding of bounds.
	SECTION_RECORD_SIZE = 12,
	MAX_SECTIONS = 256,

	MACHINE_X64 = 0x8664,
	MACHINE_ARM64 = 0xaa64,
	X64_FUNCTION_SIZE = 12,
	ARM64_FUNCTION_SIZE = 8,
	ARM64_INSTRUCTION_SIZE = 4,
	ARM64_PACKED_FLAGS = 0x3,
	ARM64_PACKED_LENGTH_MASK = 0x7ff,
	ARM64_XDATA_LENGTH_MASK = 0x3ffff,
};

// An image for another system than Windows has one of these mixed into its machine number.
static const struct {
	uint16_t mask;
	const char *os;
} systems[] = {
	{0, "windows"}, {0x7b79, "linux"}, {0x4644, "macos"}, {0xadc4, NULL}, {0x1993, NULL}, {0x1992, NULL},
};

static bool read_machine(struct r2r *image)
{
	for (size_t i = 0; i < COUNT_OF(systems); i++) {
		unsigned machine = image->pe->machine ^ systems[i].mask;
		if (machine == MACHINE_X64 || machine == MACHINE_ARM64) {
			image->has_function_ends = machine == MACHINE_X64;
			image->arch = machine == MACHINE_X64 ? "x64" : "arm64";
			image->os = systems[i].os;
			return true;
		}
	}
	return false;
}

struct view r2r_section(const struct pe *pe, struct view core_header, enum r2r_section_type type, bool *damaged)
{
	struct cursor c = view_read(core_header, sizeof(uint32_t), sizeof(uint32_t)); // After the flags.
	size_t count = cursor_u32(&c);
	struct cursor records = view_read(core_header, 2 * sizeof(uint32_t),
					  count <= MAX_SECTIONS ? count * SECTION_RECORD_SIZE : SIZE_MAX);
	*damaged |= records.overrun;
	while (cursor_left(&records)) {
		uint32_t found = cursor_u32(&records), rva = cursor_u32(&records), size = cursor_u32(&records);
		if (found == type && size) {
			struct view section = pe_view(pe, rva, size);
			*damaged |= !section.bytes;
			return section;
		}
	}
	return (struct view){0};
}

enum r2r_status r2r_parse(const struct pe *pe, struct r2r *ret)
{
	*ret = (struct r2r){.pe = pe};
	// A composite is no assembly, and exports its header.
	struct view header =
		pe->native_header.bytes ? pe->native_header : pe_view_from(pe, pe_export(pe, "RTR_HEADER"));
	struct cursor c = view_read(header, 0, VERSIONED_HEADER_SIZE);
	if (cursor_u32(&c) != R2R_MAGIC)
		return R2R_ABSENT;
	ret->major = cursor_u16(&c);
	ret->minor = cursor_u16(&c);
	if (ret->major < OLDEST_MAJOR || ret->major > NEWEST_MAJOR)
		return R2R_UNKNOWN_VERSION;

	struct view core = view_slice(header, VERSIONED_HEADER_SIZE, header.size - VERSIONED_HEADER_SIZE);
	bool damaged = false;
	struct view owner = r2r_section(pe, core, R2R_SECTION_OWNER_COMPOSITE, &damaged);
	if (owner.bytes) {
		struct cursor name = view_read_up_to(owner, 0, PATH_MAX);
		ret->composite_name = cursor_string(&name);
		return name.overrun ? R2R_DAMAGED : R2R_OK;
	}
	ret->functions = r2r_section(pe, core, R2R_SECTION_FUNCTIONS, &damaged);
	ret->definitions = r2r_section(pe, core, R2R_SECTION_DEFINITIONS, &damaged);
	ret->debug_info = r2r_section(pe, core, R2R_SECTION_DEBUG_INFO, &damaged);
	ret->instances = r2r_section(pe, core, R2R_SECTION_INSTANCES, &damaged);
	ret->manifest = r2r_section(pe, core, R2R_SECTION_MANIFEST, &damaged);
	ret->components = r2r_section(pe, core, R2R_SECTION_COMPONENTS, &damaged);
	ret->mvids = r2r_section(pe, core, R2R_SECTION_MANIFEST_MVIDS, &damaged);
	bool split = r2r_section(pe, core, R2R_SECTION_HOT_COLD_MAP, &damaged).bytes;
	if (damaged)
		return R2R_DAMAGED;
	if (!ret->functions.bytes)
		return R2R_ABSENT;
	if (!read_machine(ret))
		return R2R_UNKNOWN_MACHINE;
	ret->function_size = ret->has_function_ends ? X64_FUNCTION_SIZE : ARM64_FUNCTION_SIZE;
	return split ? R2R_HOT_COLD : R2R_OK;
}

void r2r_deinit(struct r2r *image)
{
	free(TAKE(image->entries));
	free(TAKE(image->before_block));
}

uint32_t r2r_function_end(const struct r2r *image, uint32_t function)
{
	uint32_t rva = r2r_function_rva(image, function);
	uint32_t second =
		load_u32(image->function_table.pos + (size_t)function * image->function_size + sizeof(rva));
	if (image->has_function_ends)
		return second;
	if (second & ARM64_PACKED_FLAGS)
		return rva + (second >> 2 & ARM64_PACKED_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE;
	struct cursor unwind = view_read(pe_view_from(image->pe, second), 0, sizeof(uint32_t));
	return rva + (cursor_u32(&unwind) & ARM64_XDATA_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE;
}

static const uint32_t *block_of(const struct r2r *image, uint32_t rva)
{
	return &image->before_block[MIN_OF((rva - image->first_rva) >> image->block_bits,
					   image->block_count - 1)];
}

void r2r_prefetch(const struct r2r *image, uint32_t rva)
{
	size_t function = *block_of(image, rva);
	__builtin_prefetch(image->function_table.pos + function * image->function_size);
	__builtin_prefetch(image->entries + function);
}

uint32_t r2r_method_before(const struct r2r *image, uint32_t rva)
{
	if (rva < image->first_rva)
		return R2R_NONE;
	const uint32_t *before = block_of(image, rva);
	size_t count = before[0] + PARTITION_POINT(i, before[1] - before[0],
						   r2r_function_rva(image, before[0] + (uint32_t)i) <= rva);
	const struct r2r_entry *entry = &image->entries[count - 1];
	return entry->row ? (uint32_t)count - 1 : entry->source;
}

uint32_t r2r_first_manifest_assembly(const struct r2r *image, uint32_t own_references)
{
	// Since format 6.3, one number stands for the manifest itself.
	return own_references + 1 + (image->major > 6 || (image->major == 6 && image->minor >= 3));
}
