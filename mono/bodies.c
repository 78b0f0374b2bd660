#include "mono/bodies.h"

#include <search.h>
#include <utlist.h>

#include "base/hash.h"

struct method_bodies {
	MonoMethod *key;
	UT_hash_handle hh;
	struct body *list;
};

// Ranges that overlap count as equal.
static int by_address(const void *left, const void *right)
{
	const struct body *a = left, *b = right;
	return (a->start >= b->end) - (a->end <= b->start);
}

struct body *bodies_at(const struct bodies *bodies, uintptr_t start, uintptr_t end)
{
	struct body **found =
		tfind(&(struct body){.start = start, .end = end}, &bodies->by_address, by_address);
	return found ? *found : NULL;
}

struct body *bodies_of(struct bodies *bodies, MonoMethod *method)
{
	const struct method_bodies *entry = HASH_GET(bodies->by_method, method);
	return entry ? entry->list : NULL;
}

void bodies_visit_domain(struct bodies *bodies, MonoDomain *domain, void (*visit)(struct body *body))
{
	struct method_bodies *entry, *next_entry;
	struct body *body, *next_body;
	HASH_ITER (hh, bodies->by_method, entry, next_entry) {
		DL_FOREACH_SAFE (entry->list, body, next_body) {
			if (body->domain == domain)
				visit(body);
		}
	}
}

bool bodies_add(struct bodies *bodies, const struct body *body)
{
	struct method_bodies *entry = HASH_GET_OR_ADD(bodies->by_method, body->method);
	struct body *copy = entry ? malloc(sizeof(*copy) + body->payload.count) : NULL;
	if (!copy)
		return false;
	*copy = *body;
	copy->payload.items = memcpy(copy + 1, body->payload.items, body->payload.count);
	if (!tsearch(copy, &bodies->by_address, by_address)) {
		free(copy);
		return false;
	}
	DL_APPEND(entry->list, copy);
	return true;
}

void bodies_remove(struct bodies *bodies, struct body *body)
{
	struct method_bodies *entry = HASH_GET(bodies->by_method, body->method);
	tdelete(body, &bodies->by_address, by_address);
	DL_DELETE(entry->list, body);
	free(body);
	if (!entry->list) {
		HASH_DEL(bodies->by_method, entry);
		free(entry);
	}
}
