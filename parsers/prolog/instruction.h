// What one instruction does to the frame, in terms that every machine shares.
#pragma once

#include "parsers/prolog/frames.h"

enum {
	SLOT_SIZE = 8
};

enum instruction_kind {
	INSTRUCTION_OTHER,   // No part of a prolog or an epilog.
	INSTRUCTION_NEUTRAL, // May be part of one, and leaves the frame alone.
	INSTRUCTION_MOVE_STACK,
	INSTRUCTION_SAVE,	      // `registers` go to consecutive slots, from stack pointer + `offset` on.
	INSTRUCTION_RESTORE,	      // The reverse.
	INSTRUCTION_FRAME_FROM_STACK, // frame pointer = stack pointer + `offset`
	INSTRUCTION_STACK_FROM_FRAME, // stack pointer = frame pointer + `offset`
	INSTRUCTION_LEAVE,	      // A return or a jump. Only as much of it is read as tells that.
};

struct instruction {
	enum instruction_kind kind;
	int64_t stack_change;
	int64_t offset; // From the stack pointer before the change.
	uint8_t registers[2], register_count;
};
