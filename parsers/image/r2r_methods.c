// Tells which method each function of a ReadyToRun image starts, from the two tables of entry points.
#include "parsers/image/ecma.h"
#include "parsers/image/r2r.h"
#include "parsers/image/r2r_native.h"
#include "parsers/image/signature.h"

enum instance_flags {
	INSTANCE_TYPE_ARGUMENTS = 0x04,
	INSTANCE_SLOT = 0x08,
	INSTANCE_MEMBER_REF = 0x10,
	INSTANCE_CONSTRAINED = 0x20,
	INSTANCE_OWNER = 0x40,
	INSTANCE_IN_ASSEMBLY = 0x80,
};

enum {
	COMPONENT_RECORD_SIZE = 16,
	ENTRY_HAS_FIXUPS = 0x1,
	MAX_BUCKET_BITS = 31,
	FUNCTIONS_PER_BLOCK = 4, // On average, and at least.
	ROW_MASK = (1 << TOKEN_ROW_BITS) - 1,
	// No compiler shares signatures or trees, so more reading than this means damage.
	MAX_READINGS = 2,
};

// Reads an entry point, which is a function's number and perhaps fixups.
static bool add_entry(struct r2r *image, struct cursor *c, uint32_t row, bool is_instance, uint32_t source)
{
	uint32_t value = native_unsigned(c), function = value >> (value & ENTRY_HAS_FIXUPS ? 2 : 1);
	if (c->overrun || function >= image->function_count || !row || row >> TOKEN_ROW_BITS)
		return false;
	struct r2r_entry *entry = &image->entries[function];
	if (entry->row)
		entry->shared = true;
	else
		*entry =
			(struct r2r_entry){.row = row & ROW_MASK, .is_instance = is_instance, .source = source};
	return true;
}

// `first` is the first of the `span` indexes under the node.
static bool add_tree(struct r2r *image, struct cursor c, uint32_t first, uint32_t span, uint32_t assembly)
{
	if (span == 1)
		return add_entry(image, &c, first + 1, false, assembly);
	struct cursor start = c;
	uint32_t node = native_unsigned(&c), rest = node >> NATIVE_NODE_SHIFT;
	if (c.overrun)
		return false;
	if (!(node & (NATIVE_NODE_LEFT | NATIVE_NODE_RIGHT))) {
		uint32_t index = first - first % NATIVE_BLOCK_ELEMENTS + rest;
		return index - first >= span || add_entry(image, &c, index + 1, false, assembly);
	}
	return (!(node & NATIVE_NODE_LEFT) || add_tree(image, c, first, span / 2, assembly)) &&
	       (!(node & NATIVE_NODE_RIGHT) ||
		add_tree(image, cursor_at(start, rest), first + span / 2, span / 2, assembly));
}

// A sparse array, by MethodDef row minus 1.
static bool add_definitions(struct r2r *image, struct view section, uint32_t assembly)
{
	if (!section.bytes)
		return true;
	struct cursor bytes = view_read(section, 0, section.size);
	struct native_array array;
	if (bytes.overrun || !native_array_open(section, &array))
		return false;
	for (uint32_t first = 0; first < array.count; first += NATIVE_BLOCK_ELEMENTS) {
		uint64_t tree = native_array_block(&array, first);
		if (tree >= section.size ||
		    !add_tree(image, cursor_at(bytes, (size_t)tree), first, NATIVE_BLOCK_ELEMENTS, assembly))
			return false;
	}
	return true;
}

static bool add_components(struct r2r *image)
{
	struct cursor c = view_read(image->components, 0, image->components.size);
	uint64_t total = 0;
	bool damaged = c.overrun;
	for (uint32_t assembly = r2r_first_manifest_assembly(image, 0); !damaged && cursor_left(&c);
	     assembly++) {
		struct cursor record = cursor_split(&c, COMPONENT_RECORD_SIZE);
		cursor_u64(&record); // The CLI header, if the IL is embedded.
		struct view header = pe_view_from(image->pe, cursor_u32(&record));
		struct view section = r2r_section(image->pe, header, R2R_SECTION_DEFINITIONS, &damaged);
		total += section.size;
		damaged |= total > image->pe->file.size || !add_definitions(image, section, assembly);
	}
	return !damaged;
}

// Leaves the cursor at the entry point that follows the signature.
static void read_instance(struct cursor *c, struct r2r_method *ret)
{
	uint32_t flags = cursor_compressed(c);
	ret->assembly = ret->context = flags & INSTANCE_IN_ASSEMBLY ? cursor_compressed(c) : 0;
	if (flags & INSTANCE_OWNER) {
		struct cursor owner = ret->owner = *c;
		if (cursor_u8(&owner) == ELEMENT_IN_ASSEMBLY)
			ret->assembly = cursor_compressed(&owner);
		signature_skip_types(c, 1);
	}
	ret->token = token_of(TABLE_METHOD_DEF, cursor_compressed(c));
	uint64_t arguments = flags & INSTANCE_TYPE_ARGUMENTS ? cursor_compressed(c) : 0;
	signature_skip_types(c, arguments + !!(flags & INSTANCE_CONSTRAINED));
	if (flags & (INSTANCE_SLOT | INSTANCE_MEMBER_REF))
		cursor_fail(c);
}

