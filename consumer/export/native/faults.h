// Instructions that faulted, such as on a null reference.
//
// The runtime handles a fault on the thread's own stack, in a frame whose return address is the faulting
// instruction itself. Debuggers take that for a call, and look up the byte before it: they would show the
// previous statement or method, and unwind by the previous rule. So that byte is described like the
// instruction.
//
// A stack overflow is handled on another stack, from which a debugger works out a wrong stack pointer for the
// faulting frame. So the rule of that instruction has the right one in it.
#pragma once

#include "consumer/export/native/unwinder.h"

struct spans {
	ARRAY(struct ilmap_span) list;
	ARRAY(struct ilmap_frame) frames;
};

// Fills in the unwinder's faults, and adds a lead-in to the code where one is a method's first instruction.
struct ilmap_error *faults_find(struct unwinder *unwinder, struct subject *subject);

// Makes `*code` a copy of itself whose spans are right for the placement, and may lie in `storage`. False means
// no memory.
bool faults_move_spans(const struct unwinder *unwinder, const struct placement *placement,
		       struct ilmap_code *code, struct spans *storage);
// False means no memory.
bool faults_move_rules(const struct unwinder *unwinder, const struct placement *placement,
		       struct frame_rules *rules);
