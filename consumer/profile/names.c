// The C# compiler names what it generates "<Owner>K…", where the letter K gives the kind and the owner may be
// such a name itself.
#include "consumer/profile/names.h"

#include <stdbool.h>
#include <string.h>

#include "base/writer.h"

enum {
	KIND_LAMBDA = 'b',
	KIND_CLOSURE = 'c',
	KIND_STATE_MACHINE = 'd',
	KIND_LOCAL_FUNCTION = 'g',
	MAX_NESTING = 4,
};

struct slice {
	const char *start, *end;
};

struct generated {
	char kind; // 0 for an ordinary name.
	struct slice owner, rest;
};

static struct generated take_apart(struct slice name)
{
	size_t depth = 0;
	for (const char *c = name.start; c + 1 < name.end && *name.start == '<'; c++) {
		depth += *c == '<';
		if (*c == '>' && --depth == 0)
			return (struct generated){
				.kind = c[1], .owner = {name.start + 1, c}, .rest = {c + 2, name.end}};
	}
	return (struct generated){0};
}

static bool has_owner(struct generated name)
{
	return name.owner.start < name.owner.end;
}

static void write_slice(struct writer *w, struct slice text)
{
	write_bytes(w, text.start, (size_t)(text.end - text.start));
}

// From "__Name|3_0".
static struct slice local_function_name(struct slice rest)
{
	rest.start = MIN_OF(rest.start + strlen("__"), rest.end);
	const char *bar = memchr(rest.start, '|', (size_t)(rest.end - rest.start));
	return (struct slice){rest.start, bar ? bar : rest.end};
}

static void write_method(struct writer *w, struct slice name, unsigned nesting)
{
	struct generated parts = take_apart(name);
	bool inner = parts.kind == KIND_LAMBDA || parts.kind == KIND_LOCAL_FUNCTION;
	if (!inner || !has_owner(parts) || nesting == MAX_NESTING) {
		write_slice(w, name);
		return;
	}
	write_method(w, parts.owner, nesting + 1);
	write_text(w, parts.kind == KIND_LAMBDA ? " [lambda]" : ".");
	if (parts.kind == KIND_LOCAL_FUNCTION)
		write_slice(w, local_function_name(parts.rest));
}

static struct slice without_arguments(const char *type)
{
	const char *end = type + strlen(type), *arity = strchr(type, '`');
	const char *arguments = arity && end[-1] == ']' ? strchr(arity, '[') : NULL;
	return (struct slice){type, arguments ? arguments : end};
}

// Drops the innermost nested type if it is generated and of this kind.
static bool drop_nested(struct slice *type, char kind, struct slice *owner)
{
	const char *plus = memrchr(type->start, '+', (size_t)(type->end - type->start));
	struct generated nested =
		plus ? take_apart((struct slice){plus + 1, type->end}) : (struct generated){0};
	if (nested.kind != kind || has_owner(nested) != (kind == KIND_STATE_MACHINE))
		return false;
	type->end = plus;
	*owner = nested.owner;
	return true;
}

char *source_name(struct arena *arena, const char *type, const char *name)
{
	if (!type || !*type || !name)
		return runtime_name(arena, type, name);
	struct slice outer = without_arguments(type), method = {name, name + strlen(name)}, unused;
	bool state_machine = drop_nested(&outer, KIND_STATE_MACHINE, &method);
	bool generated = has_owner(take_apart(method));
	while (generated && drop_nested(&outer, KIND_CLOSURE, &unused))
		continue;
	CLEANUP(writer_deinit) struct writer w = {0};
	write_slice(&w, outer);
	write_text(&w, ".");
	size_t method_start = w.bytes.count;
	write_method(&w, method, 0);
	// A type's name cannot hold the dots of an explicitly implemented interface method.
	for (size_t i = method_start; state_machine && i < w.bytes.count; i++) {
		if (w.bytes.items[i] == '-')
			w.bytes.items[i] = '.';
	}
	return w.failed ? NULL : arena_strndup(arena, (const char *)w.bytes.items, w.bytes.count);
}

char *runtime_name(struct arena *arena, const char *type, const char *name)
{
	return arena_printf(arena, "%s%s%s", type ? type : "", type && *type ? "." : "",
			    name && *name ? name : "?");
}
