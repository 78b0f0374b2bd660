// What a dll's metadata says of its methods and types (ECMA-335 II.22). Names are as the file has them, which
// need not be valid UTF-8. A token that names no such row gives 0 or "".
#pragma once

#include "base/writer.h"
#include "parsers/image/metadata_tables.h"

// These take a MethodDef token.
const char *metadata_method_name(const struct metadata *md, uint32_t method);
uint32_t metadata_method_owner(const struct metadata *md, uint32_t method);
// Where the IL body is; 0 if there is none.
uint32_t metadata_method_rva(const struct metadata *md, uint32_t method);

// Writes a TypeDef's name as events do, "Namespace.Outer+Inner`1", with no terminator.
void metadata_type_name(const struct metadata *md, uint32_t type, struct writer *out);

enum method_dispatch {
	DISPATCH_UNKNOWN, // Only the module that defines the method knows.
	DISPATCH_DIRECT,
	DISPATCH_VIRTUAL,
};

// A method in terms that are the same in the module that defines it and in those that call it.
struct method_identity {
	const char *name;
	const char *type;   // Without namespace, enclosing types or type arguments.
	uint64_t signature; // A digest that tells overloads apart.
	uint32_t parameter_count;
	bool has_this;
	enum method_dispatch dispatch;
};

// Takes a MethodDef, MemberRef or MethodSpec token. False if it names no method.
bool metadata_identify_method(const struct metadata *md, uint32_t token, struct method_identity *ret);
