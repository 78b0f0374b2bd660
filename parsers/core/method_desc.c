#include "parsers/core/method_desc.h"

enum {
	METHOD_SIZE = 8,
	METHOD_ALIGNMENT = 8,
	METHOD_INDEX_OFFSET = 2,
	METHOD_FLAGS_OFFSET = 6,
	METHOD_KIND_MASK = 0x7,
	KIND_IL = 0,
	KIND_INSTANTIATED = 5,
	CHUNK_SIZE = 24,
	CHUNK_TOKEN_OFFSET = 18,
	TYPE_SIZE = 32,
	TYPE_MODULE_OFFSET = 24,
	TYPE_GENERICS_MASK = 0x30,
	ROW_MASK = 0xffffff,
	METHOD_DEFINITION = 0x06000000,
};

// A token's low bits are in the method and the others in its chunk. .NET 8 moved the boundary.
static const uint8_t low_token_bits[METHOD_DESC_LAYOUTS] = {14, 12};

bool method_desc_read(const struct core *core, unsigned layout, uint64_t method_id, struct method_identity *ret)
{
	const uint8_t *method = core_read(core, method_id, METHOD_SIZE).pos;
	if (!method)
		return false;
	uint64_t first_method = method_id - (uint64_t)method[METHOD_INDEX_OFFSET] * METHOD_ALIGNMENT;
	const uint8_t *chunk = core_read(core, first_method - CHUNK_SIZE, CHUNK_SIZE).pos;
	const uint8_t *type = chunk ? core_read(core, load_u64(chunk), TYPE_SIZE).pos : NULL;
	unsigned kind = method[METHOD_FLAGS_OFFSET] & METHOD_KIND_MASK, bits = low_token_bits[layout];
	if (!type || load_u32(type) & TYPE_GENERICS_MASK || (kind != KIND_IL && kind != KIND_INSTANTIATED))
		return false;
	uint32_t high = load_u16(chunk + CHUNK_TOKEN_OFFSET), low = load_u16(method) & ((1U << bits) - 1);
	ret->token = METHOD_DEFINITION | ((high << bits | low) & ROW_MASK);
	ret->module_id = load_u64(type + TYPE_MODULE_OFFSET);
	return true;
}
