#include "cli/methods.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

int compare_modules(const struct ilmap_module *a, const struct ilmap_module *b)
{
	return ORDER(a->process->index, b->process->index) ?: ORDER(a->index, b->index) ?: ORDER(a->id, b->id);
}

static uint32_t identity_if_dynamic(const struct ilmap_version *version)
{
	return version->kind == ILMAP_KIND_JIT || version->kind == ILMAP_KIND_PRECOMPILED ? 0
											  : version->index + 1;
}

// Code from an image has no method id, but its module and token name it unless it is generic.
static bool token_suffices(const struct ilmap_version *version)
{
	return version->token && version->module->index != ILMAP_NONE &&
	       !(version->flags & ILMAP_VERSION_GENERIC);
}

static int compare_methods(const struct ilmap_version *a, const struct ilmap_version *b)
{
	int order = compare_modules(a->module, b->module) ?: ORDER(a->token, b->token);
	order = order ?: ORDER(token_suffices(a), token_suffices(b));
	if (order || token_suffices(a))
		return order;
	order = ORDER(a->method_id, b->method_id);
	// Some sources know a method only by its name.
	if (!order && !a->method_id)
		order = compare_texts(a->type, b->type) ?: compare_texts(a->name, b->name) ?: compare_texts(a->signature, b->signature);
	return order ?: ORDER(identity_if_dynamic(a), identity_if_dynamic(b));
}

bool same_method(const struct ilmap_version *a, const struct ilmap_version *b)
{
	return compare_methods(a, b) == 0;
}

static int compare_versions(const void *left, const void *right)
{
	const struct ilmap_version *a = *(const struct ilmap_version *const *)left;
	const struct ilmap_version *b = *(const struct ilmap_version *const *)right;
	int order = compare_methods(a, b);
	// Precompiled code runs first, although only the rundown at the end tells of it.
	order = order ?: ORDER(a->kind != ILMAP_KIND_PRECOMPILED, b->kind != ILMAP_KIND_PRECOMPILED);
	order = order ?: ORDER(a->native_version, b->native_version);
	return order ?: ORDER(a->seen_ns, b->seen_ns) ?: ORDER(a->start, b->start);
}

void sort_by_method(const struct ilmap_version **versions, size_t count)
{
	if (count)
		qsort(versions, count, sizeof(*versions), compare_versions);
}

size_t method_run(const struct ilmap_version *const *versions, size_t count)
{
	size_t length = 1;
	while (length < count && same_method(versions[0], versions[length]))
		length++;
	return length;
}

char *method_name(const char *type, const char *name, uint32_t token)
{
	char unnamed[sizeof("0x06000001")] = "?", *text;
	if (token)
		snprintf(unnamed, sizeof(unnamed), "0x%08" PRIx32, token);
	return asprintf(&text, "%s%s%s", type ?: "", type && *type ? "." : "", name ?: unnamed) < 0 ? NULL
												    : text;
}
