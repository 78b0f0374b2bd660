// What a dll's custom attributes say of its build and of its async and iterator methods.
#pragma once

#include "parsers/image/metadata.h"

// For a table that ascends by a coded index: the token of the first row whose column holds `token`, or 0.
uint32_t metadata_find_coded(const struct metadata *md, enum metadata_table table, unsigned column,
			     uint32_t token);

// Such a dll repeats the names of another, for compilers, and never runs.
bool metadata_is_reference_assembly(const struct metadata *md);

enum state_machine_kind {
	STATE_MACHINE_NONE,
	STATE_MACHINE_ASYNC,
	STATE_MACHINE_ITERATOR, // An async one too.
};

// The type into which the compiler moved a method's body. `*type` is 0 if the attribute names none that exists.
// `scratch` is overwritten.
enum state_machine_kind metadata_state_machine(const struct metadata *md, uint32_t method,
					       struct writer *scratch, uint32_t *type);

// A type's methods are the MethodDef tokens from `*first` up to `*end`.
void metadata_methods_of(const struct metadata *md, uint32_t type, uint32_t *first, uint32_t *end);

// The GUID_SIZE bytes that tell one build from another, or NULL.
const uint8_t *metadata_mvid(const struct metadata *md);