// A hash table, whose buckets lie end to end. An entry is a byte of its hash and the distance to its signature.
static bool add_instances(struct r2r *image)
{
	if (!image->instances.bytes)
		return true;
	const struct cursor table = image->instance_table =
		view_read(image->instances, 0, image->instances.size);
	struct cursor offsets = table;
	uint8_t header = cursor_u8(&offsets);
	unsigned bucket_bits = header >> 2, width_code = header & 3;
	if (bucket_bits > MAX_BUCKET_BITS || UINT64_C(1) << (bucket_bits + width_code) > cursor_left(&offsets))
		return false;
	struct cursor last = cursor_at(offsets, (size_t)1 << (bucket_bits + width_code)), rest = offsets;
	uint32_t start = native_offset(&offsets, width_code), end = native_offset(&last, width_code);
	cursor_take(&rest, start);
	struct cursor entries = cursor_split(&rest, end - start);

	uint64_t budget = (uint64_t)image->instances.size * MAX_READINGS;
	while (cursor_left(&entries)) {
		cursor_u8(&entries);
		int64_t offset = entries.pos - table.pos;
		offset += native_signed(&entries);
		struct cursor c = cursor_at(table, offset < 0 ? SIZE_MAX : (size_t)offset);
		size_t left = cursor_left(&c);
		struct r2r_method method;
		read_instance(&c, &method);
		if (!add_entry(image, &c, token_row(method.token), true, (uint32_t)offset) ||
		    __builtin_sub_overflow(budget, left - cursor_left(&c), &budget))
			return false;
	}
	return !entries.overrun && !last.overrun;
}

// Also checks the order, on which every search relies.
static bool link_funclets(struct r2r *image)
{
	uint32_t method = R2R_NONE;
	for (uint32_t i = 0; i < image->function_count; i++) {
		if (i && r2r_function_rva(image, i) <= r2r_function_rva(image, i - 1))
			return false;
		if (image->entries[i].row)
			method = i;
		else
			image->entries[i].source = method;
	}
	return true;
}

// A search through all functions would miss the cache at most of its steps.
static bool index_blocks(struct r2r *image)
{
	image->first_rva = r2r_function_rva(image, 0);
	uint32_t range = r2r_function_rva(image, image->function_count - 1) - image->first_rva;
	for (image->block_bits = 0;
	     range >> image->block_bits > image->function_count / FUNCTIONS_PER_BLOCK + 1;)
		image->block_bits++;
	image->block_count = (range >> image->block_bits) + 1;
	if (!(image->before_block = calloc(image->block_count + 1, sizeof(*image->before_block))))
		return false;
	for (uint32_t i = 0; i < image->function_count; i++)
		image->before_block[((r2r_function_rva(image, i) - image->first_rva) >> image->block_bits) +
				    1] = i + 1;
	for (uint32_t i = 0; i < image->block_count; i++)
		image->before_block[i + 1] = MAX_OF(image->before_block[i + 1], image->before_block[i]);
	return true;
}

enum r2r_status r2r_read_methods(struct r2r *image)
{
	image->function_table = view_read(image->functions, 0, image->functions.size);
	size_t count = cursor_left(&image->function_table) / image->function_size;
	if (!count)
		return R2R_DAMAGED;
	r2r_deinit(image); // An earlier call may have run out of memory.
	if (!(image->entries = calloc(count, sizeof(*image->entries))))
		return R2R_NO_MEMORY;
	image->function_count = (uint32_t)count;
	bool whole =
		image->components.bytes ? add_components(image) : add_definitions(image, image->definitions, 0);
	if (!whole || !add_instances(image) || !link_funclets(image))
		return R2R_DAMAGED;
	return index_blocks(image) ? R2R_OK : R2R_NO_MEMORY;
}

bool r2r_method(const struct r2r *image, uint32_t function, struct r2r_method *ret)
{
	const struct r2r_entry entry = image->entries[function];
	if (!entry.row)
		return false;
	*ret = (struct r2r_method){
		.function = function,
		.function_count = 1,
		.rva = r2r_function_rva(image, function),
		.token = token_of(TABLE_METHOD_DEF, entry.row),
		.assembly = entry.source,
		.is_instance = entry.is_instance,
		.shared = entry.shared,
	};
	if (entry.is_instance) {
		struct cursor c = cursor_at(image->instance_table, entry.source);
		read_instance(&c, ret);
	}
	uint32_t end = r2r_function_end(image, function), next = function + 1;
	for (;
	     next < image->function_count && !image->entries[next].row && r2r_function_rva(image, next) == end;
	     next++)
		end = r2r_function_end(image, next);
	ret->function_count = next - function;
	ret->size = end - ret->rva;
	return end > ret->rva && (next == image->function_count || end <= r2r_function_rva(image, next)) &&
	       pe_view(image->pe, ret->rva, ret->size).bytes;
}
