// The types in signatures (ECMA-335 II.23.2, with the additions of ReadyToRun), as the runtime spells them.
// Damage fails the cursor, or gives false. Nothing is terminated.
#pragma once

#include "parsers/image/metadata.h"

void signature_skip_types(struct cursor *c, uint64_t count);

// "instance int32  (class System.String)", as method events have it.
bool signature_write_as_event(const struct metadata *md, uint32_t method, struct writer *out);

// "[TValue](List`1 items, Int32& count)", as stack traces have it after the method's name.
bool signature_write_as_stack_trace(const struct metadata *md, uint32_t method, struct writer *out);

// Gives the metadata of the assembly that a ReadyToRun signature names by number, or NULL.
struct signature_assemblies {
	const struct metadata *(*find)(void *context, uint32_t assembly);
	void *context;
};

// "[System.Int32,System.__Canon]" for an instance of a generic type, as events have it after the type's name,
// and nothing for other types. Until the signature names another, its tokens are those of `assembly`.
bool signature_write_type_arguments(struct cursor type, uint32_t assembly,
				    const struct signature_assemblies *assemblies, struct writer *out);
