// What CoreCLR's signal handler puts on its stack for a hardware fault: an EXCEPTION_RECORD, and after it the
// CONTEXT of the faulting instruction (common_signal_handler in pal/src/exception/signal.cpp).
#pragma once

#include "parsers/core/core.h"

struct fault {
	uint64_t instruction;
	uint64_t stack_pointer; // 0 is unknown, as it is for any machine but x86-64.
};

// False unless the bytes start with such a record.
bool fault_read(struct cursor stack, struct fault *ret);
