// What a method id stands for: CoreCLR's MethodDesc, with its chunk and its type (method.hpp, methodtable.h).
// Nothing in a core says which layout they have, so callers try each on methods that they know.
#pragma once

#include "parsers/core/core.h"

enum {
	METHOD_DESC_LAYOUTS = 2
};

struct method_identity {
	uint64_t module_id;
	uint32_t token;
};

// False if the core lacks the bytes, for a method without metadata, and for one of a generic type, which before
// .NET 9 names the module that loaded it and not the one that defines it.
bool method_desc_read(const struct core *core, unsigned layout, uint64_t method_id,
		      struct method_identity *ret);
