#include "consumer/symbols/frames/call_sites.h"

#include <ilmap/lookup.h>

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

// Lists, in ascending order, every call in the caller's IL that could have led to a node. `is_known` is false
// if that IL or the node's name is not at hand.
static struct ilmap_error *find_sites(const struct call_tree *calls, uint32_t caller,
				      const struct ilmap_inline_node *node, struct offsets *sites,
				      bool *is_known)
{
	const struct method_source *source = &calls->sources[caller];
	const struct il_calls *found = NULL;
	struct inlinee inlinee;
	sites->count = 0;
	if (source->layout && source->il_state != ILMAP_IL_STATE_CHANGED)
		TRY(dll_method_calls(source->dll, calls->nodes[caller].token, &found));
	if (!(*is_known = found && identify(node, calls->sources[node - calls->nodes].dll, &inlinee)))
		return NULL;
	const char *name = member_name(inlinee.identity.name);
	if (!add_calls(found, name, may_reach, &inlinee, sites) ||
	    (strcmp(name, "Invoke") != 0 &&
	     !add_calls(found, "Invoke", may_reach_through_delegate, &inlinee, sites)))
		return error_no_memory();
	if (sites->count)
		qsort(sites->items, sites->count, sizeof(*sites->items), compare_offsets);
	return NULL;
}

static struct ilmap_error *may_be_parent(const struct call_tree *calls, uint32_t caller,
					 const struct ilmap_inline_node *node, struct offsets *sites, bool *ret)
{
	bool is_known = false;
	if (node->call_il != ILMAP_NONE)
		TRY(find_sites(calls, caller, node, sites, &is_known));
	*ret = !is_known || (sites->count && bsearch(&node->call_il, sites->items, sites->count,
						     sizeof(*sites->items), compare_offsets));
	return NULL;
}

// In pre-order, a node's parent is the node before it or one of that node's ancestors.
static struct ilmap_error *recover_link(const struct call_tree *calls, uint32_t index, struct offsets *sites)
{
	struct ilmap_inline_node *node = &calls->nodes[index];
	uint32_t parent = ILMAP_NONE, caller = index - 1;
	for (unsigned depth = 0; caller != ILMAP_NONE && depth < MAX_INLINE_FRAMES; depth++) {
		bool fits;
		TRY(may_be_parent(calls, caller, node, sites, &fits));
		if (fits && parent != ILMAP_NONE)
			break;
		parent = fits ? caller : parent;
		if (caller == 0)
			node->parent = parent;
		caller = calls->nodes[caller].parent;
	}
	return NULL;
}

// What the table's entries say of the code of one outermost inlinee, and of all that is inlined in it.
struct evidence {
	uint32_t outermost; // Of any node; the rest is kept there.
	uint32_t statement;
	bool is_seen, starts_entry;
};

// The table counts inlined code as the calling statement's, but the JIT may have lost the call's place, and
// then the code lies under whichever entry came before. Only an entry that starts with the inlined code is for
// it.
static struct ilmap_error *read_statements_from_table(const struct call_tree *calls)
{
	const struct ilmap_inlines *tree = calls->tree;
	CLEANUP(freep) struct evidence *copies = calloc(tree->node_count, sizeof(*copies));
	if (!copies)
		return error_no_memory();
	for (uint32_t i = 1; i < tree->node_count; i++) {
		uint32_t parent = calls->nodes[i].parent;
		copies[i].outermost = parent && parent != ILMAP_NONE ? copies[parent].outermost : i;
	}
	for (const struct ilmap_inline_row *row = tree->rows, *end = row + tree->row_count; row < end; row++) {
		if (!row->node || (row + 1 < end && row[1].native == row->native))
			continue;
		struct evidence *copy = &copies[copies[row->node].outermost];
		uint32_t index, il = ILMAP_NONE;
		if (ilmap_table_find(calls->table, row->native, &index) == ILMAP_REGION_IL) {
			il = (uint32_t)calls->table->entries[index].il;
			copy->starts_entry |= calls->table->entries[index].native == row->native;
		}
		copy->statement = !copy->is_seen || copy->statement == il ? il : ILMAP_NONE;
		copy->is_seen = true;
	}
	for (uint32_t i = 0; i < tree->node_count; i++)
		calls->statements[i] = copies[i].starts_entry ? copies[i].statement : ILMAP_NONE;
	return NULL;
}

// The call is one of `count` sites. `by_table` is the statement that the table gives, or ILMAP_NONE.
static uint32_t common_statement(const struct method_lines *lines, const uint32_t *sites, size_t count,
				 uint32_t by_table)
{
	if (method_lines_passed(lines, sites[0]) == method_lines_passed(lines, sites[count - 1]))
		return sites[0];
	size_t point = method_lines_passed(lines, by_table);
	size_t before = PARTITION_POINT(i, count, method_lines_passed(lines, sites[i]) < point);
	return before < count && method_lines_passed(lines, sites[before]) == point ? by_table : ILMAP_NONE;
}

// Takes the copies of one method within one caller. Their calls are among the sites, and the JIT inlines in IL
// order, so equal numbers pair up. Each site to spare widens the choice by one.
static struct ilmap_error *recover_offsets(const struct call_tree *calls, struct ilmap_inline_node **copies,
					   size_t count, struct offsets *sites)
{
	uint32_t caller = copies[0]->parent;
	bool is_known;
	TRY(find_sites(calls, caller, copies[0], sites, &is_known));
	for (size_t i = 0; i < count && sites->count >= count; i++) {
		uint32_t *statement = &calls->statements[copies[i] - calls->nodes];
		if (sites->count == count)
			copies[i]->call_il = sites->items[i];
		else if (calls->sources[caller].lines.count)
			*statement = common_statement(&calls->sources[caller].lines, sites->items + i,
						      sites->count - count + 1, *statement);
	}
	return NULL;
}

struct ilmap_error *call_sites_recover(const struct call_tree *calls)
{
	CLEANUP(array_deinit) ARRAY(struct ilmap_inline_node *) missing = {0};
	CLEANUP(array_deinit) struct offsets sites = {0};
	for (uint32_t i = 1; i < calls->tree->node_count; i++) {
		struct ilmap_inline_node *node = &calls->nodes[i];
		if (node->parent == ILMAP_NONE)
			TRY(recover_link(calls, i, &sites));
		if (node->call_il == ILMAP_NONE && node->parent != ILMAP_NONE && !ARRAY_PUSH(&missing, node))
			return error_no_memory();
	}
	TRY(read_statements_from_table(calls));
	if (missing.count)
		qsort(missing.items, missing.count, sizeof(*missing.items), compare_nodes);
	for (size_t first = 0, count; first < missing.count; first += count) {
		struct ilmap_inline_node **copies = missing.items + first;
		for (count = 1; first + count < missing.count && !compare_callees(copies[0], copies[count]);)
			count++;
		TRY(recover_offsets(calls, copies, count, &sites));
	}
	return NULL;
}
