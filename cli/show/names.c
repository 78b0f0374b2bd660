// Matches method names, and suggests near ones.
#include <ctype.h>
#include <string.h>

#include "cli/guard.h"
#include "cli/methods.h"
#include "cli/report.h"
#include "cli/show/show.h"

enum {
	SUGGESTIONS = 5,
	// Only the ends of longer names are compared, which keeps the search linear.
	COMPARED_PATTERN = 48,
	COMPARED_NAME = 96,
	// An edit costs more than a name that merely goes on after the match.
	EDIT_COST = 2,
	LETTERS_PER_EDIT = 3,
};

static enum exit_status test_names(const char *pattern, const char *type, const char *name, bool *ret)
{
	return fail_on(
		ilmap_version_matches(&(struct ilmap_version){.type = type, .name = name}, pattern, ret));
}

// Tries "List`1[System.Int32]" as "List`1" and as "List".
static enum exit_status test_generic(const char *pattern, const char *type, const char *name, bool *ret)
{
	GUARD(free_pointer) char *bare = strndup(type, strcspn(type, "["));
	if (!bare)
		return fail("out of memory");
	REQUIRE(test_names(pattern, bare, name, ret));
	if (*ret)
		return STATUS_DONE;
	char *out = bare;
	for (const char *in = bare; *in;) {
		if (*in == '`')
			in += 1 + strspn(in + 1, "0123456789");
		else
			*out++ = *in++;
	}
	*out = '\0';
	return test_names(pattern, bare, name, ret);
}

static enum exit_status test_spellings(const char *pattern, const char *type, const char *name, bool *ret)
{
	REQUIRE(test_names(pattern, type, name, ret));
	return !*ret && type && strchr(type, '`') ? test_generic(pattern, type, name, ret) : STATUS_DONE;
}

// The C# compiler puts the holder's name in angle brackets: "Cart+<Save>d__3.MoveNext", "Cart+<>c.<Total>b__0".
static enum exit_status test_holder(const char *pattern, const char *type, const char *name, bool *ret)
{
	const char *holder = *name == '<' ? name : strrchr(type, '<');
	if (!holder)
		return STATUS_DONE;
	holder += strspn(holder, "<");
	const char *nested = strstr(type, "+<");
	GUARD(free_pointer) char *outer_type = nested ? strndup(type, (size_t)(nested - type)) : strdup(type);
	GUARD(free_pointer) char *outer_name = strndup(holder, strcspn(holder, ">"));
	return outer_type && outer_name ? test_spellings(pattern, outer_type, outer_name, ret)
					: fail("out of memory");
}

enum exit_status pattern_test(struct pattern *pattern, const char *type, const char *name, bool *ret)
{
	if (!name || name != pattern->name || type != pattern->type) {
		REQUIRE(test_spellings(pattern->text, type, name, &pattern->matched));
		if (!pattern->matched && pattern->with_generated && type && name)
			REQUIRE(test_holder(pattern->text, type, name, &pattern->matched));
		pattern->type = type;
		pattern->name = name;
	}
	*ret = pattern->matched;
	return STATUS_DONE;
}

static const char *tail(const char *text, size_t length)
{
	size_t whole = strlen(text);
	return whole > length ? text + whole - length : text;
}

static unsigned least(unsigned a, unsigned b)
{
	return a < b ? a : b;
}

// The cost of editing `wanted`, which is in lower case, into some part of the name (Sellers' algorithm).
static unsigned edit_cost(const char *wanted, const char *name)
{
	unsigned length = (unsigned)strlen(wanted), edits[COMPARED_PATTERN + 1], fewest = length;
	for (unsigned i = 0; i <= length; i++)
		edits[i] = i;
	for (name = tail(name, COMPARED_NAME); *name; name++) {
		int letter = tolower((unsigned char)*name);
		for (unsigned i = 1, diagonal = 0; i <= length; i++) {
			unsigned replaced = diagonal + ((unsigned char)wanted[i - 1] != letter);
			diagonal = edits[i];
			edits[i] = least(replaced, least(edits[i], edits[i - 1]) + 1);
		}
		fewest = least(fewest, edits[length]);
	}
	return least(edits[length] * EDIT_COST, fewest * EDIT_COST + 1);
}

// Lower case, with "::" as a dot, and without wildcards or a parameter list.
static void simplify(const char *pattern, char wanted[static COMPARED_PATTERN + 1])
{
	const char *end = pattern + strcspn(pattern, "(");
	size_t length = 0;
	for (const char *in = end - pattern > COMPARED_PATTERN ? end - COMPARED_PATTERN : pattern; in < end;
	     in++) {
		if (*in != '*' && !(in[0] == ':' && in[1] == ':'))
			wanted[length++] = (char)(*in == ':' ? '.' : tolower((unsigned char)*in));
	}
	wanted[length] = '\0';
}

struct suggestion {
	char *name;
	unsigned cost;
};

struct suggestions {
	struct suggestion best[SUGGESTIONS];
};

static void suggestions_deinit(struct suggestions *suggestions)
{
	for (size_t i = 0; i < SUGGESTIONS; i++)
		free(suggestions->best[i].name);
}

static bool is_better(struct suggestion a, struct suggestion b)
{
	return !b.name || a.cost < b.cost || (a.cost == b.cost && strlen(a.name) < strlen(b.name));
}

// Takes the name.
static void offer(struct suggestions *suggestions, struct suggestion offered)
{
	for (struct suggestion *held = suggestions->best;
	     offered.name && held < suggestions->best + SUGGESTIONS; held++) {
		if (held->name && strcmp(held->name, offered.name) == 0)
			break;
		if (is_better(offered, *held)) {
			struct suggestion displaced = *held;
			*held = offered;
			offered = displaced;
		}
	}
	free(offered.name);
}

enum exit_status fail_with_near_names(const struct ilmap *map, const char *pattern)
{
	char wanted[COMPARED_PATTERN + 1] = "";
	simplify(pattern, wanted);
	const char *dot = strrchr(wanted, '.');
	unsigned too_far = ((unsigned)strlen(wanted) / LETTERS_PER_EDIT + 1) * EDIT_COST;
	GUARD(suggestions_deinit) struct suggestions suggestions = {0};
	const struct ilmap_version *version;
	for (size_t i = 0; (version = ilmap_version_at(map, i)); i++) {
		if (!version->name)
			continue;
		char *name = method_name(version->type, version->name, 0);
		if (!name)
			return fail("out of memory");
		unsigned cost = edit_cost(wanted, name);
		// The right method in another type is near too.
		if (cost < too_far || (dot && strcasecmp(dot + 1, version->name) == 0))
			offer(&suggestions, (struct suggestion){name, cost});
		else
			free(name);
	}
	fail("no method in the trace matches '%s'%s", pattern, suggestions.best[0].name ? "; near names:" : "");
	for (size_t i = 0; i < SUGGESTIONS && suggestions.best[i].name; i++)
		print_line(stderr, "  %s", suggestions.best[i].name);
	return STATUS_FAILED;
}
