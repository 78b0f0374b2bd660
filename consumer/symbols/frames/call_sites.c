// The copies of one method within one caller are matched against every call that could have led to it. The true
// calls are among those, and the JIT inlines in IL order, so equal numbers pair up in order.
#include "consumer/symbols/frames/call_sites.h"

struct inlinee {
	struct method_identity identity;
	bool has_signature; // Otherwise events gave only its names.
	size_t type_length;
};

struct offsets {
	uint32_t *items;
	size_t count, capacity;
};

static int compare_callees(const struct ilmap_inline_node *a, const struct ilmap_inline_node *b)
{
	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	return a->token != b->token ? COMPARE(a->token, b->token)
				    : COMPARE((uintptr_t)a->module, (uintptr_t)b->module);
}

static int compare_nodes(const void *left, const void *right)
{
	const struct ilmap_inline_node *const *a = left, *const *b = right;
	int order = compare_callees(*a, *b);
	return order ? order : COMPARE(*a, *b);
}

static int compare_offsets(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool identify(const struct ilmap_inline_node *node, const struct dll *dll, struct inlinee *ret)
{
	ret->has_signature = dll && metadata_identify_method(&dll->metadata, node->token, &ret->identity);
	if (ret->has_signature) {
		ret->type_length = strlen(ret->identity.type);
		return true;
	}
	if (!node->type || !node->name || !node->token)
		return false;
	// An event's type is like "Namespace.Outer+Inner`1[System.Int32]".
	const char *end = strchrnul(node->type, '['), *start = end;
	while (start > node->type && start[-1] != '.' && start[-1] != '+')
		start--;
	ret->identity = (struct method_identity){.name = node->name, .type = start, .has_this = true};
	ret->type_length = (size_t)(end - start);
	return true;
}

static bool takes_same_arguments(const struct il_call *call, const struct inlinee *inlinee)
{
	return !inlinee->has_signature || call->target.parameter_count == inlinee->identity.parameter_count;
}

// For a call of a method that has the inlinee's member name.
static bool may_reach(const struct il_call *call, const struct inlinee *inlinee)
{
	const struct method_identity *target = &call->target, *wanted = &inlinee->identity;
	bool is_virtual =
		call->is_callvirt && target->dispatch != DISPATCH_DIRECT && wanted->dispatch != DISPATCH_DIRECT;
	if (strlen(target->type) != inlinee->type_length ||
	    memcmp(target->type, wanted->type, inlinee->type_length) != 0)
		return (is_virtual || call->is_constrained) && takes_same_arguments(call, inlinee);
	return !inlinee->has_signature || target->signature == wanted->signature;
}

// With a profile, the JIT also inlines the instance method that a delegate most often has.
static bool may_reach_through_delegate(const struct il_call *call, const struct inlinee *inlinee)
{
	return call->is_callvirt && inlinee->identity.has_this && *inlinee->identity.name != '.' &&
	       takes_same_arguments(call, inlinee);
}

static bool add_calls(const struct il_calls *calls, const char *name,
		      bool (*accepts)(const struct il_call *call, const struct inlinee *inlinee),
		      const struct inlinee *inlinee, struct offsets *sites)
{
	size_t at =
		PARTITION_POINT(i, calls->count, strcmp(member_name(calls->items[i].target.name), name) < 0);
	for (; at < calls->count && strcmp(member_name(calls->items[at].target.name), name) == 0; at++)
		if (accepts(&calls->items[at], inlinee) && !ARRAY_PUSH(sites, calls->items[at].offset))
			return false;
	return true;
}

static struct ilmap_error *find_sites(const struct ilmap_inline_node *nodes,
				      const struct method_source *sources, const struct ilmap_inline_node *node,
				      struct offsets *sites)
{
	const struct il_calls *calls;
	struct inlinee inlinee;
	TRY(dll_method_calls(sources[node->parent].dll, nodes[node->parent].token, &calls));
	if (!calls || !identify(node, sources[node - nodes].dll, &inlinee))
		return NULL;
	const char *name = member_name(inlinee.identity.name);
	if (!add_calls(calls, name, may_reach, &inlinee, sites) ||
	    (strcmp(name, "Invoke") != 0 &&
	     !add_calls(calls, "Invoke", may_reach_through_delegate, &inlinee, sites)))
		return error_no_memory();
	if (sites->count)
		qsort(sites->items, sites->count, sizeof(*sites->items), compare_offsets);
	return NULL;
}

struct ilmap_error *call_sites_recover(struct ilmap_inline_node *nodes, const struct method_source *sources,
				       uint32_t count)
{
	CLEANUP(array_deinit) ARRAY(struct ilmap_inline_node *) missing = {0};
	CLEANUP(array_deinit) struct offsets sites = {0};
	for (struct ilmap_inline_node *node = nodes + 1; node < nodes + count; node++)
		if (node->call_il == ILMAP_NONE && node->parent != ILMAP_NONE && sources[node->parent].layout &&
		    sources[node->parent].il_state != ILMAP_IL_STATE_CHANGED && !ARRAY_PUSH(&missing, node))
			return error_no_memory();
	if (missing.count)
		qsort(missing.items, missing.count, sizeof(*missing.items), compare_nodes);
	for (size_t first = 0, copies; first < missing.count; first += copies) {
		struct ilmap_inline_node **group = missing.items + first;
		for (copies = 1; first + copies < missing.count && !compare_callees(group[0], group[copies]);)
			copies++;
		sites.count = 0;
		TRY(find_sites(nodes, sources, group[0], &sites));
		for (size_t i = 0; i < copies && sites.count == copies; i++)
			group[i]->call_il = sites.items[i];
	}
	return NULL;
}
