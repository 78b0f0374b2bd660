// The x86-64 instructions of which the JIT makes prologs and epilogs.
#include <elf.h>

#include "parsers/prolog/instruction.h"

enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	R12 = 12,
	RETURN_ADDRESS = 16,
};

enum {
	REX = 0x40,
	REX_B = 0x1,
	REX_R = 0x4,
	REX_W = 0x8,
	PUSH = 0x50,
	POP = 0x58,
	MOV_TO_MEMORY = 0x89,
	GROUP_5 = 0xff, // An indirect call with 2 in the register field, and a jump with 4.
	CALL = 0xe8,
	LONGEST_CALL = 7, // Without prefixes.
	SIB_RSP = 0x24,
};

// The first three are also the modes of a ModRM byte.
enum operand {
	NO_OPERAND,
	BYTE_OPERAND,
	DWORD_OPERAND,
	WORD_OPERAND,
	QWORD_OPERAND,
};

enum effect {
	NEUTRAL,
	SUBTRACT,
	ADD,
	SET_FRAME,
	SET_STACK,
	PROBE_BEGIN,
	PROBE_CALL,
	PROBE_END,
	LEAVE,
};

static const struct pattern {
	const char *opcode;
	enum operand operand;
	enum effect effect;
} patterns[] = {
	{"\x48\x83\xec", BYTE_OPERAND, SUBTRACT}, // sub rsp, N
	{"\x48\x81\xec", DWORD_OPERAND, SUBTRACT},
	{"\x48\x83\xc4", BYTE_OPERAND, ADD}, // add rsp, N
	{"\x48\x81\xc4", DWORD_OPERAND, ADD},
	{"\x48\x8b\xec", NO_OPERAND, SET_FRAME}, // mov rbp, rsp
	{"\x48\x89\xe5", NO_OPERAND, SET_FRAME},
	{"\x48\x8d\x2c\x24", NO_OPERAND, SET_FRAME}, // lea rbp, [rsp+N]
	{"\x48\x8d\x6c\x24", BYTE_OPERAND, SET_FRAME},
	{"\x48\x8d\xac\x24", DWORD_OPERAND, SET_FRAME},
	{"\x48\x8b\xe5", NO_OPERAND, SET_STACK},   // mov rsp, rbp
	{"\x48\x8d\x65", BYTE_OPERAND, SET_STACK}, // lea rsp, [rbp+N]
	{"\x48\x8d\xa5", DWORD_OPERAND, SET_STACK},
	// A frame of a page or more has a helper touch its pages first.
	{"\x4c\x8d\x9c\x24", DWORD_OPERAND, PROBE_BEGIN}, // lea r11, [rsp+N]
	{"\xe8", DWORD_OPERAND, PROBE_CALL},		  // call
	{"\xff\x15", DWORD_OPERAND, PROBE_CALL},	  // call [rip+N]
	{"\x48\xb8", QWORD_OPERAND, PROBE_CALL},	  // mov rax, N
	{"\xff\xd0", NO_OPERAND, PROBE_CALL},		  // call rax
	{"\x49\x8b\xe3", NO_OPERAND, PROBE_END},	  // mov rsp, r11
	{"\x85\x84\x24", DWORD_OPERAND, NEUTRAL},	  // test [rsp+N], eax: the same, done in line
	{"\x48\x8b\x45", BYTE_OPERAND, NEUTRAL},	  // mov rax, [rbp+N]: a replacement copies the link
	{"\xc5\xf8\x77", NO_OPERAND, NEUTRAL},		  // vzeroupper
	{"\x0f\x1f\x44", WORD_OPERAND, NEUTRAL},	  // a 5-byte nop, which leaves room for a patch
	{"\x90", NO_OPERAND, NEUTRAL},			  // nop
	{"\xc3", NO_OPERAND, LEAVE},			  // ret
	{"\xe9", NO_OPERAND, LEAVE},			  // jmp
};

static uint8_t dwarf_number(unsigned encoding)
{
	static const uint8_t low_registers[] = {0, 2, 1, RBX, RSP, RBP, 4, 5};
	return encoding < COUNT_OF(low_registers) ? low_registers[encoding] : (uint8_t)encoding;
}

static int64_t read_operand(struct cursor *code, enum operand operand)
{
	switch (operand) {
	case BYTE_OPERAND:
		return (int8_t)cursor_u8(code);
	case DWORD_OPERAND:
		return (int32_t)cursor_u32(code);
	case WORD_OPERAND:
		return cursor_u16(code);
	case QWORD_OPERAND:
		return (int64_t)cursor_u64(code);
	default:
		return 0;
	}
}

