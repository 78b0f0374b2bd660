#include "parsers/core/fault.h"

enum {
	STATUS_ERROR_CLASS = 0xc00000, // The codes of faults are 0xc00000NN.
	EXCEPTION_IS_SIGNAL = 0x100,
	CONTEXT_AMD64_AT_EXCEPTION = 0x08100000,
	CONTEXT_FLAGS_OFFSET = 0x30,
	CONTEXT_RSP_OFFSET = 0x98,
	CONTEXT_RIP_OFFSET = 0xf8,
	MAX_CONTEXT_DISTANCE = 2 * KIB,
};

// The compiler decides how far apart the two lie.
static uint64_t find_stack_pointer(struct cursor stack, uint64_t instruction)
{
	for (size_t offset = 0; offset < MAX_CONTEXT_DISTANCE; offset += sizeof(uint64_t)) {
		struct cursor rest = cursor_at(stack, offset);
		const uint8_t *context = cursor_take(&rest, CONTEXT_RIP_OFFSET + sizeof(uint64_t));
		if (context && load_u64(context + CONTEXT_RIP_OFFSET) == instruction &&
		    (load_u32(context + CONTEXT_FLAGS_OFFSET) & CONTEXT_AMD64_AT_EXCEPTION) ==
			    CONTEXT_AMD64_AT_EXCEPTION)
			return load_u64(context + CONTEXT_RSP_OFFSET);
	}
	return 0;
}

bool fault_read(struct cursor stack, struct fault *ret)
{
	uint32_t code = cursor_u32(&stack), flags = cursor_u32(&stack);
	uint64_t nested_record = cursor_u64(&stack);
	ret->instruction = cursor_u64(&stack);
	if (stack.overrun || code >> 8 != STATUS_ERROR_CLASS || flags != EXCEPTION_IS_SIGNAL || nested_record)
		return false;
	ret->stack_pointer = find_stack_pointer(stack, ret->instruction);
	return true;
}
