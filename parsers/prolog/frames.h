// Works out where a method keeps its caller's registers, from the instructions of its prologs and epilogs.
//
// A depth counts bytes down from the canonical frame address, the stack pointer before the call. Registers have
// their DWARF numbers.
#pragma once

#include "base/array.h"
#include "base/cursor.h"

enum {
	FRAME_REGISTERS = 32
};

struct instruction;

struct machine {
	const char *name;
	uint16_t elf_machine;
	uint8_t stack_pointer, frame_pointer, return_address;
	uint8_t call_depth; // What a call pushes.
	uint32_t preserved; // A bit for each register that a caller expects back.
	// Reads one instruction. `scratch` carries the size of a large frame to the instruction that uses it.
	struct instruction (*decode)(struct cursor *code, int64_t *scratch);
	// False only if the last instruction of the code is certainly no call.
	bool (*ends_in_call)(struct cursor code);
};

extern const struct machine machine_x64, machine_arm64;

// Holds from `offset` up to the next rule.
struct frame_rule {
	uint32_t offset;
	bool has_frame_pointer;
	int64_t stack_depth, frame_depth; // Of the two pointers.
	uint64_t known_stack_pointer;	  // If not 0, the rule uses this value in place of the register.
	int32_t saved[FRAME_REGISTERS];	  // The depth of each register's slot; 0 while it holds its own value.
};

struct frame_rules {
	struct frame_rule *items;
	size_t count, capacity;
};

// Where the method's table says that a prolog (a handler has its own) or an epilog begins.
struct frame_mark {
	uint32_t offset;
	bool is_epilog;
};

struct method_code {
	struct cursor bytes;
	const struct frame_mark *marks; // Ascending.
	size_t mark_count;
	// An on-stack replacement runs below the frame of the code that it took over from. That frame's depth
	// is needed only if the method has no epilog, and is 0 when unknown.
	bool is_replacement;
	int64_t replaced_depth;
};

// The rule at a function's first instruction.
struct frame_rule frame_rule_at_entry(const struct machine *machine);
// The rule of code that is assumed to link its frame into the chain of frame pointers.
struct frame_rule frame_rule_chained(const struct machine *machine);

// The depth of the stack pointer after the prolog at the start of `code`.
int64_t frame_depth_of(const struct machine *machine, struct cursor code);

// Replaces `rules` by those of the method, ascending from offset 0. Leaves none if its prolog is not
// understood. False means no memory.
bool frame_rules_read(const struct machine *machine, const struct method_code *method,
		      struct frame_rules *rules);