static struct instruction apply(enum effect effect, int64_t operand, int64_t *probed)
{
	switch (effect) {
	case SUBTRACT:
		return (struct instruction){.kind = INSTRUCTION_MOVE_STACK, .stack_change = -operand};
	case ADD:
		return (struct instruction){.kind = INSTRUCTION_MOVE_STACK, .stack_change = operand};
	case SET_FRAME:
		return (struct instruction){.kind = INSTRUCTION_FRAME_FROM_STACK, .offset = operand};
	case SET_STACK:
		return (struct instruction){.kind = INSTRUCTION_STACK_FROM_FRAME, .offset = operand};
	case PROBE_BEGIN:
		*probed = operand;
		return (struct instruction){.kind = INSTRUCTION_NEUTRAL};
	case PROBE_CALL:
		return (struct instruction){.kind = *probed ? INSTRUCTION_NEUTRAL : INSTRUCTION_OTHER};
	case PROBE_END:
		operand = *probed;
		*probed = 0;
		return (struct instruction){.kind = INSTRUCTION_MOVE_STACK, .stack_change = operand};
	case LEAVE:
		return (struct instruction){.kind = INSTRUCTION_LEAVE};
	default:
		return (struct instruction){.kind = INSTRUCTION_NEUTRAL};
	}
}

// The instructions that name a register.
static struct instruction decode_general(struct cursor *code)
{
	unsigned opcode = cursor_u8(code), rex = 0;
	if ((opcode & 0xf0) == REX) {
		rex = opcode;
		opcode = cursor_u8(code);
	}
	struct instruction step = {.registers = {dwarf_number((opcode & 7) | (rex & REX_B) << 3)},
				   .register_count = 1};
	if ((opcode & ~7U) == PUSH) {
		step.kind = INSTRUCTION_SAVE;
		step.offset = step.stack_change = -SLOT_SIZE;
		return step;
	}
	if ((opcode & ~7U) == POP) {
		step.kind = INSTRUCTION_RESTORE;
		step.stack_change = SLOT_SIZE;
		return step;
	}
	unsigned modrm = cursor_u8(code), mode = modrm >> 6, field = modrm >> 3 & 7;
	if (opcode == GROUP_5 && field == 4)
		return (struct instruction){.kind = INSTRUCTION_LEAVE};
	// mov [rsp+N], register: a replacement saves into room that the replaced code left for it.
	if (opcode == MOV_TO_MEMORY && (rex & ~(unsigned)REX_R) == (REX | REX_W) && mode <= DWORD_OPERAND &&
	    (modrm & 7) == 4 && cursor_u8(code) == SIB_RSP) {
		step.kind = INSTRUCTION_SAVE;
		step.registers[0] = dwarf_number(field | (rex & REX_R) << 1);
		step.offset = read_operand(code, (enum operand)mode);
	}
	return step;
}

static struct instruction decode(struct cursor *code, int64_t *probed)
{
	for (const struct pattern *pattern = patterns; pattern < patterns + COUNT_OF(patterns); pattern++) {
		size_t size = strlen(pattern->opcode);
		if (size <= cursor_left(code) && memcmp(code->pos, pattern->opcode, size) == 0) {
			cursor_take(code, size);
			return apply(pattern->effect, read_operand(code, pattern->operand), probed);
		}
	}
	return decode_general(code);
}

// The bytes that a ModRM byte and what follows it take.
static size_t operand_size(struct cursor operand)
{
	unsigned modrm = cursor_u8(&operand), mode = modrm >> 6, base = modrm & 7;
	bool has_sib = mode != 3 && base == 4;
	if (has_sib)
		base = cursor_u8(&operand) & 7;
	size_t displacement = mode == BYTE_OPERAND				  ? 1
			      : mode == DWORD_OPERAND || (mode == 0 && base == 5) ? 4
										  : 0;
	return 1 + (size_t)has_sib + displacement;
}

static bool ends_in_call(struct cursor code)
{
	for (size_t size = 2; size <= MIN_OF(cursor_left(&code), LONGEST_CALL); size++) {
		const uint8_t *start = code.end - size;
		if (*start == CALL ? size == 1 + sizeof(uint32_t)
				   : *start == GROUP_5 && (start[1] >> 3 & 7) == 2 &&
					     operand_size(cursor_over(start + 1, size - 1)) == size - 1)
			return true;
	}
	return false;
}

const struct machine machine_x64 = {
	.name = "x64",
	.elf_machine = EM_X86_64,
	.stack_pointer = RSP,
	.frame_pointer = RBP,
	.return_address = RETURN_ADDRESS,
	.call_depth = SLOT_SIZE,
	.preserved = 1U << RBX | 1U << RBP | 0xfU << R12,
	.decode = decode,
	.ends_in_call = ends_in_call,
};
