// The names that the runtime gives to code in its perf map: "ret [module] Type::Method(args)[tier]".
#pragma once

#include "base/cursor.h"

struct symbol_name {
	struct cursor return_type, type, method, arguments; // The last with its parentheses.
	uint32_t flags;					    // As in a method event.
};

// False for any other name, such as a native function's or a stub's.
bool symbol_name_parse(struct cursor text, struct symbol_name *ret);
