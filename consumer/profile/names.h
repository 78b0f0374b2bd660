#pragma once

#include "base/arena.h"

// "Type.Name" as the source has it: a state machine takes its method's name, a lambda that name and "
// [lambda]", and a local function that name and its own. Type arguments and the compiler's serial numbers go,
// so that the name is the same in the next release. NULL means no memory.
char *source_name(struct arena *arena, const char *type, const char *name);
// The two joined as they are. Either may be NULL.
char *runtime_name(struct arena *arena, const char *type, const char *name);
