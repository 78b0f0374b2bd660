#include "consumer/symbols/frames/resolver.h"

#include "base/array.h"
#include "consumer/options.h"

DEFINE_GUARD(struct ilmap_resolver, ilmap_resolver_destroy)

struct ilmap_error *ilmap_resolver_create(const struct ilmap *map, struct ilmap_symbols *symbols,
					  struct ilmap_resolver **ret)
{
	CLEANUP(ilmap_resolver_destroyp) struct ilmap_resolver *resolver = calloc(1, sizeof(*resolver));
	if (!resolver)
		return error_no_memory();
	resolver->map = map;
	resolver->symbols = symbols;
	resolver->code_count = ilmap_version_count(map);
	resolver->codes = calloc(resolver->code_count + 1, sizeof(*resolver->codes));
	if (!memo_init(&resolver->siblings, 1) || !resolver->codes)
		return error_no_memory();
	TRY(precompiled_create(map, symbols, &resolver->precompiled));
	*ret = TAKE(resolver);
	return NULL;
}

void ilmap_resolver_destroy(struct ilmap_resolver *resolver)
{
	if (!resolver)
		return;
	for (struct code *code = resolver->kept, *next; code; code = next) {
		next = code->next;
		free(code);
	}
	precompiled_destroy(resolver->precompiled);
	memo_deinit(&resolver->siblings);
	free(resolver->codes);
	free(resolver);
}

struct precompiled *resolver_precompiled(struct ilmap_resolver *resolver)
{
	return resolver->precompiled;
}

// Threads that race both build the code, and the loser takes the winner's.
static struct ilmap_error *build_and_keep(struct ilmap_resolver *resolver, const struct ilmap_version *version,
					  _Atomic(const struct ilmap_code *) *slot,
					  const struct ilmap_code **ret)
{
	struct code *code;
	TRY(code_build(resolver, version, &code));
	*ret = NULL;
	if (!atomic_compare_exchange_strong(slot, ret, &code->code)) {
		free(code);
		return NULL;
	}
	code->next = atomic_exchange(&resolver->kept, code);
	*ret = &code->code;
	return NULL;
}

struct ilmap_error *ilmap_resolve_version(struct ilmap_resolver *resolver, const struct ilmap_version *version,
					  const struct ilmap_code **ret)
{
	if (version->index != ILMAP_NONE && version->index >= resolver->code_count)
		return error_new(ERROR_ARGUMENT, "the version is not of the resolver's tables");
	_Atomic(const struct ilmap_code *) *slot =
		version->index == ILMAP_NONE ? precompiled_slot(version) : &resolver->codes[version->index];
	return (*ret = *slot) ? NULL : build_and_keep(resolver, version, slot, ret);
}

struct ilmap_error *ilmap_code_create(struct ilmap_resolver *resolver, const struct ilmap_version *version,
				      struct ilmap_code **ret)
{
	struct code *code;
	TRY(code_build(resolver, version, &code));
	*ret = &code->code;
	return NULL;
}

void ilmap_code_destroy(struct ilmap_code *code)
{
	free(code);
}

const struct ilmap_span *ilmap_code_span(const struct ilmap_code *code, uint32_t native_offset)
{
	const uint32_t *starts = CONTAINER_OF(code, struct code, code)->starts;
	return &code->spans[PARTITION_POINT(i, code->span_count - 1, starts[i + 1] <= native_offset)];
}

struct ilmap_error *ilmap_resolve(struct ilmap_resolver *resolver, const struct ilmap_query *query,
				  struct ilmap_location *ret)
{
	struct ilmap_answer *answer = &ret->answer;
	ret->code = NULL;
	ret->span = NULL;
	TRY(ilmap_lookup(resolver->map, query, answer));
	if (!answer->version)
		TRY(precompiled_find(resolver->precompiled, query, answer));
	if (!answer->version)
		return NULL;
	TRY(ilmap_resolve_version(resolver, answer->version, &ret->code));
	bool is_return_address = query->flags & ILMAP_QUERY_RETURN_ADDRESS;
	ret->span = ilmap_code_span(ret->code, (uint32_t)answer->native_offset - is_return_address);
	answer->version = ret->code->version;
	answer->region = ret->span->region;
	answer->il_offset = ret->span->il_offset;
	return NULL;
}

const char *ilmap_il_state_name(enum ilmap_il_state state)
{
	static const char *const words[] = {
		[ILMAP_IL_STATE_UNKNOWN] = "unknown",
		[ILMAP_IL_STATE_ORIGINAL] = "original",
		[ILMAP_IL_STATE_CHANGED] = "changed",
	};
	return WORD_FOR(words, state);
}
