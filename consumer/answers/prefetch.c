#include "consumer/answers/prefetch.h"

#include "consumer/symbols/frames/resolver.h"
#include "consumer/tables/index.h"
#include "consumer/tables/tables.h"

enum {
	// Of the start of an array whose length is not yet known; most are shorter.
	TYPICAL_ARRAY_SIZE = 2 * CACHE_LINE,
	TYPICAL_JSON_SIZE = 10 * CACHE_LINE,
};

struct chain {
	uint64_t address;
	const struct ilmap_version *const *slot;
	const struct ilmap_version *version;
	const struct ilmap_code *code;
	const struct ilmap_span *span;
};

// A prefetch never faults, so it may reach past the object.
static inline void prefetch_bytes(const void *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += CACHE_LINE)
		__builtin_prefetch((const char *)start + offset);
	__builtin_prefetch((const char *)start + size - 1);
}

// Where the index lists some version at the address, or NULL.
static const struct ilmap_version *const *find_slot(const struct address_index *index, uint64_t address)
{
	for (size_t i = 0; i < index->run_count; i++) {
		struct range_walk walk = range_walk_from(&index->runs[i].tree, address);
		struct version_list list;
		if (range_walk_next(&walk, &list))
			return &list.items[list.count - 1];
	}
	return NULL;
}

// Adds the chains of code that only an image tells of, whose names are written anew for each answer.
static struct chain *add_unlisted(const struct ilmap_resolver *resolver, const uint64_t *addresses,
				  size_t count, struct chain *chains)
{
	_Static_assert((int)PREFETCH_GROUP <= (int)MAX_PEEKS, "a group takes one peek");
	const struct ilmap_version *versions[PREFETCH_GROUP];
	struct chain *end = chains;
	count = precompiled_peek(resolver->precompiled, addresses, count, versions);
	for (size_t i = 0; i < count; i++) {
		if (versions[i]) {
			prefetch_bytes(versions[i], sizeof(*versions[i]));
			*end++ = (struct chain){.address = addresses[i], .version = versions[i]};
		}
	}
	for (struct chain *c = chains; c < end; c++) {
		if ((c->code = *precompiled_slot(c->version)))
			prefetch_bytes(c->code, sizeof(struct code) + CACHE_LINE);
		__builtin_prefetch(c->version->type);
		__builtin_prefetch(c->version->name);
		__builtin_prefetch(c->version->signature);
	}
	return end;
}

void prefetch_answers(struct ilmap_resolver *resolver, const struct answer_writer *w, const uint64_t *addresses,
		      size_t count)
{
	const struct address_index *index = resolver->map->index;
	if (!index->current)
		return;
	struct chain chains[PREFETCH_GROUP], *end = chains;
	uint64_t unlisted[PREFETCH_GROUP];
	size_t unlisted_count = 0;
	for (size_t i = 0; i < count; i++) {
		*end = (struct chain){.address = addresses[i], .slot = find_slot(index, addresses[i])};
		if (end->slot)
			__builtin_prefetch(end++->slot);
		else
			unlisted[unlisted_count++] = addresses[i];
	}
	for (struct chain *c = chains; c < end; c++) {
		c->version = *c->slot;
		prefetch_bytes(c->version, sizeof(*c->version));
	}
	for (struct chain *c = chains; c < end; c++) {
		if (c->version->table)
			prefetch_bytes(c->version->table, TYPICAL_ARRAY_SIZE);
		__builtin_prefetch(&resolver->codes[c->version->index]);
		__builtin_prefetch(&w->versions[c->version->index]);
	}
	for (struct chain *c = chains; c < end; c++) {
		if ((c->code = resolver->codes[c->version->index]))
			prefetch_bytes(c->code, sizeof(struct code) + CACHE_LINE);
		if (c->version->table && c->version->table->count)
			prefetch_bytes(c->version->table->entries, TYPICAL_ARRAY_SIZE);
	}
	if (unlisted_count)
		end = add_unlisted(resolver, unlisted, unlisted_count, end);
	for (struct chain *c = chains; c < end; c++) {
		const struct version_json *json = c->slot ? w->versions[c->version->index] : NULL;
		if (json)
			prefetch_bytes(json, TYPICAL_JSON_SIZE);
		if (!c->code)
			continue;
		c->span = ilmap_code_span(c->code, (uint32_t)(c->address - c->version->start));
		prefetch_bytes(c->span, sizeof(*c->span));
	}
	for (struct chain *c = chains; c < end; c++) {
		if (c->span)
			prefetch_bytes(c->span->frames, sizeof(*c->span->frames));
	}
}
