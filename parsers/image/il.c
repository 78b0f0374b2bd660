#include "parsers/image/il.h"

enum {
	FORMAT_MASK = 0x3,
	FORMAT_TINY = 0x2,
	FORMAT_FAT = 0x3,
	TINY_SIZE_SHIFT = 2,
	FAT_HEADER_SIZE = 12,
	FAT_HEADER_WORDS_SHIFT = 12,
	IL_SWITCH = 0x45,
	IL_TWO_BYTES = 0xfe,
};

struct cursor il_body_code(struct view body)
{
	struct cursor c = view_read_up_to(body, 0, FAT_HEADER_SIZE), tiny = c;
	uint8_t first = cursor_u8(&tiny);
	if ((first & FORMAT_MASK) == FORMAT_TINY)
		return view_read(body, sizeof(first), first >> TINY_SIZE_SHIFT);
	size_t header_size = (cursor_u16(&c) >> FAT_HEADER_WORDS_SHIFT) * sizeof(uint32_t);
	cursor_u16(&c); // The depth of the stack.
	uint32_t code_size = cursor_u32(&c);
	if (c.overrun || (first & FORMAT_MASK) != FORMAT_FAT || header_size < FAT_HEADER_SIZE)
		return (struct cursor){.overrun = true};
	return view_read(body, header_size, code_size);
}

static size_t operand_size(uint16_t opcode)
{
	switch (opcode) {
	case 0x0e ... 0x13: // ldarg.s to stloc.s
	case 0x1f:	    // ldc.i4.s
	case 0x2b ... 0x37: // br.s to blt.un.s
	case 0xde:	    // leave.s
	case 0xfe12:	    // unaligned.
	case 0xfe19:	    // no.
		return sizeof(uint8_t);
	case 0xfe09 ... 0xfe0e: // ldarg to stloc
		return sizeof(uint16_t);
	case 0x20:		// ldc.i4
	case 0x22:		// ldc.r4
	case 0x27 ... 0x29:	// jmp, call, calli
	case 0x38 ... 0x45:	// br to blt.un, and the count of a switch
	case 0x6f ... 0x75:	// callvirt to isinst
	case 0x79:		// unbox
	case 0x7b ... 0x81:	// ldfld to stobj
	case 0x8c ... 0x8d:	// box, newarr
	case 0x8f:		// ldelema
	case 0xa3 ... 0xa5:	// ldelem, stelem, unbox.any
	case 0xc2:		// refanyval
	case 0xc6:		// mkrefany
	case 0xd0:		// ldtoken
	case 0xdd:		// leave
	case 0xfe06 ... 0xfe07: // ldftn, ldvirtftn
	case 0xfe15 ... 0xfe16: // initobj, constrained.
	case 0xfe1c:		// sizeof
		return sizeof(uint32_t);
	case 0x21: // ldc.i8
	case 0x23: // ldc.r8
		return sizeof(uint64_t);
	default:
		return 0;
	}
}

bool il_next_instruction(struct cursor *code, struct il_instruction *ret)
{
	if (!cursor_left(code))
		return false;
	ret->opcode = cursor_u8(code);
	if (ret->opcode == IL_TWO_BYTES)
		ret->opcode = IL_TWO_BYTES << 8 | cursor_u8(code);
	size_t size = operand_size(ret->opcode);
	const uint8_t *operand = cursor_take(code, size);
	ret->token = operand && size == sizeof(uint32_t) ? load_u32(operand) : 0;
	if (ret->opcode == IL_SWITCH)
		cursor_take(code, MIN_OF(ret->token, cursor_left(code)) * sizeof(uint32_t));
	return !code->overrun;
}
