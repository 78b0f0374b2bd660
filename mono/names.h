// A Mono method's names, as CoreCLR would spell them.
#pragma once

#include <mono/metadata/class.h>

#include "base/writer.h"

struct method_names {
	struct writer type, signature; // Each ends in NUL.
	const char *name;
	uint32_t flags; // What the names tell of enum clr_method_flags.
};

// False means no memory.
bool method_names_init(struct method_names *names, MonoMethod *method);
void method_names_deinit(struct method_names *names);
