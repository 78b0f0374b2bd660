#include "cli/show/show.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include <ilmap/precompiled.h>

#include "cli/guard.h"
#include "cli/methods.h"
#include "cli/report.h"

struct versions {
	const struct ilmap_version **items;
	size_t count, capacity;
};

struct show {
	struct session session;
	struct question question;
	bool json;
	// The versions of the methods that match, and those that may have inlined one.
	struct versions own, hosts;
	bool name_found, printed;
};

static void show_deinit(struct show *show)
{
	session_deinit(&show->session);
	free(show->question.file);
	free((void *)show->own.items);
	free((void *)show->hosts.items);
}

static enum exit_status add_version(struct versions *list, const struct ilmap_version *version)
{
	if (list->count == list->capacity) {
		list->capacity = 2 * list->count + 1;
		void *items = reallocarray((void *)list->items, list->capacity, sizeof(*list->items));
		if (!items)
			return fail("out of memory");
		list->items = (const struct ilmap_version **)items;
	}
	list->items[list->count++] = version;
	return STATUS_DONE;
}

static bool parse_number(const char *text, int base, uint32_t *ret)
{
	char *end;
	errno = 0;
	unsigned long long number = strtoull(text, &end, base);
	*ret = (uint32_t)number;
	return isxdigit((unsigned char)*text) && !*end && !errno && number <= INT32_MAX;
}

static bool parse_il_offset(const char *text, uint32_t *ret)
{
	if (strncasecmp(text, "IL_", strlen("IL_")) == 0)
		return parse_number(text + strlen("IL_"), 16, ret);
	return parse_number(text, strncasecmp(text, "0x", strlen("0x")) == 0 ? 16 : 10, ret);
}

static enum exit_status parse_options(struct question *question, const struct invocation *invocation)
{
	const char *il = option_value(invocation, "il", NULL), *place = option_value(invocation, "line", NULL);
	if (il && place)
		return usage_error(invocation, "give either --il or --line");
	const char *method = option_value(invocation, "method", invocation->arguments[1]);
	if (invocation->arguments[1] && method != invocation->arguments[1])
		return usage_error(invocation, "give either METHOD or --method");
	if (method ? !*method : !place)
		return usage_error(invocation, "name a method, or give --line");
	question->pattern = (struct pattern){.text = method ?: "*", .with_generated = place};
	question->wanted = il ? WANT_IL : place ? WANT_LINE : WANT_TABLES;
	if (il && !parse_il_offset(il, &question->il_offset))
		return usage_error(invocation, "--il takes an offset such as 26, 0x1a or IL_001a, not '%s'",
				   il);
	if (!place)
		return STATUS_DONE;
	const char *colon = strrchr(place, ':');
	// Stack traces write "Cart.cs:line 31".
	const char *number = !colon					  ? ""
			     : strncmp(colon, ":line ", strlen(":line ")) ? colon + 1
									  : strchr(colon, ' ') + 1;
	if (colon == place || !parse_number(number, 10, &question->line) || !question->line)
		return usage_error(invocation, "--line takes FILE:LINE, such as Cart.cs:31, not '%s'", place);
	place += strncmp(place, "./", strlen("./")) ? 0 : strlen("./");
	question->file = strndup(place, (size_t)(colon - place));
	return question->file ? STATUS_DONE : fail("out of memory");
}

static enum exit_status print_listing(struct show *show, const struct listing *listing,
				      size_t versions_of_method)
{
	struct position position = {.first = !show->printed, .versions_of_method = versions_of_method};
	show->printed = true;
	return show->json ? print_listing_json(listing)
			  : print_listing_text(listing, show->question.wanted, position);
}

// A method that has the line is shown with all its versions, so that one without it does not go unnoticed.
static enum exit_status show_method(struct show *show, const struct ilmap_version *const *versions,
				    size_t count)
{
	bool wanted = show->question.wanted != WANT_LINE;
	for (size_t i = 0; i < count && !wanted; i++) {
		GUARD(listing_deinit) struct listing listing = {0};
		REQUIRE(list_own_code(&listing, show->session.resolver, versions[i], &show->question));
		wanted = listing.count;
	}
	for (size_t i = 0; i < count && wanted; i++) {
		GUARD(listing_deinit) struct listing listing = {0};
		REQUIRE(list_own_code(&listing, show->session.resolver, versions[i], &show->question));
		REQUIRE(print_listing(show, &listing, i ? 0 : count));
	}
	return STATUS_DONE;
}

static enum exit_status show_host(struct show *show, const struct ilmap_version *host)
{
	GUARD(listing_deinit) struct listing listing = {0};
	REQUIRE(list_inlined_code(&listing, show->session.resolver, host, &show->question));
	show->name_found |= listing.has_copy;
	// A method that is one expression may leave a node in the tree, but no code of its own.
	bool wanted = listing.count || (listing.has_copy && show->question.wanted == WANT_TABLES);
	return wanted ? print_listing(show, &listing, 0) : STATUS_DONE;
}

static enum exit_status show_all(struct show *show)
{
	sort_by_method(show->own.items, show->own.count);
	sort_by_method(show->hosts.items, show->hosts.count);
	for (size_t i = 0, run; i < show->own.count; i += run) {
		run = method_run(show->own.items + i, show->own.count - i);
		REQUIRE(show_method(show, show->own.items + i, run));
	}
	for (size_t i = 0; i < show->hosts.count; i++)
		REQUIRE(show_host(show, show->hosts.items[i]));
	return STATUS_DONE;
}

