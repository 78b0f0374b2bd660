// The code that has been announced and not yet unloaded. Mono repeats its announcements, and tells of a freed
// method without its address, so the module has to remember. The caller locks.
#pragma once

#include <mono/metadata/appdomain.h>

#include "base/array.h"

struct body {
	uintptr_t start, end;
	MonoMethod *method;
	MonoDomain *domain;
	struct bytes payload;
	struct body *prev, *next; // Of the same method, which has one for each domain.
};

// A zeroed set is empty.
struct bodies {
	void *by_address;
	struct method_bodies *by_method;
};

// Any body that overlaps the range.
struct body *bodies_at(const struct bodies *bodies, uintptr_t start, uintptr_t end);
// Any body of the method.
struct body *bodies_of(struct bodies *bodies, MonoMethod *method);
// Calls `visit` for each body of the domain, which it may remove.
void bodies_visit_domain(struct bodies *bodies, MonoDomain *domain, void (*visit)(struct body *body));
// The body must overlap none. Copies it with its payload; false means no memory.
bool bodies_add(struct bodies *bodies, const struct body *body);
void bodies_remove(struct bodies *bodies, struct body *body);
