// Groups code versions into methods.
#pragma once

#include <ilmap/ilmap.h>

// Each instantiation of a generic is a method of its own, as is each dynamic method, whose id is soon reused.
bool same_method(const struct ilmap_version *a, const struct ilmap_version *b);

// Puts the versions of each method together, in the order in which the runtime made them.
void sort_by_method(const struct ilmap_version **versions, size_t count);

// How many of the sorted versions, from the first on, belong to one method.
size_t method_run(const struct ilmap_version *const *versions, size_t count);

// Orders by process, then as in the trace, with stand-ins last.
int compare_modules(const struct ilmap_module *a, const struct ilmap_module *b);

// "Type.Name", as far as it is known, for the caller to free. NULL means no memory.
char *method_name(const char *type, const char *name, uint32_t token);