static enum exit_status version_matches(struct show *show, const struct ilmap_version *version, bool *ret)
{
	const char *type = version->type, *name = version->name;
	if (!name && version->token)
		REQUIRE(fail_on(ilmap_symbols_find_name(show->session.symbols, version->module, version->token,
							&type, &name)));
	REQUIRE(pattern_test(&show->question.pattern, type, name, ret));
	// A P/Invoke has no code but its stub.
	const char *target = version->details ? version->details->stub_target : NULL;
	return !*ret && target ? pattern_test(&show->question.pattern, NULL, target, ret) : STATUS_DONE;
}

static enum exit_status consider(struct show *show, const struct ilmap_version *version)
{
	bool matches;
	REQUIRE(version_matches(show, version, &matches));
	show->name_found |= matches;
	// A method's own tables and lines already have what it inlined.
	const struct ilmap_inlines *inlines = version->details ? version->details->inlines : NULL;
	if (inlines && inlines->node_count > 1 && (!matches || show->question.wanted == WANT_IL))
		REQUIRE(add_version(&show->hosts, version));
	if (!matches)
		return STATUS_DONE;
	const struct ilmap_code *code = NULL;
	if (version->flags & ILMAP_VERSION_ENTRY_ONLY)
		REQUIRE(fail_on(ilmap_resolve_version(show->session.resolver, version, &code)));
	return add_version(&show->own, code ? code->version : version);
}

// Adds the precompiled code that no event names, of the processes that have a whole rundown or of the others.
static enum exit_status consider_images(struct show *show, bool with_rundown)
{
	const struct ilmap_process *process;
	for (size_t i = 0; (process = ilmap_process_at(show->session.map, i)); i++) {
		const struct ilmap_version *const *versions = NULL;
		size_t count = 0;
		if ((process->rundown == ILMAP_RUNDOWN_COMPLETE) == with_rundown)
			REQUIRE(fail_on(
				ilmap_resolve_unlisted(show->session.resolver, process, &versions, &count)));
		// Those with an id stand for an entry point, which the trace lists.
		for (size_t j = 0; j < count; j++)
			REQUIRE(versions[j]->method_id ? STATUS_DONE : consider(show, versions[j]));
	}
	return STATUS_DONE;
}

static enum exit_status search(struct show *show)
{
	const struct ilmap_version *version;
	for (size_t i = 0; (version = ilmap_version_at(show->session.map, i)); i++)
		REQUIRE(consider(show, version));
	REQUIRE(consider_images(show, false));
	REQUIRE(show_all(show));
	// Precompiled code that a whole rundown leaves out never ran, so it would only crowd out what did.
	if (!show->printed) {
		REQUIRE(consider_images(show, true));
		REQUIRE(show_all(show));
	}
	show->question.within_statement = true;
	return !show->printed && show->question.wanted == WANT_LINE ? show_all(show) : STATUS_DONE;
}

static enum exit_status run_show(const struct invocation *invocation)
{
	GUARD(show_deinit) struct show show = {.json = option_given(invocation, "json")};
	const struct question *question = &show.question;
	REQUIRE(parse_options(&show.question, invocation));
	REQUIRE(session_open_trace(&show.session, invocation));
	REQUIRE(session_open_symbols(&show.session, invocation));
	REQUIRE(search(&show));
	if (show.printed)
		return STATUS_DONE;
	if (!show.name_found)
		return fail_with_near_names(show.session.map, question->pattern.text);
	if (question->wanted == WANT_IL)
		return fail("no inlined copy of '%s' has code at IL offset %" PRIu32, question->pattern.text,
			    question->il_offset);
	return fail("no code of '%s' is known for %s:%" PRIu32
		    "; 'ilmap info --symbols DIR' says which modules have lines",
		    question->pattern.text, question->file, question->line);
}

const struct command show_command = {
	.name = "show",
	.usage = "TRACE METHOD [--il OFFSET | --line FILE:LINE] [--json]",
	.summary = "List a method's versions and tables, or the code of an IL offset or line",
	.details = "METHOD is Type.Name or a tail of it, and may hold * and ?. With --line it may be\n"
		   "left out, and it covers the method's lambdas and its async or iterator body.\n"
		   "If the trace has inline data, the places where the method was inlined follow.",
	.examples =
		(const char *const[]){
			"ilmap show app.nettrace Shop.Cart.Total",
			"ilmap show app.nettrace 'Cart.*' --symbols bin/Release",
			"ilmap show app.nettrace Cart.Total --il IL_001a",
			"ilmap show app.nettrace --line Cart.cs:31 --json | jq -r '.ranges[].start'",
			NULL,
		},
	.options =
		(const struct command_option[]){
			{"il", 0, "OFFSET", "only the code of this IL offset: 26, 0x1a or IL_001a"},
			{"line", 0, "FILE:LINE", "only the code of this line; FILE is the end of a path"},
			{"json", 0, NULL, "write one line of JSON for each version"},
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_METHOD | OPTIONS_SYMBOLS,
	.min_arguments = 1,
	.max_arguments = 2,
	.run = run_show,
};
