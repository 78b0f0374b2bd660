#include "cli/show.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/guard.h"
#include "cli/methods.h"
#include "cli/report.h"

enum wanted {
	WANT_TABLES,
	WANT_IL,
	WANT_LINE,
};

struct show {
	struct session session;
	struct pattern pattern;
	enum wanted wanted;
	uint32_t il_offset;
	char *file;
	uint32_t line;
	bool within_statement; // No statement starts on the line, so those that span it count.

	// The versions of the methods that match, and the other versions that have inlined code.
	const struct ilmap_version **own, **hosts;
	size_t own_count, host_count;
	bool name_found, printed;
};

static void show_deinit(struct show *show)
{
	session_deinit(&show->session);
	free(show->file);
	free(show->own);
	free(show->hosts);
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

static enum exit_status parse_options(struct show *show, const struct invocation *invocation)
{
	const char *il = option_value(invocation, "il", NULL), *place = option_value(invocation, "line", NULL);
	if (il && place)
		return usage_error(invocation, "give either --il or --line");
	if (invocation->argument_count < 2 && !place)
		return usage_error(invocation, "name a method, or give --line");
	show->pattern.text = invocation->arguments[1] ?: "*";
	show->wanted = il ? WANT_IL : place ? WANT_LINE : WANT_TABLES;
	if (il && !parse_il_offset(il, &show->il_offset))
		return usage_error(invocation, "--il takes an offset such as 26, 0x1a or IL_001a, not '%s'",
				   il);
	if (!place)
		return STATUS_DONE;
	const char *colon = strrchr(place, ':');
	// Stack traces write "Cart.cs:line 31".
	const char *number = !colon					  ? ""
			     : strncmp(colon, ":line ", strlen(":line ")) ? colon + 1
									  : strchr(colon, ' ') + 1;
	if (colon == place || !parse_number(number, 10, &show->line) || !show->line)
		return usage_error(invocation, "--line takes FILE:LINE, such as Cart.cs:31, not '%s'", place);
	place += strncmp(place, "./", strlen("./")) ? 0 : strlen("./");
	show->file = strndup(place, (size_t)(colon - place));
	return show->file ? STATUS_DONE : fail("out of memory");
}

static bool is_separator(char character)
{
	return character == '/' || character == '\\';
}

// Whether the path ends in these components. Case counts only in paths that are not from Windows.
static bool path_ends_in(const char *path, const char *components)
{
	size_t path_length = strlen(path), length = strlen(components);
	if (length > path_length)
		return false;
	const char *tail = path + path_length - length;
	bool any_case = strchr(path, '\\');
	for (size_t i = 0; i < length; i++) {
		if (tail[i] != components[i] && !(is_separator(tail[i]) && is_separator(components[i])) &&
		    !(any_case && tolower((unsigned char)tail[i]) == tolower((unsigned char)components[i])))
			return false;
	}
	return tail == path || is_separator(tail[-1]) || is_separator(tail[0]);
}

static bool is_wanted_place(const struct show *show, const struct ilmap_frame *frame)
{
	if (show->wanted != WANT_LINE)
		return show->wanted == WANT_TABLES || frame->il_offset == show->il_offset;
	const struct ilmap_line *line = &frame->line;
	uint32_t last = show->within_statement ? line->end_line : line->line;
	return line->file && line->line <= show->line && show->line <= last &&
	       path_ends_in(line->file, show->file);
}

// Gives the index of the innermost frame that is asked for, or ILMAP_NONE. In a method that matches, the lines
// of whatever it inlined count too.
static enum exit_status find_frame(struct show *show, const struct ilmap_span *span, bool own, uint32_t *ret)
{
	*ret = ILMAP_NONE;
	for (uint32_t i = 0; i < span->frame_count - !own && *ret == ILMAP_NONE; i++) {
		const struct ilmap_frame *frame = &span->frames[i];
		bool matches = own;
		if (!own)
			REQUIRE(pattern_test(&show->pattern, frame->type, frame->name, &matches));
		show->name_found |= matches;
		if (matches && is_wanted_place(show, frame))
			*ret = i;
	}
	return STATUS_DONE;
}

static enum exit_status has_wanted_span(struct show *show, const struct ilmap_code *code, bool own, bool *ret)
{
	uint32_t frame = ILMAP_NONE;
	for (uint32_t i = 0; i < code->span_count && frame == ILMAP_NONE; i++)
		REQUIRE(find_frame(show, &code->spans[i], own, &frame));
	*ret = frame != ILMAP_NONE;
	return STATUS_DONE;
}

// Whether the spans differ only in what was inlined below their `depth` outermost frames.
static bool agree_outwards(const struct ilmap_span *a, const struct ilmap_span *b, uint32_t depth)
{
	bool same = b->frame_count >= depth && a->region == b->region && a->il_offset == b->il_offset;
	for (uint32_t i = 1; same && i <= depth; i++) {
		const struct ilmap_frame *x = &a->frames[a->frame_count - i],
					 *y = &b->frames[b->frame_count - i];
		same = x->module == y->module && x->token == y->token && x->name == y->name &&
		       x->il_offset == y->il_offset && x->line.line == y->line.line;
	}
	return same;
}

static enum exit_status print_wanted_spans(struct show *show, const struct ilmap_code *code, bool own,
					   bool *any)
{
	for (uint32_t i = 0, frame; i < code->span_count;) {
		struct ilmap_span span = code->spans[i++];
		REQUIRE(find_frame(show, &span, own, &frame));
		if (frame == ILMAP_NONE)
			continue;
		while (i < code->span_count && agree_outwards(&span, &code->spans[i], span.frame_count - frame))
			span.end = code->spans[i++].end;
		REQUIRE(print_span(code, &span, frame));
		*any = true;
	}
	return STATUS_DONE;
}

static bool print_il_ranges(const struct show *show, const struct ilmap_code *code)
{
	const struct ilmap_version *version = code->version;
	// The recorded size is not always that of a ReJIT's own IL.
	if (!code->table || (version->il_version == 0 && show->il_offset >= version->il_size))
		return false;
	bool any = false;
	struct ilmap_row row;
	for (size_t position = 0;
	     ilmap_table_next_range(code->table, version->size, show->il_offset, &position, &row); any = true)
		print_row(code, row);
	return any;
}

static void code_destroyp(struct ilmap_code **code)
{
	ilmap_code_destroy(*code);
}

static enum exit_status resolve(const struct show *show, const struct ilmap_version *version,
				struct ilmap_code **ret)
{
	return fail_on(ilmap_code_create(show->session.resolver, version, ret));
}

static enum exit_status print_own_version(struct show *show, const struct ilmap_code *code)
{
	print_version_heading(code);
	if (show->wanted == WANT_TABLES)
		return print_table(code);
	bool any = show->wanted == WANT_IL && print_il_ranges(show, code);
	if (show->wanted == WANT_LINE)
		REQUIRE(print_wanted_spans(show, code, true, &any));
	if (!any)
		printf("    no code is known for this %s\n", show->wanted == WANT_IL ? "IL offset" : "line");
	return STATUS_DONE;
}

static void start_paragraph(struct show *show)
{
	if (show->printed)
		putchar('\n');
	show->printed = true;
}

// A method that has the line is shown with all its versions, so that one without it does not go unnoticed.
static enum exit_status show_method(struct show *show, const struct ilmap_version *const *versions,
				    size_t count)
{
	bool wanted = show->wanted != WANT_LINE;
	for (size_t i = 0; i < count && !wanted; i++) {
		GUARD(code_destroyp) struct ilmap_code *code = NULL;
		REQUIRE(resolve(show, versions[i], &code));
		REQUIRE(has_wanted_span(show, code, true, &wanted));
	}
	if (!wanted)
		return STATUS_DONE;
	start_paragraph(show);
	REQUIRE(print_method_heading(versions[0], count));
	for (size_t i = 0; i < count; i++) {
		GUARD(code_destroyp) struct ilmap_code *code = NULL;
		REQUIRE(resolve(show, versions[i], &code));
		REQUIRE(print_own_version(show, code));
	}
	return STATUS_DONE;
}

// A method that is one expression may leave a node in the tree, but no code of its own.
static enum exit_status has_wanted_node(struct show *show, const struct ilmap_inlines *inlines, bool *ret)
{
	for (uint32_t i = 1; i < inlines->node_count && !*ret; i++)
		REQUIRE(pattern_test(&show->pattern, inlines->nodes[i].type, inlines->nodes[i].name, ret));
	show->name_found |= *ret;
	return STATUS_DONE;
}

static enum exit_status show_host(struct show *show, const struct ilmap_version *host)
{
	GUARD(code_destroyp) struct ilmap_code *code = NULL;
	bool wanted, any = false;
	REQUIRE(resolve(show, host, &code));
	REQUIRE(has_wanted_span(show, code, false, &wanted));
	if (show->wanted == WANT_TABLES)
		REQUIRE(has_wanted_node(show, code->inlines, &wanted));
	if (!wanted)
		return STATUS_DONE;
	GUARD(free_pointer) char *name = method_name(host->type, host->name, host->token);
	if (!name)
		return fail("out of memory");
	start_paragraph(show);
	print_format(stdout, "Inlined in %s", name);
	print_version_heading(code);
	REQUIRE(print_wanted_spans(show, code, false, &any));
	if (!any)
		puts("    the runtime recorded no range for this copy");
	return STATUS_DONE;
}

static enum exit_status show_all(struct show *show)
{
	for (size_t i = 0, run; i < show->own_count; i += run) {
		run = method_run(show->own + i, show->own_count - i);
		REQUIRE(show_method(show, show->own + i, run));
	}
	for (size_t i = 0; i < show->host_count; i++)
		REQUIRE(show_host(show, show->hosts[i]));
	return STATUS_DONE;
}

static enum exit_status choose_versions(struct show *show)
{
	size_t count = ilmap_version_count(show->session.map);
	show->own = calloc(count + 1, sizeof(*show->own));
	show->hosts = calloc(count + 1, sizeof(*show->hosts));
	if (!show->own || !show->hosts)
		return fail("out of memory");
	for (size_t i = 0; i < count; i++) {
		const struct ilmap_version *version = ilmap_version_at(show->session.map, i);
		const struct ilmap_details *details = version->details;
		bool matches;
		REQUIRE(pattern_test(&show->pattern, version->type, version->name, &matches));
		// A P/Invoke has no code but its stub.
		if (!matches && details && details->stub_target)
			REQUIRE(pattern_test(&show->pattern, NULL, details->stub_target, &matches));
		if (matches)
			show->own[show->own_count++] = version;
		else if (details && details->inlines && details->inlines->node_count > 1)
			show->hosts[show->host_count++] = version;
	}
	sort_by_method(show->own, show->own_count);
	sort_by_method(show->hosts, show->host_count);
	show->name_found = show->own_count;
	return STATUS_DONE;
}

static enum exit_status find_and_show(struct show *show, const struct invocation *invocation)
{
	REQUIRE(parse_options(show, invocation));
	REQUIRE(session_open_trace(&show->session, invocation));
	REQUIRE(session_open_symbols(&show->session, invocation));
	REQUIRE(choose_versions(show));
	REQUIRE(show_all(show));
	if (!show->printed && show->wanted == WANT_LINE) {
		show->within_statement = true;
		REQUIRE(show_all(show));
	}
	if (show->printed)
		return STATUS_DONE;
	if (!show->name_found)
		return fail_with_near_names(show->session.map, show->pattern.text);
	if (show->wanted == WANT_IL)
		return fail("no inlined copy of '%s' has code at IL offset %" PRIu32, show->pattern.text,
			    show->il_offset);
	return fail("no code of '%s' is known for %s:%" PRIu32
		    "; 'ilmap info --symbols DIR' says which modules have lines",
		    show->pattern.text, show->file, show->line);
}

static enum exit_status run_show(const struct invocation *invocation)
{
	struct show show = {0};
	enum exit_status status = find_and_show(&show, invocation);
	show_deinit(&show);
	return status;
}

const struct command show_command = {
	.name = "show",
	.usage = "TRACE METHOD [--il OFFSET | --line FILE:LINE]",
	.summary = "List a method's versions and tables, or the code of an IL offset or line",
	.details = "METHOD is Type.Name or a tail of it, and may hold * and ?. With --line it may be\n"
		   "left out, which also finds a line in a lambda, an iterator or an async method.\n"
		   "If the trace has inline data, the places where the method was inlined follow.",
	.examples =
		(const char *const[]){
			"ilmap show app.nettrace Shop.Cart.Total",
			"ilmap show app.nettrace 'Cart.*' --symbols bin/Release",
			"ilmap show app.nettrace Cart.Total --il IL_001a",
			"ilmap show app.nettrace --line Cart.cs:31",
			NULL,
		},
	.options =
		(const struct command_option[]){
			{"il", 0, "OFFSET", "only the code of this IL offset: 26, 0x1a or IL_001a"},
			{"line", 0, "FILE:LINE", "only the code of this line; FILE is the end of a path"},
			{0},
		},
	.shared_options = OPTIONS_TRACE | OPTIONS_SYMBOLS,
	.min_arguments = 1,
	.max_arguments = 2,
	.run = run_show,
};
