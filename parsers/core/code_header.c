#include "parsers/core/code_header.h"

#include <elf.h>

enum {
	METHOD_OFFSET = 3 * sizeof(uint64_t), // After the pointers to debug, exception and GC information.
	FUNCTIONS_OFFSET = METHOD_OFFSET + sizeof(uint64_t) + sizeof(uint32_t),
	X64_FUNCTION_SIZE = 12,
	ARM64_FUNCTION_SIZE = 8,
	ARM64_LENGTH_MASK = 0x3ffff,
	ARM64_INSTRUCTION_SIZE = 4,
	MAX_FUNCTIONS = 0x10000,
	HEAP_ALIGNMENT = 4096,
};

bool code_header_read(const struct core *core, uint64_t start, struct code_header *ret)
{
	struct cursor pointer = core_read(core, start - sizeof(uint64_t), sizeof(uint64_t));
	uint64_t address = cursor_u64(&pointer);
	struct cursor fields = cursor_at(core_read(core, address, FUNCTIONS_OFFSET), METHOD_OFFSET);
	ret->method_id = cursor_u64(&fields);
	ret->function_count = cursor_u32(&fields);
	if (!ret->method_id || !ret->function_count || ret->function_count > MAX_FUNCTIONS)
		return false;
	uint64_t size = core->machine == EM_X86_64 ? X64_FUNCTION_SIZE : ARM64_FUNCTION_SIZE;
	ret->functions = core_read(core, address + FUNCTIONS_OFFSET, ret->function_count * size);
	// Each function starts with its offset in the code heap.
	return !ret->functions.overrun && (start - load_u32(ret->functions.pos)) % HEAP_ALIGNMENT == 0;
}

// On x86-64 a function's second word is its end. On arm64 it leads to unwind data that starts with its length.
uint32_t code_header_size(const struct core *core, uint64_t start, const struct code_header *header)
{
	uint32_t first = load_u32(header->functions.pos);
	if (core->machine == EM_X86_64)
		return load_u32(header->functions.end - X64_FUNCTION_SIZE + sizeof(uint32_t)) - first;
	struct cursor unwind = core_read(
		core, start - first + load_u32(header->functions.end - sizeof(uint32_t)), sizeof(uint32_t));
	uint32_t length = (cursor_u32(&unwind) & ARM64_LENGTH_MASK) * ARM64_INSTRUCTION_SIZE;
	return length ? code_header_function_offset(header, header->function_count - 1) + length : 0;
}

uint32_t code_header_function_offset(const struct code_header *header, uint32_t index)
{
	size_t size = cursor_left(&header->functions) / header->function_count;
	return load_u32(header->functions.pos + index * size) - load_u32(header->functions.pos);
}
