// A method's IL body (ECMA-335 II.25.4) and the instructions in it (partition III).
#pragma once

#include "parsers/image/view.h"

// A two-byte opcode has its first byte on top.
enum il_opcode {
	IL_CALL = 0x28,
	IL_CALLVIRT = 0x6f,
	IL_NEWOBJ = 0x73,
	IL_CONSTRAINED = 0xfe16,
};

struct il_instruction {
	uint16_t opcode;
	uint32_t token; // The operand, if that has four bytes.
};

// Gives the code of the body that the view starts with. The cursor has failed if there is no whole body.
struct cursor il_body_code(struct view body);

// False at the end of the code, where the cursor has failed only if the last instruction was cut.
bool il_next_instruction(struct cursor *code, struct il_instruction *ret);
