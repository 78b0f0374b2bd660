// The A64 instructions of which the JIT makes prologs and epilogs.
#include <elf.h>

#include "parsers/prolog/instruction.h"

enum {
	X19 = 19,
	FP = 29,
	LR = 30,
	SP = 31,
};

// Bits 24:23 of a pair's word, and 11:10 of a single register's.
enum indexing {
	POST_INDEX = 1,
	PRE_INDEX = 3,
};

static uint32_t bits(uint32_t word, int high, int low)
{
	return word >> low & ((1U << (high - low + 1)) - 1);
}

static int64_t signed_bits(uint32_t word, int high, int low)
{
	return (int32_t)(word << (31 - high)) >> (31 - high + low);
}

static struct instruction transfer(uint32_t word, uint8_t count, int64_t offset, uint32_t indexing)
{
	bool is_load = bits(word, 22, 22), is_vector = bits(word, 26, 26);
	bool moves_base = indexing == POST_INDEX || indexing == PRE_INDEX;
	if (bits(word, 9, 5) != SP)
		return (struct instruction){.kind = is_load && !moves_base ? INSTRUCTION_NEUTRAL
									   : INSTRUCTION_OTHER};
	return (struct instruction){
		.kind = is_load ? INSTRUCTION_RESTORE : INSTRUCTION_SAVE,
		.stack_change = moves_base ? offset : 0,
		.offset = indexing == POST_INDEX ? 0 : offset,
		.registers = {(uint8_t)bits(word, 4, 0), (uint8_t)bits(word, 14, 10)},
		.register_count = is_vector ? 0 : count,
	};
}

// target = source + amount, where the word may say to subtract.
static struct instruction add(uint32_t word, int64_t amount)
{
	uint32_t target = bits(word, 4, 0), source = bits(word, 9, 5);
	if (bits(word, 30, 30))
		amount = -amount;
	if (target == SP && source == SP)
		return (struct instruction){.kind = INSTRUCTION_MOVE_STACK, .stack_change = amount};
	if (target == FP && source == SP)
		return (struct instruction){.kind = INSTRUCTION_FRAME_FROM_STACK, .offset = amount};
	if (target == SP && source == FP)
		return (struct instruction){.kind = INSTRUCTION_STACK_FROM_FRAME, .offset = amount};
	return (struct instruction){.kind = target == SP || target == FP ? INSTRUCTION_OTHER
									 : INSTRUCTION_NEUTRAL};
}

// A frame too large for an immediate has its size put in a register, 16 bits at a time, just before its use.
static struct instruction move_wide(uint32_t word, int64_t *size)
{
	bool keeps = bits(word, 30, 29) == 3;
	unsigned shift = 16 * bits(word, 22, 21);
	uint64_t kept = keeps ? (uint64_t)*size & ~(UINT64_C(0xffff) << shift) : 0;
	*size = (uint32_t)(kept | (uint64_t)bits(word, 20, 5) << shift);
	return (struct instruction){.kind = INSTRUCTION_NEUTRAL};
}

static bool is_neutral(uint32_t word)
{
	return (word & 0xfffff01f) == 0xd503201f    // nop and the other hints
	       || (word & 0x9f000000) == 0x90000000 // adrp, for a tail call
	       ||
	       (word & 0xffe0ffff) == 0xb8606bff // ldr wzr, [sp, xN], which touches the pages of a large frame,
	       || (word & 0xffc0001f) == 0xb940001f  // or ldr wzr, [xN];
	       || (word & 0xff20001f) == 0xeb00001f  // the cmp of that loop,
	       || (word & 0xff800010) == 0x54800000; // and its branch back
}

static struct instruction decode(struct cursor *code, int64_t *size)
{
	uint32_t word = cursor_u32(code);
	if ((word & 0xfe000000) == 0xa8000000 || (word & 0xfe000000) == 0x6c000000) // stp, ldp of x or d
		return transfer(word, 2, signed_bits(word, 21, 15) * SLOT_SIZE, bits(word, 24, 23));
	if ((word & 0xfb800000) == 0xf9000000) // str, ldr with a scaled offset
		return transfer(word, 1, bits(word, 21, 10) * SLOT_SIZE, 0);
	if ((word & 0xfba00000) == 0xf8000000) // the same, unscaled or indexed
		return transfer(word, 1, signed_bits(word, 20, 12), bits(word, 11, 10));
	if ((word & 0xbf800000) == 0x91000000) // add, sub of an immediate
		return add(word, bits(word, 21, 10) << 12 * bits(word, 22, 22));
	if ((word & 0xbfe0fc00) == 0x8b206000) // the same of a register
		return add(word, *size);
	if ((word & 0x1f800000) == 0x12800000) // movn, movz, movk
		return move_wide(word, size);
	if ((word & 0xffbffc1f) == 0xd61f0000 || (word & 0xfc000000) == 0x14000000) // ret, br; b
		return (struct instruction){.kind = INSTRUCTION_LEAVE};
	return (struct instruction){.kind = is_neutral(word) ? INSTRUCTION_NEUTRAL : INSTRUCTION_OTHER};
}

static bool ends_in_call(struct cursor code)
{
	uint32_t word = cursor_left(&code) >= sizeof(word) ? load_u32(code.end - sizeof(word)) : 0;
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfffffc1f) == 0xd63f0000; // bl, blr
}

const struct machine machine_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.stack_pointer = SP,
	.frame_pointer = FP,
	.return_address = LR,
	.preserved = (1U << (LR + 1)) - (1U << X19),
	.decode = decode,
	.ends_in_call = ends_in_call,
};
